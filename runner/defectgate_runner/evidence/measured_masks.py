"""Keeps how much of each tile a survey's masks cover, so that only the first run decodes them."""

import json
from collections.abc import Callable
from contextlib import suppress

from defectgate_runner.data.labelled import LabelledSet
from defectgate_runner.data.labelled.annotations.masks import Measured
from defectgate_runner.digests import digest_of
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.remembered import recall, remember


def read_remembering(context: Context, read: Callable[..., LabelledSet]) -> LabelledSet:
    """`read` is `read_labelled` or `read_unlabelled`."""
    spec, dataset = context.spec, context.spec.dataset
    assert dataset is not None
    name = f"masks/{digest_of(read.__name__, dataset.uri, dataset.tile_size, dataset.split, spec.model.defects)}"
    earlier: Measured = {}
    for content in recall(context, name) if dataset.tile_size else ():
        with suppress(ValueError):
            earlier |= json.loads(content)
    found = read(dataset, spec.model.defects, context.request, context.workdir, context.progress, earlier=earlier)
    if dataset.tile_size and found.measured.keys() - earlier.keys():
        remember(context, name, json.dumps(found.measured).encode())
    return found

"""One shard of a run: it scores its share of the tiles for the pod that judges."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from defectgate_api.spec.ensemble import Relative
from defectgate_runner.backends.protocol import Backend, Blueprint, Probes
from defectgate_runner.backends.split import SplitBackend
from defectgate_runner.checks.bounds import bounded_rulebook
from defectgate_runner.checks.description import DESCRIPTION
from defectgate_runner.checks.registry import LOADABLE, families
from defectgate_runner.checks.rulebook import Rulebook
from defectgate_runner.checks.weights import WEIGHTS
from defectgate_runner.data.labelled import LabelledSet, read_unlabelled
from defectgate_runner.data.selection import require_examples, scored_sample
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import Evidence
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.files import Files
from defectgate_runner.evidence.measured_masks import read_remembering
from defectgate_runner.evidence.siblings import member_evidence
from defectgate_runner.evidence.unlabelled import scored_unlabelled
from defectgate_runner.evidence.weights import name_in_parts
from defectgate_runner.facts.provenance import Environment
from defectgate_runner.gate.scorer import unusable
from defectgate_runner.gate.usable import why_unusable
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.shards.folder import delete_earlier_runs
from defectgate_runner.shards.part import Images, Part
from defectgate_runner.shards.writing import PartWriter
from defectgate_runner.store.opening import open_store


def run_shard(request: RunRequest, index: int, progress: Progress) -> str:
    """Returns a sentence on what was done."""
    store, spec = open_store(request), request.spec
    assert store is not None
    assert spec.dataset is not None
    if index == 0:
        with suppress(CannotJudge):
            delete_earlier_runs(store, request)
    rules = bounded_rulebook(spec, families(), request.bounds).only(*LOADABLE, DESCRIPTION, WEIGHTS)
    with tempfile.TemporaryDirectory(prefix="defectgate-") as workdir:
        context = Context(request, Path(workdir), progress, store)
        main = Evidence({Context: context})
        _require_usable(main, rules)

        writer = PartWriter(Part(store, request, index), context.workdir)
        labelled = main.get(LabelledSet)
        images = [labelled.images[each] for each in scored_sample(spec, labelled).weights]
        require_examples(images, spec)
        writer.take_share("labelled", labelled, images)
        if spec.dataset.unlabelled:
            unlabelled = read_remembering(context, read_unlabelled)
            writer.take_share("unlabelled", unlabelled, scored_unlabelled(spec, unlabelled))

        _score(writer, main, "labelled", "unlabelled")
        for retrain in _with_own_network(spec.baseline.healthy or [], main, rules):
            _score(writer, retrain, "labelled", "unlabelled")
        for member in _with_own_network(spec.ensemble.members if spec.ensemble else [], main, rules):
            _score(writer, member, "labelled")
        return writer.finish(main.get(Environment).versions["hardware"])


def _require_usable(evidence: Evidence, rules: Rulebook) -> None:
    """The judging pod fails such a model before it needs a part, so no time is spent on one."""
    uri = evidence.get(Context).spec.checkpoint.uri
    if reason := why_unusable(rules, evidence):
        raise unusable(uri, reason)
    if not all(np.isfinite(each.logits).all() for each in evidence.get(Probes).batches):
        raise unusable(uri, "its outputs are not finite")


def _score(writer: PartWriter, evidence: Evidence, *kinds: Images) -> None:
    writer.score(name_in_parts(evidence), evidence.get(Backend), evidence.get(Context).spec.model.precision, kinds)
    evidence.get(Files).require_unchanged()


def _with_own_network(relatives: Sequence[Relative], main: Evidence, rules: Rulebook) -> Iterator[Evidence]:
    """Those that cannot use the main model's embeddings, one at a time."""
    for relative in relatives:
        own = member_evidence(main.get(Context), relative, main.get(Blueprint), {})
        try:
            _require_usable(own, rules.only(*LOADABLE))
        except CannotJudge as trouble:
            if trouble.error.retryable:
                raise
            # The judging pod finds the same fault, and knows what it means for the verdict.
            continue
        if not (isinstance(backend := own.get(Backend), SplitBackend) and backend.borrowed):
            yield own

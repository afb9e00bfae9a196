"""What a part keeps of a backend's outputs."""

import numpy as np

from defectgate_runner.backends.protocol import Backend, Outputs
from defectgate_runner.metrics.tiles import Floats

Arrays = dict[str, Floats]
"""The fields of Outputs, each with a row for each tile."""


def to_arrays(backend: Backend, outputs: Outputs) -> Arrays:
    """A head that runs apart runs in the judging pod, so that further heads can use the same embeddings."""
    arrays = {"logits": None if backend.head else outputs.logits, "embeddings": outputs.embeddings}
    return {name: rows for name, rows in arrays.items() if rows is not None}


def to_outputs(backend: Backend, arrays: Arrays) -> Outputs:
    logits = backend.head.logits(arrays["embeddings"]) if backend.head else arrays["logits"]
    return Outputs(logits, arrays.get("embeddings"))


def witness_of(backend: Backend) -> Arrays:
    """A row for each probe in each of PROBE_BATCHES."""
    batches = [to_arrays(backend, each) for each in backend.probe().batches]
    return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}

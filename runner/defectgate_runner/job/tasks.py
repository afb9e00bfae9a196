"""The job tasks that judge nothing."""

import os
import tempfile
from pathlib import Path

from defectgate_api.parsing import SpecError
from defectgate_api.verdict import Receipt
from defectgate_runner.errors import CannotJudge
from defectgate_runner.gate.crashes import as_run_error
from defectgate_runner.progress import ProgressLines
from defectgate_runner.request import RunRequest
from defectgate_runner.shards.folder import delete_spent
from defectgate_runner.sources.pretrained import fetch_weights
from defectgate_runner.store.opening import open_blobs, open_store


def embed(request: RunRequest) -> Receipt:
    from defectgate_runner.gate.shard import run_shard

    try:
        note = run_shard(request, int(os.environ["JOB_COMPLETION_INDEX"]), ProgressLines())
    except (SpecError, CannotJudge):
        raise
    except Exception as trouble:
        error = as_run_error(trouble)
        raise CannotJudge(error.reason, error.detail, error.remediation) from trouble
    return Receipt(run_id=request.run_id, note=note)


def delete_parts(request: RunRequest) -> None:
    """The verdict stands whatever becomes of this, and a later run deletes what is left."""
    try:
        if store := open_store(request):
            delete_spent(store, request)
    except CannotJudge as trouble:
        print(f"The parts that shards left in the store were not deleted. {trouble}")


def look(request: RunRequest) -> Receipt:
    """Say which bytes the checkpoint's uri leads to now. An ETag or a registry version would only suggest it."""
    checkpoint = request.spec.checkpoint
    with tempfile.TemporaryDirectory(prefix="defectgate-") as workdir:
        digest = fetch_weights(checkpoint, request, Path(workdir)).sha256
    return Receipt(run_id=request.run_id, note=f"The checkpoint's SHA-256 is {digest}.", checkpoint_sha256=digest)


def preflight(request: RunRequest) -> Receipt:
    return Receipt(run_id=request.run_id, note=f"{_try_store(request)} {_try_device(request)}")


def _try_store(request: RunRequest) -> str:
    if request.spec.store is None:
        return "No store is set, so none was tried."
    blobs = open_blobs(request.spec.store.uri, request)
    key, content = f"preflight/{request.run_id}", request.run_id.encode()
    first, second = blobs.create(key, content), blobs.create(key, b"overwritten")
    listed = any(entry.key == key for entry in blobs.list("preflight"))
    read = blobs.get(key)
    blobs.delete(key)
    if not first or second or not listed or read != content:
        raise CannotJudge(
            "StoreUnsound",
            "The store lost a write, or let a conditional write replace an object.",
            "Use a store that honours If-None-Match; concurrent runs would otherwise overwrite each other's baselines.",
        )
    return "The store took a write, a list, a read and a delete."


def _try_device(request: RunRequest) -> str:
    import torch

    from defectgate_runner.backends.device import choose_device, environment, gpu_errors

    device = choose_device(request.device)
    with gpu_errors():
        torch.ones(8, 8, device=device).matmul(torch.ones(8, 8, device=device)).sum().item()
    return f"PyTorch computed on {device.type} ({environment(device)['hardware']})."

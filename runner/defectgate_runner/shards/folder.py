"""Where the parts of runs lie in the store. It is outside the cache, whose bound would evict them mid-run."""

import time
from collections import defaultdict
from collections.abc import Iterable

from defectgate_runner.request import RunRequest
from defectgate_runner.store.blobs import BlobInfo, Blobs
from defectgate_runner.store.history import scope_folder, segment
from defectgate_runner.threads import in_threads

# A shard runs for a day at most. If a run that is still queued loses its parts, it makes them again.
KEPT_SECONDS = 3 * 86400


def part_folder(request: RunRequest, index: int) -> str:
    return f"{_run_folder(request)}/{index}"


def delete_earlier_runs(blobs: Blobs, request: RunRequest) -> None:
    """Those of the same test."""
    own = _run_folder(request)
    _delete(blobs, (each for each in blobs.list(own.rpartition("/")[0]) if not each.key.startswith(f"{own}/")))


def delete_spent(blobs: Blobs, request: RunRequest) -> None:
    """The parts of this run, which has ended, and those of any run that was abandoned."""
    root, own = _root(request), _run_folder(request) if request.shards else None
    runs = defaultdict[str, list[BlobInfo]](list)
    for entry in blobs.list(root):
        runs["/".join([root, *entry.key.removeprefix(f"{root}/").split("/")[:2]])].append(entry)
    for folder, entries in runs.items():
        if folder == own or max(entry.modified for entry in entries) < time.time() - KEPT_SECONDS:
            _delete(blobs, entries)


def _root(request: RunRequest) -> str:
    return f"{scope_folder(request)}/parts"


def _run_folder(request: RunRequest) -> str:
    assert request.shards is not None
    return f"{_root(request)}/{segment(request.shards.test)}/{segment(request.run_id)}"


def _delete(blobs: Blobs, entries: Iterable[BlobInfo]) -> None:
    list(in_threads(blobs.delete, [entry.key for entry in entries]))

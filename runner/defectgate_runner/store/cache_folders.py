"""Where a run's cache lies in the store."""

from defectgate_runner.request import RunRequest
from defectgate_runner.store.history import scope_folder, segment


def cache_folders(request: RunRequest) -> list[str]:
    """A run reads them all and writes to the last: a branch reads what releases wrote, never the other way round."""
    channel = f"{scope_folder(request)}/cache/{segment(request.spec.baseline.channel)}"
    return [f"{channel}/release", *([] if request.spec.on_channel_branch else [f"{channel}/branch"])]

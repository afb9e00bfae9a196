"""What every run's evidence starts from."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from defectgate_api.spec import SmokeTestSpec
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.store.blobs import Blobs

if TYPE_CHECKING:
    from defectgate_runner.shards.reading import Parts


@dataclass(frozen=True)
class Context:
    request: RunRequest
    workdir: Path
    progress: Progress
    store: Blobs | None = None
    parts: "Parts | None" = None
    """For the pod that judges after the shards."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def spec(self) -> SmokeTestSpec:
        return self.request.spec

"""What every run's evidence starts from."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from defectgate_api.spec import SmokeTestSpec
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.store.blobs import Blobs


@dataclass(frozen=True)
class Context:
    request: RunRequest
    workdir: Path
    progress: Progress
    store: Blobs | None = None
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def spec(self) -> SmokeTestSpec:
        return self.request.spec

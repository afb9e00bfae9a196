"""One run of the gate: the spec, and where and why it runs."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from defectgate_api.order import ShardOrder
from defectgate_api.parsing import SpecError
from defectgate_api.policy.bound import GateBound
from defectgate_api.spec import SmokeTestSpec, Trigger
from defectgate_runner.errors import CannotJudge


@dataclass(frozen=True)
class RunRequest:
    spec: SmokeTestSpec
    base_dir: Path = field(default_factory=Path.cwd)
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    pipeline_id: str | None = None
    scope: str = "local"
    scheduled: bool = False
    device: str = "auto"
    reference_outputs: str | None = None
    """A file that was given for this very checkpoint. It takes the place of any other."""
    disputed: str | None = None
    """A folder for the tiles that need labels, in place of the store's."""
    confined_to: tuple[Path, ...] | None = None
    """In a cluster, the only folders that the spec may name. None outside one."""
    bounds: tuple[GateBound, ...] = ()
    """In a cluster, the policies that the spec's overrides may not loosen."""
    shards: ShardOrder | None = None
    """In a cluster, set if shards score the tiles."""

    @property
    def trigger(self) -> Trigger:
        return self.spec.trigger(scheduled=self.scheduled)

    def local_path(self, uri: str | Path) -> Path:
        if isinstance(uri, str) and "://" in uri:
            if not uri.startswith("file://"):
                raise SpecError(f"{uri.partition('://')[0]}:// cannot be read here; use s3://bucket/key or a path")
            uri = unquote(urlsplit(uri).path)
        path = (self.base_dir / Path(uri).expanduser()).resolve()
        if self.confined_to is not None and not any(path.is_relative_to(root.resolve()) for root in self.confined_to):
            raise CannotJudge(
                "PathNotAllowed",
                f"{uri} is a path inside the runner's pod, outside the folders that the administrator allows.",
                "Use an s3:// URI.",
            )
        return path

"""Fetches the checkpoint's files."""

from dataclasses import dataclass
from pathlib import Path

from defectgate_api.spec.base import Artifact
from defectgate_runner.backends.onnx_file import if_onnx
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.facts.files import Checksum, FileFacts, FileListing
from defectgate_runner.sources import Fetched, Missing
from defectgate_runner.sources.fetched import stamp_of
from defectgate_runner.sources.pretrained import fetch_weights


@dataclass(frozen=True)
class Files:
    fetched: list[Fetched]
    """The checkpoint, then `model.backboneWeights`, as far as they exist."""
    facts: list[FileFacts]
    stamps: dict[Path, tuple[int, int]]

    def require_unchanged(self) -> None:
        """The tensors are mapped from the files, so the digests describe them only while nobody writes to them."""
        for path, stamp in self.stamps.items():
            if stamp != stamp_of(path):
                raise CannotJudge(
                    "CheckpointChanged",
                    f"{path} was written to while it was being judged.",
                    "Run the gate after the trainer has finished saving, or on a copy.",
                )


@provides("fetch")
def files(context: Context) -> Files:
    context.progress("Fetching the checkpoint")
    fetched: list[Fetched] = []
    facts = []
    stamps: dict[Path, tuple[int, int]] = {}
    for artifact in filter(None, [context.spec.checkpoint, context.spec.model.backbone_weights]):
        try:
            file = fetch_weights(artifact, context.request, context.workdir)
        except Missing as missing:
            facts.append(FileFacts(artifact.uri, missing=missing.error.detail))
            break
        file = file if fetched else if_onnx(file, artifact.uri, context.request, context.workdir)
        stamps |= {path: stamp_of(path) for path in file.paths}
        fetched.append(file)
        facts.append(_facts(artifact, file, is_checkpoint=len(fetched) == 1))
    return Files(fetched, facts, stamps)


@provides("fetch")
def file_listing(files: Files) -> FileListing:
    return FileListing(files.facts)


def _facts(artifact: Artifact, file: Fetched, *, is_checkpoint: bool) -> FileFacts:
    checksums = []
    if artifact.sha256:
        checksums.append(Checksum("SHA-256", artifact.sha256, file.sha256))
    if artifact.md5:
        checksums.append(Checksum("MD5", artifact.md5, file.digest("md5")))
    sha256 = file.sha256 if is_checkpoint else None
    size = sum(path.stat().st_size for path in file.paths)
    return FileFacts(artifact.uri, size=size, checksums=tuple(checksums), sha256=sha256)

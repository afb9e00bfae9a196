"""What a source hands back."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from defectgate_runner.errors import CannotJudge
from defectgate_runner.phrases import listing

MAX_FILE_BYTES = 32 * 2**30
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".pth.tar")
SAVE_STATE_DICT = "Save the tensors alone: torch.save(model.state_dict(), 'checkpoint.pt')."

# As transformers and torch.distributed.checkpoint name them. The content of a shard does not say that it is one.
_SHARD = re.compile(r"-\d{5}-of-(?!00001)\d{5}\.(safetensors|bin|pth?)($|\?)|\.distcp($|\?)")


class Missing(CannotJudge):
    """The source answered, and holds no such object. This fails a checkpoint, so raise it only when certain."""

    def __init__(self, detail: str) -> None:
        super().__init__("NotFound", detail, "Check the uri, and that the upload finished before the gate started.")


class CannotTell(Exception):
    """The source will not say whether a file is there, or will not hand it over. The message is the reason."""

    def __init__(self, reason: str, *, exists: bool = False) -> None:
        super().__init__(reason)
        self.exists = exists


@dataclass(frozen=True)
class Fetched:
    path: Path
    version: str | None = None
    """What a movable name resolved to."""
    name: str = ""
    """Of a weights file, at its source."""
    other_shards: tuple[Path, ...] = ()
    adapter_config: Path | None = None

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.path, *self.other_shards

    @cached_property
    def sha256(self) -> str:
        return self.digest("sha256")

    def digest(self, algorithm: str) -> str:
        digest = hashlib.new(algorithm, usedforsecurity=False)
        for path in self.paths:
            with path.open("rb") as file:
                # Large reads, since each one must win the interpreter back from an import in another thread.
                while chunk := file.read(2**24):
                    digest.update(chunk)
        return digest.hexdigest()


def stamp_of(path: Path) -> tuple[int, int]:
    """It changes when the file is written to."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def refuse_oversized(uri: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise CannotJudge(
            "TooLarge",
            f"{uri} holds {size / 2**30:.0f} GiB; the limit for one file is {MAX_FILE_BYTES // 2**30} GiB.",
            "Check the uri. Save a checkpoint without its optimizer state.",
        )


def unsupported(detail: str, fix: str = SAVE_STATE_DICT) -> CannotJudge:
    """For weights that may well be sound, in a form that the gate does not read."""
    return CannotJudge("UnsupportedFormat", f"{detail}.", fix)


def refuse_shard(uri: str) -> None:
    if _SHARD.search(uri):
        raise unsupported(f"{uri} is one part of a sharded checkpoint", f"Name its folder. Or: {SAVE_STATE_DICT}")


def not_a_file(uri: str, names: list[str]) -> CannotJudge:
    content = f"It holds {listing(sorted(names))}" if names else "It is empty"
    return CannotJudge("NotAFile", f"{uri} is a folder, not a file. {content}.", "Add the file's name to the uri.")

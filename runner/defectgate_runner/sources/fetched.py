"""What a source hands back."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from defectgate_runner.errors import CannotJudge

MAX_FILE_BYTES = 32 * 2**30


class Missing(CannotJudge):
    """The source answered, and holds no such object."""

    def __init__(self, detail: str) -> None:
        super().__init__("NotFound", detail, "Check the uri, and that the upload finished before the gate started.")


@dataclass(frozen=True)
class Fetched:
    path: Path
    version: str | None = None
    """What a movable name resolved to."""

    @cached_property
    def sha256(self) -> str:
        return self.digest("sha256")

    def digest(self, algorithm: str) -> str:
        digest = hashlib.new(algorithm, usedforsecurity=False)
        with self.path.open("rb") as file:
            # Large reads, since each one must win the interpreter back from an import in another thread.
            while chunk := file.read(2**24):
                digest.update(chunk)
        return digest.hexdigest()


def refuse_oversized(uri: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise CannotJudge(
            "TooLarge",
            f"{uri} holds {size / 2**30:.0f} GiB; the limit for one file is {MAX_FILE_BYTES // 2**30} GiB.",
            "Check the uri. Save a checkpoint without its optimizer state.",
        )

"""What the readers hand back."""

from dataclasses import dataclass
from pathlib import Path

from defectgate_runner.errors import CannotJudge

MAX_FILES = 500_000
MAX_SET_BYTES = 64 * 2**30

Labels = dict[str, bool | None]


@dataclass(frozen=True)
class LabelledImage:
    name: str
    """Its path within the set, the same on every machine."""
    location: str
    """What its place calls it."""
    labels: Labels
    """By defect class; None is unknown."""
    group: str
    """The photograph or frame that it was cut from."""


@dataclass(frozen=True)
class ReferenceOutput:
    name: str
    path: Path
    scores: dict[str, float]


@dataclass(frozen=True)
class Entry:
    """What a label file says of one image."""

    labels: Labels
    group: str = ""


def bad_dataset(detail: str, fix: str) -> CannotJudge:
    return CannotJudge("BadDataset", f"{detail}.", fix)


def refuse_oversized_set(uri: str, *, files: int = 0, size: int = 0) -> None:
    if files > MAX_FILES or size > MAX_SET_BYTES:
        raise CannotJudge(
            "TooLarge",
            f"{uri} is over the limit of {MAX_FILES:,} files and {MAX_SET_BYTES // 2**30} GiB.",
            "Point the uri at the test split alone, or at a label file that lists a sample.",
        )

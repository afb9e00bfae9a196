"""What the readers hand back."""

import errno
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np
from pydantic import ValidationError

from defectgate_runner.data.tiles import Cut
from defectgate_runner.data.tiling import Grid
from defectgate_runner.errors import CannotJudge

MAX_FILES = 500_000
MAX_SET_BYTES = 64 * 2**30
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

Labels = dict[str, bool | None]
Split = Literal["train", "validation", "test", "unassigned"]
Coverage = dict[str, np.ndarray]
"""For each class or other mark that a frame has, the marked pixels in each of its tiles."""


class Annotation(Protocol):
    """Where the defects of one frame are."""

    def cover(self, grid: Grid) -> Coverage: ...


@dataclass(frozen=True, slots=True)
class LabelledImage:
    name: str
    """Its path within the set, or its frame's name and its corner there. The same on every machine."""
    location: str
    """What its file tree calls it."""
    labels: Labels
    """By defect class; None is unknown."""
    group: str
    """The photograph or frame that it was cut from."""
    origins: dict[str, str] = field(default_factory=dict)
    """Its photograph, frame and runway, by the folded name of the column that gives each."""
    slices: dict[str, str] = field(default_factory=dict)
    surface: str | None = None
    severity: str | None = None
    cut: Cut | None = None
    """Set if this is one tile of the frame at `location`."""
    frame_path: str = ""
    """With `cut`, the frame's path within the set."""


@dataclass(frozen=True)
class ReferenceSheet:
    scores: dict[str, dict[str, float]]
    """By image path, and then by class."""
    checkpoint_sha256: str | None


@dataclass(frozen=True)
class ReferenceOutput:
    name: str
    path: Path
    scores: dict[str, float]


@dataclass(frozen=True, slots=True)
class ListedImage:
    """What a label file or a training list says of one image."""

    reference: str
    """Its path as the file gives it."""
    labels: Labels
    origins: dict[str, str]
    """In the order of GROUP_COLUMNS, without the empty ones."""
    split: Split | None = None
    sha256: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """Its site, camera and the like, by the folded name of the column, without the empty ones."""
    annotation: Annotation | None = None
    has_area: bool = False
    """Whether the annotation marks the annotated area."""


class Frame(NamedTuple):
    """A listed image whose file was found."""

    name: str
    location: str
    listed: ListedImage


def bad_dataset(detail: str, fix: str) -> CannotJudge:
    return CannotJudge("BadDataset", f"{detail}.", fix)


def first_fault(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, first['loc']))[:100] or 'the file'}: {first['msg']}"


def wrong_size(what: str, size: tuple[int, int], frame: str, grid: Grid) -> CannotJudge:
    turned = size == (grid.height, grid.width)
    return bad_dataset(
        f"{what} is {size[0]} by {size[1]} pixels, and {frame} is {grid.width} by {grid.height}",
        "The frame is turned upright by its EXIF orientation. Annotate it that way up, or remove the tag."
        if turned
        else "Export the annotations and the frames at the same size.",
    )


def cannot_write(what: str, error: OSError) -> CannotJudge:
    return CannotJudge(
        "CannotWrite",
        f"{what} cannot be written to the temporary folder: {error.strerror}.",
        "Free some space there, or point TMPDIR at a larger disk. In a cluster, give the runner more storage.",
    )


def refuse_oversized_set(uri: str, *, files: int = 0, size: int = 0) -> None:
    if files > MAX_FILES or size > MAX_SET_BYTES:
        raise CannotJudge(
            "TooLarge",
            f"{uri} is over the limit of {MAX_FILES:,} files and {MAX_SET_BYTES // 2**30} GiB.",
            "Point the uri at the test split alone, or at a label file that lists a sample.",
        )

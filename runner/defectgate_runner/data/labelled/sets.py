"""A set of a team's own images, once it is listed."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from defectgate_runner.data.frame_cache import FrameCache, overview
from defectgate_runner.data.images import read_image
from defectgate_runner.data.labelled.annotations.masks import Measured
from defectgate_runner.data.labelled.locating import fetch_listed
from defectgate_runner.data.labelled.records import LabelledImage, ListedImage
from defectgate_runner.data.labelled.trees import FileTree
from defectgate_runner.data.tiles import Cut, Sourced, Tile
from defectgate_runner.errors import CannotJudge
from defectgate_runner.sources.fetched import Fetched, stamp_of
from defectgate_runner.threads import in_threads

T = TypeVar("T")

_HASHING_THREADS = 4


class HashedFile(Protocol):
    path: Path
    sha256: str

    def if_unchanged(self, read: Callable[[], T]) -> T:
        """Runs `read`, and raises unless what it found at `path` had this digest."""


@dataclass(frozen=True)
class LabelledSet:
    tree: FileTree
    label_file: str | None
    """The file from whose folder the paths of `training_rows` start."""
    images: list[LabelledImage]
    """In order of name, which keeps the tiles of a frame together."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how the set was read."""
    training_rows: list[ListedImage] = field(default_factory=list)
    """The rows that are marked train, which are not among `images`."""
    split: str | None = None
    """Of a divided set, the one that `images` are."""
    measured: Measured = field(default_factory=dict)
    """What its masks cover, for a later run to start from."""
    hashed: dict[str, HashedFile] = field(default_factory=dict)
    """By location, the files whose digests are known so far."""

    @property
    def files(self) -> dict[str, LabelledImage]:
        """By the name of each file: the image that it is, or one of the tiles that are cut from it."""
        return {image.frame_path or image.name: image for image in self.images}

    def fetch(self, images: list[LabelledImage]) -> list[Path]:
        """The file of each. For a tile that is cut from a frame, this is the frame."""
        locations = list(dict.fromkeys(image.location for image in images))
        paths = dict(zip(locations, fetch_listed(self.tree, self.label_file or "", locations), strict=True))
        return [paths[image.location] for image in images]

    def tiles(self, images: list[LabelledImage]) -> list[Tile]:
        unread = {image.location: image for image in images if image.location not in self.hashed}
        hashed = in_threads(_LocalFile, self.fetch(list(unread.values())), _HASHING_THREADS)
        self.hashed.update(zip(unread, hashed, strict=True))
        files = [self.hashed[image.location] for image in images]
        cuts: dict[Path, list[Cut]] = {}
        for image, file in zip(images, files, strict=True):
            if image.cut:
                cuts.setdefault(file.path, []).append(image.cut)
        frames, framed = FrameCache(cuts), {file for file in files if file.path in cuts}
        overviews = {file.path: partial(file.if_unchanged, partial(overview, file.path)) for file in framed}

        def tile(image: LabelledImage, file: HashedFile) -> Tile:
            digest = _digest_of_cut(file.sha256, image.cut) if image.cut else file.sha256
            read = partial(frames.tile, file.path, image.cut) if image.cut else partial(read_image, file.path)
            return Tile(
                image.name,
                Sourced(digest, partial(file.if_unchanged, read)),
                image.labels,
                image.group,
                image.surface,
                image.severity,
                cut=image.cut,
                slices=image.slices,
                digest=digest,
                load_frame=overviews.get(file.path),
            )

        return list(map(tile, images, files))


class _LocalFile:
    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, stamp_of(path)
        self.sha256 = Fetched(path).sha256

    def if_unchanged(self, read: Callable[[], T]) -> T:
        """Other pixels would be cached under this digest, and mislead every later run."""
        pixels = read()
        if stamp_of(self.path) != self._stamp:
            raise CannotJudge(
                "DatasetChanged",
                f"{self.path} was written to during the run.",
                "Run the gate when nothing is writing to the data set.",
            )
        return pixels


def _digest_of_cut(file_sha256: str, cut: Cut) -> str:
    return hashlib.sha256(f"{file_sha256} {cut.left} {cut.top} {cut.width} {cut.height}".encode()).hexdigest()

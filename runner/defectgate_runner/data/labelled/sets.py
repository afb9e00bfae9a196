"""A set of a team's own images, once it is listed."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from defectgate_runner.data.frame_cache import FrameCache, overview
from defectgate_runner.data.images import read_image
from defectgate_runner.data.labelled.annotations.masks import Measured
from defectgate_runner.data.labelled.locating import fetch_listed
from defectgate_runner.data.labelled.records import LabelledImage, ListedImage
from defectgate_runner.data.labelled.trees import FileTree
from defectgate_runner.data.tiles import Cut, Loader, Pixels, Sourced, Tile
from defectgate_runner.errors import CannotJudge
from defectgate_runner.sources.fetched import Fetched, stamp_of

_HASHING_THREADS = 4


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
        paths = self.fetch(images)
        with ThreadPoolExecutor(_HASHING_THREADS) as pool:
            files = {file.path: file for file in pool.map(_HashedFile, set(paths))}
        cuts: dict[Path, list[Cut]] = {}
        for image, path in zip(images, paths, strict=True):
            if image.cut:
                cuts.setdefault(path, []).append(image.cut)
        frames, overviews = FrameCache(cuts), {path: partial(overview, path) for path in cuts}

        def tile(image: LabelledImage, file: _HashedFile) -> Tile:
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

        return [tile(image, files[path]) for image, path in zip(images, paths, strict=True)]


class _HashedFile:
    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, stamp_of(path)
        self.sha256 = Fetched(path).sha256

    def if_unchanged(self, read: Loader) -> Pixels:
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

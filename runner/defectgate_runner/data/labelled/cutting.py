"""Turns frames into labelled tiles, from their headers and annotations alone."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from defectgate_api.spec.dataset import UNKNOWN, DatasetSpec
from defectgate_runner.data.images import open_image, upright_size
from defectgate_runner.data.labelled.annotations.mask_files import bare_name
from defectgate_runner.data.labelled.names import AREA, doubted
from defectgate_runner.data.labelled.records import Coverage, Frame, LabelledImage, Labels, bad_dataset
from defectgate_runner.data.labelled.trees import FileTree
from defectgate_runner.data.tiles import Cut
from defectgate_runner.data.tiling import Grid
from defectgate_runner.errors import CannotJudge
from defectgate_runner.progress import Progress
from defectgate_runner.threads import in_threads

MAX_TILES = 1_000_000
MIN_AREA = 0.5
# A crack one pixel wide that crosses half of a 224 px tile covers 0.22% of it.
_CRACK_COVERAGE, _OTHER_COVERAGE = 0.002, 0.01
_INVERTED = 0.9
_Result = TypeVar("_Result")


def min_coverages(dataset: DatasetSpec, classes: list[str]) -> dict[str, float]:
    stated = dataset.min_coverage or {}
    return {name: stated.get(name, _CRACK_COVERAGE if "crack" in name else _OTHER_COVERAGE) for name in classes}


def short_names(frames: list[Frame]) -> list[str]:
    """Tiles are sampled by their names, so these do not depend on the form of the set, unless two would be the same."""
    bare = [bare_name(frame.name) for frame in frames]
    uses = Counter([*bare, *(frame.name for frame in frames)])
    return [name if uses[name] == 1 else frame.name for name, frame in zip(bare, frames, strict=True)]


def frame_size(tree: FileTree, location: str) -> tuple[int, int]:
    with tree.open(location) as file, open_image(file, tree.describe(location)) as image:
        return upright_size(image)


def cut_frames(
    tree: FileTree, frames: list[Frame], wholes: list[LabelledImage], dataset: DatasetSpec, progress: Progress
) -> list[LabelledImage]:
    """`wholes` has what is known of each frame as a whole, which its tiles inherit."""
    classes = list(wholes[0].labels)
    least = np.array(list(min_coverages(dataset, classes).values()))

    def measured(frame: Frame) -> tuple[Grid, Coverage]:
        grid = Grid(*frame_size(tree, frame.location), dataset.tile_size or 0)
        _refuse_too_many(tree, grid.width * grid.height // grid.tile_size**2)
        return grid, frame.listed.annotation.cover(grid) if frame.listed.annotation else {}

    @cache
    def shared_labels(codes: tuple[int, ...]) -> Labels:
        return {name: (False, True, None)[code] for name, code in zip(classes, codes, strict=True)}

    tiles: list[LabelledImage] = []
    covered = np.zeros(len(classes))
    for frame, whole, (grid, coverage) in zip(frames, wholes, _each(measured, frames, progress), strict=True):
        boxes, columns = grid.boxes, grid.columns
        pixels = np.array([box.pixels for box in boxes])
        inside = coverage.get(AREA, 0) / pixels >= (dataset.min_area or MIN_AREA) if frame.listed.has_area else pixels
        codes = _label_codes(coverage, pixels, frame.listed.labels, least).tolist()
        covered += [np.sum(coverage.get(name, 0)) / pixels.sum() for name in classes]
        for index in np.flatnonzero(inside).tolist():
            (left, top, right, bottom), labels = boxes[index], shared_labels(tuple(codes[index]))
            tiles.append(
                LabelledImage(
                    f"{whole.name}#{left},{top}",
                    whole.location,
                    labels,
                    whole.group,
                    whole.origins,
                    whole.slices,
                    whole.surface,
                    whole.severity if any(labels.values()) else None,
                    Cut(whole.name, index % columns, index // columns, left, top, right - left, bottom - top),
                    frame.name,
                )
            )
        _refuse_too_many(tree, len(tiles))
    if (share := covered.max() / len(frames)) > _INVERTED:
        raise bad_dataset(
            f"{classes[covered.argmax()]} covers {share:.0%} of the frames in {tree.describe('')}",
            "A mask marks what is not black. If yours are black on white, invert them.",
        )
    return tiles


def label_whole(tree: FileTree, frames: list[Frame], progress: Progress) -> list[Frame]:
    """For frames that are scored uncut. Each has the classes that are marked anywhere in it."""

    def labelled(frame: Frame) -> Frame:
        assert frame.listed.annotation is not None
        width, height = frame_size(tree, frame.location)
        coverage = frame.listed.annotation.cover(Grid(width, height, max(width, height)))
        (codes,) = _label_codes(coverage, np.ones(1), frame.listed.labels, np.ones(1))
        labels = {name: (False, True, None)[code] for name, code in zip(frame.listed.labels, codes, strict=True)}
        return frame._replace(listed=replace(frame.listed, labels=labels))

    return list(_each(labelled, frames, progress)) if frames[0].listed.annotation else frames


def _label_codes(coverage: Coverage, pixels: np.ndarray, known: Labels, least: np.ndarray) -> np.ndarray:
    """By tile and class: 0 for absent, 1 for present and 2 for unknown."""
    nothing = np.zeros(len(pixels))
    marked = np.column_stack([coverage.get(name, nothing) for name in known])
    doubt = np.column_stack([coverage.get(doubted(name), nothing) + coverage.get(UNKNOWN, nothing) for name in known])
    annotated = np.array([label is not None for label in known.values()])
    return np.select([marked / pixels[:, None] >= least, (marked + doubt == 0) & annotated], [1, 0], 2)


def _each(work: Callable[[Frame], _Result], frames: list[Frame], progress: Progress) -> Iterator[_Result]:
    for done, result in enumerate(in_threads(work, frames), 1):
        progress("Reading the frames' annotations", done, len(frames))
        yield result


def _refuse_too_many(tree: FileTree, tiles: int) -> None:
    if tiles > MAX_TILES:
        raise CannotJudge(
            "TooLarge",
            f"{tree.describe('')} gives more than the limit of {MAX_TILES:,} tiles.",
            "Check dataset.tileSize, or choose a part of the frames with dataset.split or dataset.holdOut.",
        )

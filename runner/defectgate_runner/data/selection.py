"""Chooses the tiles that a run scores."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from defectgate_api.spec import SmokeTestSpec
from defectgate_api.spec.model import DEFECTS
from defectgate_runner.data.labelled import LabelledImage, LabelledSet
from defectgate_runner.data.lighting import relit
from defectgate_runner.data.rescaling import rescale
from defectgate_runner.data.sampling import Sample, draw, everything, lot
from defectgate_runner.data.synthetic.sets import suite
from defectgate_runner.data.tiles import (
    FEWEST_EXAMPLES,
    LIGHTINGS,
    SCALES,
    GridCell,
    Loader,
    Tile,
    TileSet,
    Variant,
    changed,
)
from defectgate_runner.digests import digest_of
from defectgate_runner.errors import CannotJudge
from defectgate_runner.phrases import listing

_MIN_GROUPS = 2
_VARIANT_IMAGES = {"quick": 0, "smoke": 24, "full": 200}


def tiles_for(spec: SmokeTestSpec, labelled: LabelledSet | None) -> TileSet:
    if spec.dataset is None or labelled is None:
        require_synthetic(spec.model.defects)
        return suite(spec.model.defects, spec.profile)
    sample = scored_sample(spec, labelled)
    images, notes = [labelled.images[index] for index in sample.weights], list(labelled.notes)
    if len(images) < len(labelled.images):
        notes.append(
            f"Scored {len(images):,} of {len(labelled.images):,} tiles. The metrics are weighted to estimate the "
            "whole set, and profile: full scores it all."
        )
    without_negatives = require_examples(images, spec)
    notes += [f"Only the recall of {name} is judged, since too few images lack it." for name in without_negatives]
    numbers = {frame: number for number, frame in enumerate(sorted(sample.whole_frames))}
    tiles = labelled.tiles(images)
    for at, (tile, weight) in enumerate(zip(tiles, sample.weights.values(), strict=True)):
        labels = _positives_only(tile, without_negatives)
        tiles[at] = replace(tile, labels=labels, weight=weight, place=_place(tile, numbers))
    version = _version(tiles)
    sha256 = digest_of(version, [(image.name, image.labels, image.group) for image in labelled.images])
    if spec.gate.slice_floors or spec.dataset.slices:
        sha256 = digest_of(sha256, [image.slices for image in labelled.images])
    if spec.dataset.sha256 not in (None, sha256):
        raise CannotJudge(
            "DatasetChanged",
            f"The data set's digest is {sha256}, and dataset.sha256 pins {spec.dataset.sha256}.",
            "Its labels or images have changed, or the profile scores another sample. If that is intended, pin the "
            "new digest.",
        )
    variants = _variants(tiles, _VARIANT_IMAGES[spec.profile])
    return TileSet(
        f"images-{version[:16]}", synthetic=False, core=tiles, variants=variants, sha256=sha256, notes=tuple(notes)
    )


def scored_sample(spec: SmokeTestSpec, labelled: LabelledSet) -> Sample:
    return everything(labelled.images) if spec.profile == "full" else draw(labelled.images)


def _version(tiles: list[Tile]) -> str:
    """The digest of a printed list. It is printed a tile at a time, since a million would take half a gigabyte."""
    digest = hashlib.sha256(b"[")
    for at, tile in enumerate(tiles):
        digest.update(f"{', ' if at else ''}{(tile.name, sorted(tile.labels.items()), tile.digest)!r}".encode())
    # Stored metrics of the same tiles without weights are on another scale, and must not join this data's trend.
    digest.update(b"]weighted" if any(tile.weight != 1 for tile in tiles) else b"]")
    return digest.hexdigest()


def require_synthetic(classes: list[str]) -> None:
    if foreign := [name for name in classes if name not in DEFECTS]:
        raise CannotJudge(
            "TooFewExamples",
            f"The synthetic set holds no {', '.join(foreign)}; its classes are {', '.join(DEFECTS)}.",
            "Use those names in model.classes, or give your own labelled images as dataset.uri.",
        )


def spread_sample(tiles: Sequence[Tile | LabelledImage], count: int) -> list[int]:
    """Indices that take each combination of labels in turn. Adding an image changes little of the sample."""
    by_labels: dict[tuple[str, ...], list[int]] = {}
    for index in sorted(range(len(tiles)), key=lambda index: lot(tiles[index].name)):
        by_labels.setdefault(tuple(name for name, held in tiles[index].labels.items() if held), []).append(index)
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_labels.values()))
    return sorted([index for index in in_turn if index is not None][:count])


def has_examples(tiles: Sequence[Tile | LabelledImage], name: str, *, label: bool) -> bool:
    examples = (tile for tile in tiles if tile.labels[name] is label)
    return len(list(itertools.islice(examples, FEWEST_EXAMPLES))) == FEWEST_EXAMPLES


def scarce_classes(tiles: Sequence[Tile | LabelledImage], classes: list[str]) -> dict[str, str]:
    """What is lacking, for each class that is too rare to judge."""
    # Tiles of one group are one example of how a defect looks, however many there are.
    groups_needed = min(_MIN_GROUPS, len({tile.group for tile in tiles}))
    scarce = {}
    for name in classes:
        having = [tile for tile in tiles if tile.labels[name]]
        if len(having) < FEWEST_EXAMPLES:
            scarce[name] = f"{len(having)} images have {name}; {FEWEST_EXAMPLES} are needed"
        elif len({tile.group for tile in having}) < groups_needed:
            scarce[name] = f"every image with {name} is from one group; {_MIN_GROUPS} are needed"
    return scarce


def require_examples(images: list[LabelledImage], spec: SmokeTestSpec) -> list[str]:
    """Returns the classes that have too few negatives, and so are judged by their recall floors alone."""
    excused = spec.dataset.excuse if spec.dataset else []
    judged = [name for name in spec.model.defects if name not in excused]
    if scarce := scarce_classes(images, judged):
        raise CannotJudge(
            "TooFewExamples",
            f"The data set has too few examples: {'. '.join(scarce.values())}.",
            f"Label more images, or leave it unjudged with dataset.excuse: [{', '.join([*excused, *scarce])}].",
        )
    without_negatives = [name for name in judged if not has_examples(images, name, label=False)]
    if unbounded := [name for name in without_negatives if f"class_{name}_detected" not in spec.gate.overrides]:
        floors = ", ".join(f"class_{name}_detected: {{min: 0.8}}" for name in unbounded)
        raise CannotJudge(
            "TooFewExamples",
            f"Fewer than {FEWEST_EXAMPLES} images are known to lack {listing(unbounded)}, so a model that flags "
            "everything would look perfect.",
            f"Label some intact images. To judge recall alone, give it a floor: gate.overrides: {{{floors}}}.",
        )
    return without_negatives


def _positives_only(tile: Tile, classes: list[str]) -> Mapping[str, bool | None]:
    return {**tile.labels, **{name: tile.labels[name] or None for name in classes}} if classes else tile.labels


def _place(tile: Tile, frame_numbers: dict[str, int]) -> GridCell | None:
    cut = tile.cut
    return GridCell(frame_numbers[cut.frame], cut.column, cut.row) if cut and cut.frame in frame_numbers else None


def _variants(tiles: list[Tile], count: int) -> dict[str, list[Variant]]:
    def under(condition: str, tile: Tile) -> Loader:
        if condition in SCALES:
            return changed(tile.load, condition, partial(rescale, sampling=SCALES[condition]))
        return relit(tile.load, condition, lot(tile.name))

    sample = spread_sample(tiles, count)
    conditions = (*LIGHTINGS, *SCALES) if sample else ()
    return {name: [Variant(index, under(name, tiles[index])) for index in sample] for name in conditions}

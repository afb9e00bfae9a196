"""The synthetic suite, and training tiles that never share a seed with it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from defectgate_api.spec import Profile
from defectgate_api.spec.model import DEFECTS
from defectgate_runner.data.lighting import relit
from defectgate_runner.data.synthetic import VERSION
from defectgate_runner.data.synthetic.scene import Scene
from defectgate_runner.data.tiles import (
    DEFECT_SEVERITIES,
    LIGHTINGS,
    SCALES,
    SURFACES,
    GridCell,
    Tile,
    TileSet,
    Variant,
)

_SUITE_STREAM, _TRAINING_STREAM = 0, 1
_FULL_PROFILE_ROUNDS = 10
_LIGHTING_TILES_A_LABEL, _SCALE_TILES_A_LABEL = 4, 5

# A frame holds one region a class. "s" is the spall, the others take turns at "a" to "d", and "." is intact.
_LAYOUTS = {"low": ("s.a", ".b.", "c.d"), "medium": ("aa.", "sbb", "c.d"), "high": ("ssa", "ssb", "c.d")}


def suite(classes: Sequence[str], profile: Profile) -> TileSet:
    rounds = _FULL_PROFILE_ROUNDS if profile == "full" else 1
    frames = itertools.product(range(rounds), DEFECT_SEVERITIES, SURFACES)
    cut = [
        (scene, tile)
        for frame, (_, severity, surface) in enumerate(frames)
        for scene, tile in _frame(frame, surface, severity, classes)
        if scene.defect is None or scene.defect in classes
    ]
    variants = {} if profile == "quick" else _variants([scene for scene, _ in cut], rounds)
    version = f"synthetic-{VERSION}x{rounds}:{','.join(sorted(classes))}"
    return TileSet(version, synthetic=True, core=[tile for _, tile in cut], variants=variants)


def _frame(frame: int, surface: str, severity: str, classes: Sequence[str]) -> Iterator[tuple[Scene, Tile]]:
    others = [name for name in DEFECTS if name != "spalling"]
    defects = {"s": "spalling"} | {mark: others[(frame + turn) % 4] for turn, mark in enumerate("abcd")}
    regions: dict[object, list[tuple[int, int]]] = {}
    for row, marks in enumerate(_LAYOUTS[severity]):
        for column, mark in enumerate(marks):
            regions.setdefault(defects.get(mark, (column, row)), []).append((column, row))
    for number, (key, cells) in enumerate(regions.items()):
        (left, top), (right, bottom) = cells[0], cells[-1]
        defect = key if isinstance(key, str) else None
        scene = Scene((_SUITE_STREAM, frame, number), surface, defect, severity, right - left + 1, bottom - top + 1)
        for column, row in cells:
            tile = Tile(
                name=f"{surface}/frame{frame}/{column},{row}",
                load=scene.loader(column - left, row - top),
                labels={name: name == defect for name in classes},
                group=f"{frame}/{number}",
                surface=surface,
                severity=severity if defect else None,
                place=GridCell(frame, column, row),
            )
            yield scene, tile


def _variants(scenes: list[Scene], rounds: int) -> dict[str, list[Variant]]:
    by_label: dict[str | None, list[int]] = {}
    for index, scene in enumerate(scenes):
        if scene.columns == scene.rows == 1:
            by_label.setdefault(scene.defect, []).append(index)

    def sample(count: int, *, mildest: bool = False) -> list[int]:
        """`count` tiles of each label in each round: the mildest, or spread over surfaces and severities."""
        picked: list[int] = []
        for indices in by_label.values():
            if mildest:
                ranked = sorted(indices, key=lambda index: DEFECT_SEVERITIES.index(scenes[index].severity))
                picked += ranked[: count * rounds]
            else:
                picked += [indices[int(at)] for at in np.linspace(0, len(indices) - 1, count * rounds).round()]
        return picked

    variants = {
        lighting: [
            Variant(index, relit(scenes[index].loader(), lighting, index))
            for index in sample(_LIGHTING_TILES_A_LABEL, mildest=lighting in ("overcast", "haze"))
        ]
        for lighting in LIGHTINGS
    }
    for condition, factor in SCALES.items():
        variants[condition] = [
            Variant(index, replace(scenes[index], sampling=factor).loader()) for index in sample(_SCALE_TILES_A_LABEL)
        ]
    return variants


def training_tiles(classes: Sequence[str], count: int, seed: int) -> list[Tile]:
    """Tiles over every surface, severity, light and scale, with the classes and intact pavement in turn."""
    random = np.random.default_rng([_TRAINING_STREAM, seed])
    labels = [*classes, None]
    tiles = []
    for number in range(count):
        turn, label = divmod(number, len(labels))
        defect, severity = labels[label], DEFECT_SEVERITIES[turn % 3]
        columns, rows = (2, 2) if (defect, severity) == ("spalling", "high") else (1 + (turn % 5 == 1), 1)
        sampling = float(random.choice([1, 1, 1, 1, *SCALES.values()])) if columns == 1 else 1.0
        scene = Scene((_TRAINING_STREAM, seed, number), SURFACES[turn % 4], defect, severity, columns, rows, sampling)
        lighting = str(random.choice(LIGHTINGS)) if sampling == 1 and random.random() < 0.6 else None
        column, row, light_seed = (int(random.integers(end)) for end in (columns, rows, 2**32))
        name = f"training/{seed}/{number}"
        load = scene.loader(column, row)
        load = relit(load, lighting, 2**32 + light_seed) if lighting else load
        tiles.append(Tile(name, load, {name: name == defect for name in classes}, group=name))
    return tiles

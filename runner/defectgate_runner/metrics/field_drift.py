"""How far an unlabelled survey is from the validated tiles, in its embeddings and in what the model flags."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from defectgate_runner.data.tiles import Tile
from defectgate_runner.metrics.noise import t_quantile
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tile_table import Slice, numbered
from defectgate_runner.metrics.tiles import Floats, Indices, Mask

FEWEST_TILES, _FEWEST_GROUPS = 20, 5
_FEWEST_OWN_TILES = 5
# A slice of this many tiles is more than a few odd frames, even if it is all one group.
_MANY_TILES = 100
_NEIGHBOURS = 5
# With at most this many candidates for a neighbour, time and memory stay linear in the number of tiles.
_CANDIDATES, _ROWS_AT_ONCE = 2000, 250
# Below this, cosine distances are rounding errors.
_SAME = 1e-6


@dataclass(frozen=True)
class Mean:
    value: float
    variance: float
    """Of the mean, between groups."""
    groups: int


@dataclass(frozen=True)
class Change:
    validated: Mean
    field: Mean

    def rose_beyond_noise(self, alpha: float) -> bool:
        groups = min(self.field.groups, self.validated.groups)
        deviation = np.sqrt(self.field.variance + self.validated.variance)
        rise = self.field.value - self.validated.value
        return groups >= _FEWEST_GROUPS and bool(rise > t_quantile(1 - alpha, groups - 1) * deviation)


@dataclass(frozen=True)
class FieldPart:
    """The whole survey, or one slice of it."""

    slice: Slice | None
    tiles: int
    log_distance: Change | None
    flag_rates: dict[str, Change]

    @property
    def distance(self) -> float | None:
        """1 if its tiles are as near to the validated ones as those are to each other."""
        logs = self.log_distance
        return float(np.exp(logs.field.value - logs.validated.value)) if logs else None


@dataclass(frozen=True)
class FieldComparison:
    parts: list[FieldPart]
    """The whole survey comes first."""
    strangest: list[Tile]
    """The survey's tiles, those furthest from the validated ones first."""


@dataclass(frozen=True)
class _Side:
    scores: Scores
    weights: Floats
    groups: Indices
    log_distances: Floats | None = None

    @cached_property
    def slice_numbers(self) -> dict[str, Indices]:
        """By column, each tile's place among the table's slices, or -1."""
        numbers = defaultdict[str, Indices](lambda: np.full(len(self.groups), -1))
        for number, (each, members) in enumerate(self.scores.table.slices.items()):
            numbers[each.column][members] = number
        return dict(numbers)

    @cached_property
    def frames(self) -> Indices:
        return _frames(self.scores.tiles)

    def mean(self, values: Floats | Mask, among: Indices) -> Mean:
        shares = self.weights[among] / self.weights[among].sum()
        value = float(shares @ values[among])
        units = self.groups[among]
        if _distinct(units) < _FEWEST_GROUPS and len(among) >= _MANY_TILES:
            units = self.frames[among]
        residuals, groups = np.bincount(units, shares * (values[among] - value)), _distinct(units)
        return Mean(value, float(residuals @ residuals) * groups / max(groups - 1, 1), groups)


def compare_field(
    validated: Scores, field: Scores, validated_embeddings: Floats | None, field_embeddings: Floats | None
) -> FieldComparison:
    """The embeddings have one row for each tile. Without them, only the flag rates are compared."""
    known = _Side(validated, validated.weights, _groups(validated))
    new = _Side(field, _weights_by_place(field, validated), _groups(field))
    counted = np.flatnonzero(new.weights)
    strangest = []
    if validated_embeddings is not None and field_embeddings is not None:
        chosen = np.random.default_rng(0).permutation(len(validated.tiles))[:_CANDIDATES]
        candidates, groups = validated_embeddings[chosen], known.groups[chosen]
        # A new survey has no neighbour in its own group, so neither may a validated tile.
        known = replace(known, log_distances=_log_distances(validated_embeddings, known.groups, candidates, groups))
        distances = _log_distances(field_embeddings, np.full(len(field.tiles), -1), candidates, groups)
        new = replace(new, log_distances=distances)
        usual = counted[new.weights[counted] >= np.median(new.weights[counted]) / 2]
        strangest = [field.tiles[index] for index in usual[np.argsort(-distances[usual])]]
    slices = {each: np.intersect1d(members, counted) for each, members in field.table.slices.items()}
    parts = [_part(known, new, each, members) for each, members in slices.items() if len(members) >= FEWEST_TILES]
    return FieldComparison([_part(known, new, None, counted), *parts], strangest)


def _part(known: _Side, new: _Side, name: Slice | None, members: Indices) -> FieldPart:
    present = {Slice(*pair) for index in members for pair in new.scores.tiles[index].slices.items()}
    enough = _from_these_slices(known, present, FEWEST_TILES, _FEWEST_GROUPS)
    few = _from_these_slices(known, present, _FEWEST_OWN_TILES, 1)

    def change(validated: Floats | Mask, field: Floats | Mask) -> Change:
        # A site's few validated tiles cannot give the noise, but they can show that it always stood out.
        usual, own = known.mean(validated, enough), known.mean(validated, few)
        return Change(replace(usual, value=max(usual.value, own.value)), new.mean(field, members))

    rates = {
        defect: change(known.scores.flags[:, at], new.scores.flags[:, new.scores.classes.index(defect)])
        for at, defect in enumerate(known.scores.classes)
    }
    if known.log_distances is None or new.log_distances is None:
        return FieldPart(name, len(members), None, rates)
    return FieldPart(name, len(members), change(known.log_distances, new.log_distances), rates)


def _from_these_slices(known: _Side, present: set[Slice], fewest_tiles: int, fewest_groups: int) -> Indices:
    """The validated tiles of these sites, cameras and so on, by each column that leaves enough of them."""
    alike = np.arange(len(known.groups))
    wanted = np.array([*(each in present for each in known.scores.table.slices), False])
    for numbers in known.slice_numbers.values():
        fewer = alike[wanted[numbers[alike]]]
        if len(fewer) >= fewest_tiles and _distinct(known.groups[fewer]) >= fewest_groups:
            alike = fewer
    return alike


def _distinct(numbers: Indices) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))


def _groups(scores: Scores) -> Indices:
    groups = scores.table.groups
    return groups if groups.max() + 1 >= _FEWEST_GROUPS else _frames(scores.tiles)


def _frames(tiles: list[Tile]) -> Indices:
    """Where there are too few groups to measure noise by, the frames stand in, or else the tiles."""
    frames = numbered([tile.cut.frame if tile.cut else tile.name for tile in tiles])
    return frames if frames.max() + 1 >= _FEWEST_GROUPS else np.arange(len(tiles))


def _weights_by_place(field: Scores, validated: Scores) -> Floats:
    """Each place in the frame counts as much as among the validated tiles, which may cover just the lane."""

    def places(scores: Scores) -> list[tuple[int, int] | None]:
        return [(tile.cut.column, tile.cut.row) if tile.cut else None for tile in scores.tiles]

    def totals(scores: Scores) -> dict[tuple[int, int] | None, float]:
        sums: dict[tuple[int, int] | None, float] = defaultdict(float)
        for place, weight in zip(places(scores), scores.weights, strict=True):
            sums[place] += weight
        return sums

    wanted, given = totals(validated), totals(field)
    weights = field.weights * np.array([wanted[place] / given[place] for place in places(field)])
    return weights if np.count_nonzero(weights) >= FEWEST_TILES else field.weights


def _log_distances(embeddings: Floats, groups: Indices, candidates: Floats, their_groups: Indices) -> Floats:
    """Of each row's mean cosine distance to the nearest candidates of other groups."""

    def unit(rows: Floats) -> Floats:
        wide = rows.astype(np.float64)
        return np.asarray(wide / np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 1e-30))

    means, directions = [], unit(candidates).T
    for start in range(0, len(embeddings), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cosines = unit(embeddings[rows]) @ directions
        # No two directions have a lower cosine than -1.
        cosines[groups[rows, None] == their_groups] = -1
        cosines.partition(-_NEIGHBOURS, axis=1)
        means.append((1 - cosines[:, -_NEIGHBOURS:]).mean(axis=1))
    return np.asarray(np.log(np.maximum(np.concatenate(means), _SAME)))

"""The file of `run --scores`: one row for each labelled tile that was scored."""

from collections.abc import Iterable, Iterator, Sequence

from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tile_table import UNKNOWN
from defectgate_runner.report.files import Attachment
from defectgate_runner.report.spreadsheet import Cell, csv_bytes

Columns = dict[str, Sequence[Cell]]

_ROWS_AT_ONCE = 10_000


def scores_file(scores: Scores, baseline: Scores | None) -> Attachment:
    note = f"the scores of {len(scores.tiles):,} tiles"
    if scores.sampled:
        note += ", which are a sample of the set; count each row by its weight"
    return Attachment(csv_bytes(_rows(scores, baseline)), note)


def _rows(whole: Scores, whole_baseline: Scores | None) -> Iterator[Iterable[Cell]]:
    everything, slice_columns = range(len(whole.tiles)), sorted({each.column for each in whole.table.slices})
    for start in everything[::_ROWS_AT_ONCE]:
        part = everything[start : start + _ROWS_AT_ONCE]
        scores, baseline = whole.only(part), whole_baseline.only(part) if whole_baseline else None
        columns = _tile_columns(scores, slice_columns)
        for name, labels in zip(scores.classes, scores.labels.T.tolist(), strict=True):
            columns[f"label_{name}"] = [None if label == UNKNOWN else label for label in labels]
            columns |= _output_columns("", scores, name, len(part))
            columns |= _output_columns("baseline_", baseline, name, len(part))
        if not start:
            yield columns
        yield from zip(*columns.values(), strict=True)


def _tile_columns(scores: Scores, slice_columns: list[str]) -> Columns:
    tiles = scores.tiles
    columns: Columns = {"tile": [tile.name for tile in tiles]}
    for field in ("frame", "left", "top", "width", "height"):
        columns[field] = [getattr(tile.cut, field, None) for tile in tiles]
    columns |= {"group": [tile.group for tile in tiles], "weight": [float(f"{tile.weight:.8g}") for tile in tiles]}
    for column in slice_columns:
        columns[f"slice_{column}"] = [tile.slices.get(column) for tile in tiles]
    return columns


def _output_columns(prefix: str, scores: Scores | None, name: str, count: int) -> Columns:
    headers = f"{prefix}score_{name}", f"{prefix}flagged_{name}"
    if scores is None or name not in scores.classes:
        return dict.fromkeys(headers, [None] * count)
    at = scores.classes.index(name)
    # As text, a float32 has just the digits that tell it from its neighbours.
    confidences = scores.confidences[:, at].astype(bytes).astype(float)
    return dict(zip(headers, (confidences.tolist(), scores.flags[:, at].astype(int).tolist()), strict=True))

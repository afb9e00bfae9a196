"""The file of `run --scores`: one row for each labelled tile that was scored."""

from collections.abc import Sequence

from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tile_table import UNKNOWN
from defectgate_runner.report.files import Attachment
from defectgate_runner.report.spreadsheet import Cell, csv_bytes

Columns = dict[str, Sequence[Cell]]


def scores_file(scores: Scores, baseline: Scores | None) -> Attachment:
    tiles = scores.tiles
    columns = _tile_columns(scores)
    for at, name in enumerate(scores.classes):
        columns[f"label_{name}"] = [None if label == UNKNOWN else label for label in scores.labels[:, at].tolist()]
        columns |= _output_columns("", scores, name, len(tiles))
        columns |= _output_columns("baseline_", baseline, name, len(tiles))
    note = f"the scores of {len(tiles):,} tiles"
    if scores.sampled:
        note += ", which are a sample of the set; count each row by its weight"
    return Attachment(csv_bytes([columns, *zip(*columns.values(), strict=True)]), note)


def _tile_columns(scores: Scores) -> Columns:
    tiles = scores.tiles
    columns: Columns = {"tile": [tile.name for tile in tiles]}
    for field in ("frame", "left", "top", "width", "height"):
        columns[field] = [getattr(tile.cut, field, None) for tile in tiles]
    columns |= {"group": [tile.group for tile in tiles], "weight": [float(f"{tile.weight:.8g}") for tile in tiles]}
    for column in sorted({column for tile in tiles for column in tile.slices}):
        columns[f"slice_{column}"] = [tile.slices.get(column) for tile in tiles]
    return columns


def _output_columns(prefix: str, scores: Scores | None, name: str, count: int) -> Columns:
    headers = f"{prefix}score_{name}", f"{prefix}flagged_{name}"
    if scores is None or name not in scores.classes:
        return dict.fromkeys(headers, [None] * count)
    at = scores.classes.index(name)
    # As text, a float32 has just the digits that tell it from its neighbours.
    confidences = scores.confidences[:, at].astype(str).astype(float)
    return dict(zip(headers, (confidences.tolist(), scores.flags[:, at].astype(int).tolist()), strict=True))

"""Measures the table that the team's pipeline wrote, or has its own code write one."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from defectgate_api.spec import SmokeTestSpec
from defectgate_api.spec.analysis import AnalysisSpec
from defectgate_runner.analysis.writer import Capture, ScoredFrame
from defectgate_runner.data.tiles import GridCell
from defectgate_runner.evidence.container import provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.extensions import load_pipeline, user_code_failed
from defectgate_runner.facts.absence import Unavailable
from defectgate_runner.facts.accuracy import Quality
from defectgate_runner.facts.table import TableEvidence
from defectgate_runner.metrics.outputs import defect_columns
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.request import RunRequest

_SAMPLE_CAPTURE = Capture(datetime(2025, 1, 1, tzinfo=UTC), latitude=51.47, longitude=-0.45, mm_per_pixel=1)


@provides("table")
def table(context: Context, quality: Quality) -> TableEvidence:
    spec = context.spec.model_copy(update={"model": quality.scores.model})
    write_table = load_pipeline(spec.model.code).write_table
    if spec.analysis:
        context.progress("Checking the table")
        return _measure(spec, context.request, context.workdir)
    if write_table is None:
        raise Unavailable("there is no table of yours to check; set analysis.uri, or define write_table in model.code")
    written = write_table(_frames(quality.scores), spec.model, context.workdir)
    if not isinstance(written, str | Path):
        raise user_code_failed("write_table must return the path of the table that it wrote")
    spec = spec.model_copy(update={"analysis": AnalysisSpec(uri=str(written))})
    evidence = _measure(spec, replace(context.request, confined_to=None), context.workdir)
    return replace(evidence, source=f"the table that {spec.model.code} wrote")


def _measure(spec: SmokeTestSpec, request: RunRequest, workdir: Path) -> TableEvidence:
    # This loads pandas, which a run without a table must not pay for.
    from defectgate_runner.analysis.measure import measure_user_table

    return measure_user_table(spec, request, workdir)


def _frames(scores: Scores) -> list[ScoredFrame]:
    # A team's frames may have gaps, or be scored in part.
    places = [None if tile.cut else tile.place for tile in scores.tiles]
    cells = [place or GridCell(at // 9, at % 3, at % 9 // 3) for at, place in enumerate(places)]
    frames, columns, rows = np.array([(cell.frame, cell.column, cell.row) for cell in cells]).T
    confidences = defect_columns(scores.probabilities, scores.model)
    order = np.argsort(frames, kind="stable")
    numbers, starts = np.unique(frames[order], return_index=True)
    return [
        ScoredFrame(f"frame{frame}", columns[own].tolist(), rows[own].tolist(), confidences[own], _SAMPLE_CAPTURE)
        for frame, own in zip(numbers, np.split(order, starts[1:]), strict=True)
    ]

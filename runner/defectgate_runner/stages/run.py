"""A run in progress."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from defectgate_runner.checks.judgement import Judgement
from defectgate_runner.data.labelled import LabelledSet, read_labelled
from defectgate_runner.data.synthetic.ahead import Drawing
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest


class Run:
    def __init__(self, request: RunRequest, workdir: Path, progress: Progress) -> None:
        self.request, self.spec, self.workdir, self.progress = request, request.spec, workdir, progress
        self.judgement = Judgement(request.spec)
        self.started = datetime.now(UTC)
        self.found: dict[str, Any] = {}
        """Fields of the report, filled in as they become known, so that a run that ends early still reports them."""
        self.drawing: Drawing | None = None
        self.notes: list[str] = []
        self.timings: dict[str, float] = {}

    @cached_property
    def labelled(self) -> LabelledSet | None:
        if self.spec.dataset is None:
            return None
        return read_labelled(self.spec.dataset.uri, self.spec.model.defects, self.request, self.workdir, self.progress)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.timings[stage] = round(self.timings.get(stage, 0) + time.perf_counter() - start, 3)

"""`defectgate run`."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from defectgate_api.parsing import SpecError
from defectgate_api.report import EXIT_CODES, Report
from defectgate_runner.cli.ci import ci_context
from defectgate_runner.cli.common import (
    Device,
    Manifest,
    ReferenceOutputs,
    Store,
    location,
    request_from,
    require_writable,
    showing_progress,
)
from defectgate_runner.errors import CannotJudge
from defectgate_runner.report.files import ReportFiles, remove_earlier_report
from defectgate_runner.report.terminal import print_report
from defectgate_runner.request import RunRequest

_REPORT_OPTIONS = ("--report", "--junit", "--html", "--markdown", "--scores")


class RunCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Earlier reports go first, so that not even a mistyped option leaves an old PASS in place."""
        words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
        for option, value in pairwise(words):
            if option in _REPORT_OPTIONS and "--help" not in words:
                remove_earlier_report(Path(value))
        return super().parse_args(ctx, args)


def run(
    checkpoint: Annotated[str | None, typer.Argument(help="A path or URI; replaces checkpoint.uri.")] = None,
    manifest: Manifest = None,
    report: Annotated[Path | None, typer.Option(help="Write the JSON report here.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write the HTML page here.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write a Markdown summary here.")] = None,
    scores: Annotated[Path | None, typer.Option(help="Write each tile's labels and scores here, as CSV.")] = None,
    mlflow: Annotated[str | None, typer.Option(help="Log the report beside models:/name/3 or runs:/id.")] = None,
    disputed: Annotated[str | None, typer.Option(help="Write tiles that need labels here, not in the store.")] = None,
    reference_outputs: ReferenceOutputs = None,
    device: Device = "auto",
    backbone: Annotated[str | None, typer.Option(help="Replaces model.backbone.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Replaces dataset.uri.")] = None,
    served: Annotated[str | None, typer.Option(help="An ONNX export, or a URL that ends in /v2/models/NAME.")] = None,
    profile: Annotated[str | None, typer.Option(help="quick, smoke or full; replaces profile.")] = None,
    store: Store = None,
    branch: Annotated[str | None, typer.Option(help="Replaces source.branch.")] = None,
    commit: Annotated[str | None, typer.Option(help="Replaces source.commit.")] = None,
    pipeline_id: Annotated[str | None, typer.Option(help="Recorded in the report.")] = None,
    start: Annotated[bool, typer.Option("--start", help="Let this model start a history if there is none.")] = False,
    scheduled: Annotated[bool, typer.Option("--scheduled", help="A periodic run, which moves no baseline.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show the traceback of an internal error.")] = False,
    job: Annotated[bool, typer.Option("--job", hidden=True)] = False,
) -> None:
    """Judge a checkpoint. Exits 0 if it passed, 1 if it failed, 2 on bad usage, 3 if it could not be judged."""
    if job:
        from defectgate_runner.job import main

        raise typer.Exit(main())
    ci = ci_context(os.environ)
    settings = {
        "model.backbone": backbone,
        "dataset.uri": dataset,
        **_served_settings(served),
        "profile": profile,
        "store.uri": store,
        # A checkpoint that is tried out alone has no manifest to name it, and no store or name to mistype.
        "baseline.mode": "auto" if start or (manifest is None and store is None) else None,
        "source.branch": ci.branch if branch is None else branch,
        "source.commit": ci.commit if commit is None else commit,
    }
    request = replace(
        request_from(manifest, checkpoint, device, settings),
        reference_outputs=location("--reference-outputs", reference_outputs),
        disputed=location("--disputed", disputed),
        pipeline_id=pipeline_id or ci.pipeline_id,
        scheduled=scheduled or ci.scheduled,
    )
    asked = {"json": report, "junit": junit, "html": html, "markdown": markdown, "scores": scores}
    outputs = {kind: path for kind, path in asked.items() if path}
    _require_free(list(outputs.values()), manifest, request)
    location("--mlflow", mlflow)
    if debug:
        logging.basicConfig()
        logging.getLogger("defectgate_runner").setLevel(logging.DEBUG)

    from defectgate_runner.gate import run_gate

    files = ReportFiles(outputs)
    with showing_progress() as progress:
        result = run_gate(request, progress, files)
    notes = [*result.notes, *files.notes, *([_log_to_mlflow(result, mlflow)] if mlflow else [])]
    _print(result.model_copy(update={"notes": notes}))
    raise typer.Exit(EXIT_CODES[result.gate_result])


def _served_settings(served: str | None) -> dict[str, str | None]:
    if not (served and served.startswith(("http://", "https://"))):
        return {"served.uri": served}
    if not (url := re.fullmatch(r"(.+)/v2/models/([^/]+)(?:/versions/([^/]+))?(?:/infer)?/?", served)):
        raise SpecError("--served: give an endpoint as http(s)://host:port/v2/models/NAME, and a file by its path")
    return dict(zip(("served.endpoint", "served.model", "served.version"), url.groups(), strict=True))


def _require_free(outputs: list[Path], manifest: Path | None, request: RunRequest) -> None:
    inputs = set(_local_inputs(request))
    taken = {*inputs, manifest and manifest.resolve()}
    for path in outputs:
        require_writable(path)
        if path.resolve() in taken and not path.is_char_device():
            raise SpecError(f"{path} is the manifest, one of its inputs or another report; choose another name")
        # Earlier reports are gone by now, so this is something else, such as the data set's label file.
        if path.is_file() and path.stat().st_size and inputs.intersection(path.resolve().parents):
            raise SpecError(f"{path} is a file in a folder that this run reads; choose another name")
        taken.add(path.resolve())


def _local_inputs(request: RunRequest) -> Iterator[Path]:
    for uri in filter(None, [*_uris(request.spec.model_dump(exclude={"store"})), request.reference_outputs]):
        with suppress(SpecError, RuntimeError):
            yield request.local_path(uri)


def _uris(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(uri := value.get("uri"), str):
            yield uri
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _uris(each)


def _print(report: Report) -> None:
    """The verdict is recorded by now, so a closed pipe or a full disk must not change the exit code."""
    try:
        print_report(report)
        sys.stdout.flush()
    # Rich exits with 1 when its reader has gone.
    except (OSError, SystemExit):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _log_to_mlflow(report: Report, target: str) -> str:
    """A note on what happened; logging never changes the verdict."""
    from defectgate_runner.report.mlflow_log import log_to_mlflow

    try:
        return log_to_mlflow(report, target)
    except CannotJudge as trouble:
        return f"The report was not logged to MLflow. {trouble}"

"""One run of the gate, from a request to a stored report."""

import logging
import os
import re
import tempfile
import threading
from importlib import import_module
from pathlib import Path

from defectgate_api.parsing import SpecError
from defectgate_api.report import GateResult, Policy, Report, RunError
from defectgate_runner.checks.judgement import Halted
from defectgate_runner.data import synthetic
from defectgate_runner.data.synthetic.ahead import drawing_ahead
from defectgate_runner.errors import CannotJudge
from defectgate_runner.progress import Progress, silent
from defectgate_runner.request import RunRequest
from defectgate_runner.stages.artifact import Files, fetch_files
from defectgate_runner.stages.run import Run
from defectgate_runner.store.history import History, open_store
from defectgate_runner.store.plan import require_baseline

_log = logging.getLogger(__name__)
# Long enough to find that a file is missing, which needs no PyTorch.
_SECONDS_BEFORE_IMPORT = 0.05


def run_gate(request: RunRequest, progress: Progress = silent) -> Report:
    """Raises only SpecError. Anything else that goes wrong is an ERROR report."""
    history, error, why_not_run = None, None, ""
    with tempfile.TemporaryDirectory(prefix="defectgate-") as workdir:
        run = Run(request, Path(workdir), progress)
        try:
            with run.timed("total"):
                history = _open_history(request)
                _judge(run, history)
        except SpecError:
            raise
        except Halted as halt:
            why_not_run = str(halt)
        except Exception as trouble:
            error, why_not_run = _as_error(trouble), "the run ended early"
    report = _report(run, error, why_not_run)
    return _keep(run, history, report, why_not_run) if history else report


def stored_report(request: RunRequest, run_id: str) -> Report | None:
    """An earlier run's report, if it reached a verdict."""
    store = open_store(request)
    report = History(store, request).report(run_id) if store else None
    return report if report and report.gate_result != "ERROR" else None


def _open_history(request: RunRequest) -> History | None:
    if (store := open_store(request)) is None:
        return None
    history = History(store, request)
    # Read now, so that an unreadable store ends the run before the long work.
    require_baseline(request, history.state())
    return history


def _judge(run: Run, history: History | None) -> None:
    with drawing_ahead(run.spec, run.workdir) as run.drawing:
        with run.timed("fetch"):
            files = _fetch_beside_import(run)
        run.progress("Starting PyTorch")
        with run.timed("import"):
            from defectgate_runner.stages.pipeline import judge_model
        judge_model(run, files, history)


def _fetch_beside_import(run: Run) -> Files:
    importing = threading.Timer(_SECONDS_BEFORE_IMPORT, import_module, ["torch"])
    importing.start()
    try:
        return fetch_files(run)
    finally:
        importing.cancel()


def _as_error(trouble: Exception) -> RunError:
    if isinstance(trouble, CannotJudge):
        return trouble.error
    _log.debug("The run crashed", exc_info=trouble)
    detail = f"{type(trouble).__name__}: {_without_secrets(str(trouble))[:500]}"
    if isinstance(trouble, OSError | MemoryError):
        advice = "Check the free memory, and the free space and permissions of the temporary folder."
        return RunError(reason="SystemError", detail=detail, remediation=advice)
    advice = "This is a fault in defectgate, not in the model. Run again with --debug, and report the traceback."
    return RunError(reason="InternalError", detail=detail, remediation=advice)


def _without_secrets(text: str) -> str:
    """Nobody has vetted what an unexpected exception says, and it goes into a report and a status."""
    for name, value in os.environ.items():
        if len(value) > 3 and re.search("SECRET|TOKEN|PASSWORD|KEY|DATABASE_URL", name):
            text = text.replace(value, f"${name}")
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


def _report(run: Run, error: RunError | None, why_not_run: str) -> Report:
    request, spec = run.request, run.spec
    result: GateResult
    result, summary = ("ERROR", error.detail) if error else run.judgement.result()
    if result == "ERROR" and error is None:
        error = RunError(reason="CheckCrashed", detail=summary, remediation="Please report this fault in defectgate.")
    return Report(
        pipeline_id=request.pipeline_id,
        run_id=request.run_id,
        timestamp=run.started,
        scope=request.scope,
        model_name=spec.model_name,
        channel=spec.baseline.channel,
        trigger=request.trigger,
        commit_sha=spec.source.commit,
        source=spec.source,
        checkpoint_uri=spec.checkpoint.uri,
        synthetic_data_version=synthetic.VERSION,
        model=spec.model,
        policy=Policy(sha256=spec.policy_sha256(), profile=spec.profile, gate=spec.gate),
        gate_result=result,
        gate_score=0 if result == "PASS" else 1,
        summary=summary,
        error=error,
        assertions=run.judgement.assertions(why_not_run),
        notes=run.notes,
        timings=run.timings,
        **run.found,
    )


def _keep(run: Run, history: History, report: Report, why_not_run: str) -> Report:
    from defectgate_runner.report.html import render

    kept = report.model_copy(update={"report_uri": history.report_uri(report.run_id)})
    try:
        history.record(kept, render(kept))
    except CannotJudge as trouble:
        # A new baseline must have its report. Any other run may have only read access.
        if report.baseline and report.baseline.promoted:
            return _report(run, trouble.error, why_not_run)
        return report.model_copy(update={"notes": [*report.notes, f"This run was not stored. {trouble.error.detail}"]})
    return kept

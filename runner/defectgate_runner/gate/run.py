"""From a request to a recorded report."""

import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from defectgate_api.parsing import SpecError
from defectgate_api.report import Report, RunError
from defectgate_runner.baseline.policy import BaselinePlan, Past
from defectgate_runner.baseline.records import Proof
from defectgate_runner.checks.base import Effect
from defectgate_runner.checks.bounds import bounded_rulebook
from defectgate_runner.checks.judgement import GateDecision, Judged, add_up, assertions_of, judge
from defectgate_runner.checks.registry import families
from defectgate_runner.checks.rulebook import Rulebook
from defectgate_runner.diagnosis import diagnose
from defectgate_runner.evidence.container import PROVIDER_MODULES, Evidence
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.files import Files
from defectgate_runner.gate.crashes import as_run_error
from defectgate_runner.gate.effects import ask_for_labels, effects_of, range_update
from defectgate_runner.gate.proof import proof_in
from defectgate_runner.gate.recording import BaselineMoved, Promotion, Recorder, Successor
from defectgate_runner.gate.reporting import build_report, scores_attachment
from defectgate_runner.progress import Progress, silent
from defectgate_runner.report.files import ReportFiles
from defectgate_runner.request import RunRequest
from defectgate_runner.store.history import History
from defectgate_runner.store.opening import open_store

_PROVIDERS = (*PROVIDER_MODULES, *(f"{__package__}.{name}" for name in ("retrains", "members", "promotion")))
_PROMOTION_ATTEMPTS = 25
_CONTENDED = RunError(
    reason="BaselineContended",
    detail=f"Other runs moved the baseline {_PROMOTION_ATTEMPTS} times while this one was being compared with it.",
    remediation="Run the gate again.",
    retryable=True,
)
# Long enough to find that a file is missing, which needs no PyTorch.
_SECONDS_BEFORE_IMPORT = 0.05


def run_gate(request: RunRequest, progress: Progress = silent, files: ReportFiles | None = None) -> Report:
    """Raises only SpecError. Anything else that goes wrong is an ERROR report."""
    files, rules = files or ReportFiles({}), Rulebook([], request.spec.gate)
    with tempfile.TemporaryDirectory(prefix="defectgate-") as workdir:
        context = Context(request, Path(workdir), progress)
        try:
            rules = bounded_rulebook(request.spec, families(), request.bounds)
            history = _open_history(request)
        except SpecError:
            raise
        except Exception as trouble:
            result = GateDecision.of_error(as_run_error(trouble))
            report = build_report(Evidence({Context: context}), rules, {}, result, ended_early=True)
            return Recorder(None, files).record(report)
        recorder = Recorder(history, files)
        context = replace(context, store=history.blobs if history else None)
        if request.shards and history:
            from defectgate_runner.shards.reading import Parts

            context = replace(context, parts=Parts(history.blobs, request, context.workdir, progress))
        evidence = Evidence({Context: context, Rulebook: rules}, _PROVIDERS)
        for _ in range(_PROMOTION_ATTEMPTS):
            report, promotion = _judge(evidence, rules)
            files.attach("scores", lambda: scores_attachment(evidence))
            with suppress(BaselineMoved):
                return recorder.record(report, promotion)
            # Another run was promoted first, so this one must be compared with that. The scores are kept.
            evidence.forget(Past)
        return recorder.record(report.as_error(_CONTENDED))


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
    history.state()
    return history


def _judge(evidence: Evidence, rules: Rulebook) -> tuple[Report, Promotion | None]:
    judged: list[Judged] = []
    try:
        files = _fetch_beside_import(evidence)
        judged.extend(judge(rules, evidence.get))
        assertions = diagnose(judged, evidence.get)
        files.require_unchanged()
        result = add_up(rules, judged)
        promotion, effects = None, effects_of(judged)
        notes = ask_for_labels(evidence) if "asks_for_labels" in effects else []
        if result.gate_result == "PASS":
            if refusal := evidence.get(BaselinePlan).refusal:
                result = GateDecision.of_error(refusal)
            elif evidence.get(BaselinePlan).action and "keeps_baseline" not in effects:
                promotion = _promotion(evidence, proof_in(evidence, assertions), effects)
        report = build_report(evidence, rules, assertions, result, promotion)
        return report.model_copy(update={"notes": [*report.notes, *notes]}), promotion
    except SpecError:
        raise
    except Exception as trouble:
        result = GateDecision.of_error(as_run_error(trouble))
        return build_report(evidence, rules, assertions_of(judged), result, ended_early=True), None


def _promotion(evidence: Evidence, proof: Proof | None, effects: set[Effect]) -> Promotion:
    before, successor = evidence.get(Past).state, evidence.get(Successor)
    validated = successor.validated.model_copy(update={"proof": proof})
    after = evidence.get(BaselinePlan).next_state(before, validated, range_update(evidence, effects))
    return Promotion(before, after, successor.snapshots)


def _fetch_beside_import(evidence: Evidence) -> Files:
    importing = threading.Timer(_SECONDS_BEFORE_IMPORT, import_module, ["torch"])
    importing.start()
    try:
        return evidence.get(Files)
    finally:
        importing.cancel()

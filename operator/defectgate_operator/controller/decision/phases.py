"""The changes that a status goes through. Phase, reason and conditions always change together, here."""

import hashlib
from datetime import datetime
from typing import Any

from defectgate_api.report import GateResult
from defectgate_api.spec import Trigger
from defectgate_api.status import FINAL_PHASES, Attempt, Condition, Phase, RunStatus, ShardProgress, SmokeTestStatus
from defectgate_api.stored import clip
from defectgate_api.verdict import Verdict
from defectgate_operator.findings import advice_for, sentences
from defectgate_operator.job.faults import explain
from defectgate_operator.kube.manifests import Json, dig
from defectgate_operator.kube.smoke_tests import attempt_of
from defectgate_operator.ledger.totals import outcome_of

_FINAL: dict[GateResult, tuple[Phase, str]] = {"PASS": ("Passed", "GatePassed"), "FAIL": ("Failed", "GateFailed")}


def in_progress(status: SmokeTestStatus) -> tuple[RunStatus, Attempt]:
    if status.run is None or status.run.attempt is None:
        raise ValueError("no run is in progress")
    return status.run, status.run.attempt


def _with_run(status: SmokeTestStatus, **changes: Any) -> SmokeTestStatus:
    run, _ = in_progress(status)
    return status.model_copy(update={"run": run.model_copy(update=changes)})


def with_attempt(status: SmokeTestStatus, **changes: Any) -> SmokeTestStatus:
    _, attempt = in_progress(status)
    return _with_run(status, attempt=attempt.model_copy(update=changes))


def with_shards(status: SmokeTestStatus, shards: ShardProgress | None) -> SmokeTestStatus:
    return _with_run(status, shards=shards)


def with_job(status: SmokeTestStatus, job_uid: str | None) -> SmokeTestStatus:
    _, attempt = in_progress(status)
    return _with_run(with_attempt(status, job_uid=job_uid), last_job_name=attempt.job_name)


def cleared(status: SmokeTestStatus, test: Json) -> SmokeTestStatus:
    """The status of this generation before it has any verdict."""
    run = status.run and status.run.model_copy(update={"attempt": None, "look_only": False, "shards": None})
    return SmokeTestStatus(observed_generation=test["metadata"]["generation"], conditions=status.conditions, run=run)


def begun(
    status: SmokeTestStatus,
    test: Json,
    trigger: Trigger,
    now: datetime,
    *,
    rerun: str | None,
    look_only: bool = False,
    recheck: bool = False,
) -> SmokeTestStatus:
    number = status.run.number + 1 if status.run else 1
    # Chained, so that even after a status that could not be read no run takes the id, and the verdict, of another.
    previous = status.run.id if status.run else dig(test, "status", "run", "id")
    identity = f"{test['metadata']['uid']}/{test['metadata']['generation']}/{previous}"
    run = RunStatus(
        id=hashlib.sha256(identity.encode()).hexdigest()[:20],
        number=number,
        trigger=trigger,
        rerun=rerun,
        look_only=look_only,
        recheck=recheck or None,
        attempt=Attempt(queued_at=now),
    )
    if look_only:
        return status.model_copy(update={"run": run, "next_schedule_time": None})
    return cleared(status, test).model_copy(update={"run": run, "start_time": now})


def attempt_ended(status: SmokeTestStatus, following: Attempt | None = None) -> SmokeTestStatus:
    run, attempt = in_progress(status)
    last_job_name = attempt.job_name if attempt.job_uid else None
    shards = run.shards and run.shards.model_copy(update={"running": 0})
    return _with_run(status, attempt=following, attempts=attempt.number, last_job_name=last_job_name, shards=shards)


def handed_to_judge(status: SmokeTestStatus, now: datetime) -> SmokeTestStatus:
    """The same attempt, once its shards have finished."""
    _, attempt = in_progress(status)
    return _with_run(status, attempt=Attempt(number=attempt.number, queued_at=now))


def requeued(status: SmokeTestStatus, now: datetime) -> SmokeTestStatus:
    _, attempt = in_progress(status)
    following = Attempt(number=attempt.number + 1, queued_at=now)
    return _with_run(attempt_ended(status, following), requeued=True)


def concluded(status: SmokeTestStatus, verdict: Verdict, now: datetime) -> SmokeTestStatus:
    score = 0 if verdict.gate_result == "PASS" else 1
    status = attempt_ended(status).model_copy(
        update={**outcome_of(verdict), "gate_score": score, "completion_time": now}
    )
    if verdict.error:
        return shown(status, "Error", verdict.error.reason, explain(verdict.error), now)
    phase, reason = _FINAL[verdict.gate_result]
    advice = advice_for(verdict.summary, verdict.failed_assertions) if score else None
    not_stored = verdict.store_error and f"The store did not take the report: {verdict.store_error}"
    not_logged = verdict.mlflow_error and f"MLflow did not take the report: {verdict.mlflow_error}"
    return shown(status, phase, reason, sentences(verdict.summary, advice, not_stored, not_logged), now)


def shown(status: SmokeTestStatus, phase: Phase, reason: str, message: str, now: datetime) -> SmokeTestStatus:
    if status.run and status.run.look_only:
        # Looking for a change leaves the last verdict standing.
        return status
    final = phase in FINAL_PHASES
    if status.run and status.run.recheck and status.run.attempt:
        message = f"The policy has changed since this test passed, so it is judged again. {message}"
    message = clip(message.strip(), 1000)
    holds = {
        "Ready": phase == "Passed",
        "Reconciling": not final and attempt_of(status) is not None,
        "Stalled": final and phase != "Passed",
        "Finished": final,
    }
    since = {(each.type, each.status == "True"): each.last_transition_time for each in status.conditions}
    conditions = [
        Condition(
            type=name,
            status="True" if held else "False",
            reason=reason,
            message=message,
            observed_generation=status.observed_generation,
            last_transition_time=since.get((name, held), now),
        )
        for name, held in holds.items()
    ]
    return status.model_copy(update={"phase": phase, "reason": reason, "message": message, "conditions": conditions})

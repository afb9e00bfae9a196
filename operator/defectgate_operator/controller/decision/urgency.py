"""Which decisions can wait while other tests need the operator and the API server."""

from datetime import datetime, timedelta

from defectgate_api.status import SmokeTestStatus
from defectgate_operator.controller.decision.attempts import Decision
from defectgate_operator.kube.smoke_tests import attempt_of

_LONGEST_DELAY = timedelta(seconds=30)


def can_wait_until(saved: SmokeTestStatus, decision: Decision, now: datetime) -> datetime | None:
    """For a decision that only says that a Job is starting or running. A restart would read that from the Job."""
    before, after = attempt_of(saved), attempt_of(decision.status)
    if not (before and before.admitted_at and after) or after.shard_slots or decision.create or decision.delete:
        return None
    is_progress = saved.reason == "Starting" and decision.status.reason in ("Starting", "Running")
    is_same_attempt = (before.job_name, before.slot) == (after.job_name, after.slot)
    due = before.admitted_at + _LONGEST_DELAY
    return min(due, decision.wake_at or due) if is_progress and is_same_attempt and now < due else None

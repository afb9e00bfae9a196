"""Takes a run one step on: from the queue to a Job, and from the Job's end to a verdict or another attempt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from defectgate_api.ledger import LedgerAddition
from defectgate_api.order import BAD_PART, Purpose, ShardOrder
from defectgate_api.report import RunError
from defectgate_api.status import Attempt, Phase, ShardProgress, ShardSlots, SmokeTestStatus
from defectgate_api.verdict import Receipt, Verdict
from defectgate_operator.config import Config, Template
from defectgate_operator.controller.decision import phases
from defectgate_operator.controller.decision.sharding import SLOT_GRACE, step_shards
from defectgate_operator.job.diagnosis import Answered, Underway, diagnose, held_up, queued, unexplained
from defectgate_operator.job.faults import fault
from defectgate_operator.job.manifest import build_job, job_name, pipeline_id, pod_shape
from defectgate_operator.job.shards import indexed
from defectgate_operator.kube.manifests import Json, Key, is_deleting
from defectgate_operator.kube.observed import Observed
from defectgate_operator.ledger.totals import make_entry
from defectgate_operator.notify import notification, routing
from defectgate_operator.policy.cron import next_tick
from defectgate_operator.policy.effective_spec import EffectiveSpec

# No watch reports a quota that frees up, or the Event that says why a pod is late.
_POLL = timedelta(seconds=5)
_MAX_BACKOFF_SECONDS = 300


@dataclass(frozen=True)
class Decision:
    status: SmokeTestStatus
    wake_at: datetime | None = None
    create: Json | None = None
    delete: Sequence[Json] = ()
    record: LedgerAddition | None = None
    resize: tuple[Json, int] | None = None
    """A Job of shards, and its new parallelism."""


@dataclass(frozen=True)
class Inputs:
    observed: Observed
    effective: EffectiveSpec
    config: Config
    now: datetime


def advance(inputs: Inputs, status: SmokeTestStatus) -> Decision:
    observed, spec, now = inputs.observed, inputs.effective.spec, inputs.now
    run, attempt = phases.in_progress(status)
    if is_deleting(observed.test):
        deleted = Verdict.of_error(run.id, fault("TestDeleted", "The test was deleted before it had a verdict"))
        return Decision(phases.attempt_ended(status) if run.look_only else phases.concluded(status, deleted, now))

    job = observed.job_of(attempt)
    if job is None and attempt.job_uid is None:
        permit = inputs.effective.permit
        return _launch(inputs, status, permit) if isinstance(permit, Template) else _end_attempt(inputs, status, permit)

    job_uid = job["metadata"]["uid"] if job else attempt.job_uid
    status = phases.with_job(status, job_uid)
    if run.shards and attempt.shard_slots:
        return _advance_shards(inputs, status, run.shards, job)
    pods = observed.pods_of(job_uid)
    state = diagnose(job, pods, observed.warning, run.id, spec, attempt.queued_at)
    if isinstance(state, Underway):
        return _wait(inputs, status, state, poll=bool(job and unexplained(job, pods)))
    return _end_attempt(inputs, status, state)


def _advance_shards(inputs: Inputs, status: SmokeTestStatus, progress: ShardProgress, job: Json | None) -> Decision:
    observed, now = inputs.observed, inputs.now
    step = step_shards(observed, phases.in_progress(status)[1], progress, inputs.effective.spec, now)
    status = phases.with_attempt(phases.with_shards(status, step.progress), shard_slots=step.slots, slot=None)
    if step.state is None:
        # The judging pod inherits a slot, so that finished parts do not wait behind the queue.
        judging = replace(observed, has_slot=observed.has_slot or step.slots.held > 0, warning=None)
        return advance(replace(inputs, observed=judging), phases.handed_to_judge(status, now))
    if isinstance(step.state, RunError):
        return _end_attempt(inputs, status, step.state)
    if now >= step.state.deadline:
        return _end_attempt(inputs, status, step.state.overdue)
    resize = (job, step.parallelism) if job and step.parallelism is not None else None
    return replace(_showing(status, step.state, now, poll=not step.is_settled), resize=resize)


def _launch(inputs: Inputs, status: SmokeTestStatus, template: Template) -> Decision:
    observed, spec, now = inputs.observed, inputs.effective.spec, inputs.now
    run, attempt = phases.in_progress(status)
    test = Key.of(observed.test)
    if attempt.queued_at > now:
        return Decision(status, attempt.queued_at)
    shards = run.shards or ShardProgress(total=spec.shard_count)
    is_sharded = shards.total > 1 and not run.look_only
    purpose: Purpose = "look" if run.look_only else "embed" if is_sharded and not shards.finished else "judge"
    if attempt.admitted_at is None:
        status = phases.with_attempt(status, pod_shape=pod_shape(spec, look_only=run.look_only))
        if purpose == "embed":
            slots = ShardSlots(held=max(observed.slots, observed.has_slot), wanted=shards.total)
            status = phases.with_attempt(phases.with_shards(status, shards), shard_slots=slots)
        if not observed.has_slot:
            message = (
                f"Waiting for one of the {inputs.config.max_concurrent_runs} run slots, "
                "or behind as many of this namespace's runs that need the same kind of pod."
            )
            return _wait(inputs, status, queued(message, attempt.queued_at, spec), poll=False)
        name = job_name(test.name, run.id, attempt.number, purpose)
        status = phases.with_attempt(status, admitted_at=now, job_name=name)
    waiting = held_up(observed.rejection, attempt.admitted_at or now, spec)
    if observed.rejection:
        if observed.rejection.retryable:
            return _end_attempt(inputs, status, observed.rejection)
        return _wait(inputs, status, waiting, poll=True)
    if attempt.admitted_at is None:
        status = phases.shown(status, "Pending", waiting.reason, waiting.message, now)
    job = build_job(
        test,
        inputs.effective,
        template,
        inputs.config,
        purpose=purpose,
        run_id=run.id,
        attempt=attempt.number,
        may_be_retried=run.retries_used < spec.runner.retries,
        scheduled=run.trigger == "schedule",
        owner_uid=observed.test["metadata"]["uid"],
        shards=ShardOrder(count=shards.total, test=test.name, error=shards.error) if is_sharded else None,
    )
    granted = phases.in_progress(status)[1].shard_slots
    return Decision(status, create=indexed(job, shards.total, granted.held, spec.runner.retries) if granted else job)


def _wait(inputs: Inputs, status: SmokeTestStatus, state: Underway, *, poll: bool) -> Decision:
    status = phases.with_attempt(status, started_at=state.started_at)
    if inputs.now >= state.deadline:
        return _end_attempt(inputs, status, state.overdue)
    waiting = _showing(status, state, inputs.now, poll=poll)
    return _release_slot(inputs, waiting) if state.cannot_start else _regain_slot(inputs, waiting)


def _showing(status: SmokeTestStatus, state: Underway, now: datetime, *, poll: bool) -> Decision:
    phase: Phase = "Running" if state.started_at else "Pending"
    wake_at = min(state.deadline, now + _POLL) if poll else state.deadline
    return Decision(phases.shown(status, phase, state.reason, state.message, now), wake_at)


def _release_slot(inputs: Inputs, waiting: Decision) -> Decision:
    run, attempt = phases.in_progress(waiting.status)
    # A run that was requeued has shown that it can start. It keeps its slot, so it is never stopped a second time.
    if attempt.admitted_at is None or run.requeued:
        return waiting
    if inputs.now < (due := attempt.admitted_at + SLOT_GRACE):
        return replace(waiting, wake_at=min(due, waiting.wake_at or due))
    return replace(waiting, status=phases.with_attempt(waiting.status, slot="Released"))


def _regain_slot(inputs: Inputs, waiting: Decision) -> Decision:
    _, attempt = phases.in_progress(waiting.status)
    if attempt.slot is None or inputs.observed.has_slot:
        return replace(waiting, status=phases.with_attempt(waiting.status, slot=None))
    if attempt.started_at is None:
        return replace(waiting, status=phases.with_attempt(waiting.status, slot="Wanted"))
    return advance(inputs, phases.requeued(waiting.status, inputs.now))


def _end_attempt(inputs: Inputs, status: SmokeTestStatus, end: Answered | RunError) -> Decision:
    spec, now = inputs.effective.spec, inputs.now
    run, attempt = phases.in_progress(status)
    if isinstance(end, RunError):
        end = Answered(Verdict.of_error(run.id, end), attempt.started_at, None)
    # Counted from the runner's own end, so that a time that passed while the operator was down is caught up.
    ended_at = min(now, max(end.finished_at or now, attempt.queued_at))
    scheduled = {"next_schedule_time": next_tick(spec, ended_at)}

    answer = end.answer
    if run.look_only:
        if isinstance(answer, Receipt) and answer.checkpoint_sha256 == status.checkpoint_sha256:
            return Decision(phases.attempt_ended(status).model_copy(update=scheduled | {"last_unchanged_time": now}))
        # A look that failed is no evidence that nothing has changed.
        return advance(inputs, phases.begun(status, inputs.observed.test, "schedule", now, rerun=run.rerun))
    if isinstance(answer, Receipt):
        answer = Verdict.of_error(run.id, fault("VerdictMismatch", "The runner answered with no verdict"))

    if answer.error and answer.error.retryable and run.retries_used < spec.runner.retries:
        backoff = min(inputs.config.retry_backoff_seconds * 2**run.retries_used, _MAX_BACKOFF_SECONDS)
        following = Attempt(number=attempt.number + 1, queued_at=now + timedelta(seconds=backoff))
        message = f"{answer.error.detail} Attempt {run.retries_used + 2} of {spec.runner.retries + 1} follows."
        # Otherwise the parts are still good, and only the judging pod runs again.
        if attempt.shard_slots or answer.error.reason == BAD_PART or (run.shards and run.shards.error):
            status = phases.with_shards(status, None)
        status = phases.shown(phases.attempt_ended(status, following), "Pending", answer.error.reason, message, now)
        return Decision(status, following.queued_at)

    status = phases.concluded(status, answer, now).model_copy(update=scheduled)
    test = Key.of(inputs.observed.test)
    started_at = (run.shards and run.shards.started_at) or end.started_at
    entry = make_entry(test.name, spec, status, answer, started_at, ended_at)
    entry = entry.model_copy(update={"owner_policy_sha256": inputs.effective.in_force.sha256})
    origin = f"{inputs.config.cluster_name}/{test.namespace}"
    told = notification.of_test(answer, spec, origin, pipeline_id(test, spec), run.trigger, ended_at)
    notices = routing.addressed(told, spec.notify, inputs.config.receivers, test.namespace, now)
    return Decision(status, record=LedgerAddition(ledger=inputs.effective.ledger, entry=entry, notices=notices))

"""Observes one test, asks for a decision and carries it out.

A turn works from the mirror, and reads from the API server whatever a stale copy could get wrong. The status is saved
before the Job that it names is created or deleted. So the process holds nothing that a restart could lose, and a
stalled watch only delays a turn.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from defectgate_api.stored import clip
from defectgate_operator.attempts import Decision
from defectgate_operator.config import Config
from defectgate_operator.decision import decide
from defectgate_operator.diagnosis import unexplained
from defectgate_operator.events import Announcer, StartWarnings
from defectgate_operator.faults import fault
from defectgate_operator.kube import JOBS, TESTS, ApiError, Kube
from defectgate_operator.ledgers import Ledgers
from defectgate_operator.manifests import Json, Key, is_owned_by
from defectgate_operator.mirror import Mirror
from defectgate_operator.observed import Observed
from defectgate_operator.phases import attempt_of, read_status
from defectgate_operator.scheduler import Scheduler
from defectgate_operator.staleness import needs_fresh_look
from defectgate_operator.timetable import Timetable


def current_time() -> datetime:
    """In whole seconds, like the times in Kubernetes' own objects."""
    return datetime.now(UTC).replace(microsecond=0)


class _Unconfirmed(Exception):
    """The mirror is not evidence enough for this decision."""


class Reconciler:
    def __init__(self, kube: Kube, config: Config, scheduler: Scheduler, ledgers: Ledgers, mirror: Mirror) -> None:
        self._kube = kube
        self._config = config
        self._scheduler = scheduler
        self._ledgers = ledgers
        self._mirror = mirror
        self._announcer = Announcer(kube)
        self._warnings = StartWarnings(kube)
        self.timetable = Timetable()

    async def reconcile(self, key: Key) -> datetime | None:
        """Returns when the test next needs attention, if nothing changes before."""
        # Taken first, so that a deadline is never judged on what was seen before it passed.
        now = current_time()
        try:
            if recalled := self._mirror.recall(key):
                with suppress(_Unconfirmed):
                    return await self._turn(recalled, now, fresh=False)
            if observed := await self._mirror.read(key):
                return await self._turn(observed, now, fresh=True)
        except Exception:
            # A write may have taken effect although no answer came.
            self._mirror.doubt(key)
            raise
        self._announcer.forget(key)
        self.timetable.note(key, None)
        self._scheduler.settle(key, None, now)
        return None

    async def _turn(self, observed: Observed, now: datetime, *, fresh: bool) -> datetime | None:
        def decided(seen: Observed) -> Decision:
            decision = decide(seen, self._config, now)
            if not fresh and needs_fresh_look(seen, decision):
                raise _Unconfirmed
            return decision

        observed = replace(observed, warning=await self._warnings.about(_late(observed), now, fresh=fresh))
        decision = decided(observed)
        if self._wants_slot(Key.of(observed.test), observed, decision, now):
            decision = decided(replace(observed, has_slot=True))
        observed = await self._save(observed, decision, now)
        for job in decision.delete:
            await self._kube.delete(JOBS, job)
            self._mirror.deleted(JOBS, job)
        if decision.create:
            observed = await self._create(observed, decision.create)
            decision = decided(observed)
            observed = await self._save(observed, decision, now)
        await self._announcer.announce(observed.test, decision.status, now)
        return now if decision.create else decision.wake_at

    def _wants_slot(self, key: Key, observed: Observed, decision: Decision, now: datetime) -> bool:
        # A queue deadline that passed while the operator was down does not count if a slot is free now.
        waiting = read_status(observed.test) if decision.status.reason == "QueueTimeout" else decision.status
        return self._scheduler.claim_slot(key, waiting, now)

    async def _save(self, observed: Observed, decision: Decision, now: datetime) -> Observed:
        test, key = observed.test, Key.of(observed.test)
        # The ledger first: a hook resource may be deleted the moment that it shows a verdict.
        if decision.record:
            try:
                await self._ledgers.record(key.namespace, *decision.record, decision.notices, now)
            except ApiError as error:
                if not error.is_refusal:
                    raise
                message = f"The verdict is missing from the ledger, the metrics and the notices: {error}"
                await self._announcer.post(test, decision.status, "LedgerRefused", message, now)
        if decision.status != read_status(test):
            test = await self._kube.put_status(TESTS, test, decision.status.to_json())
            self._mirror.wrote(TESTS, test)
        self._scheduler.settle(key, decision.status, now)
        self.timetable.note(key, decision.status)
        if refused := [f"{each.receiver}: {each.problem}" for each in decision.notices if each.problem]:
            message = clip(f"No notice goes to {'; nor to '.join(refused)}", 1000)
            await self._announcer.post(test, decision.status, "NoticeRefused", message, now)
        return replace(observed, test=test)

    async def _create(self, observed: Observed, job: Json) -> Observed:
        try:
            made: Json | None = await self._kube.create(JOBS, job)
        except ApiError as error:
            if error.is_refusal:
                return replace(observed, rejection=fault("JobRejected", f"The runner's Job was rejected: {error}"))
            made = await self._kube.get(JOBS, Key.of(job)) if error.is_conflict else None
            if made is None:
                raise
        if made and is_owned_by(made, observed.test["metadata"]["uid"]):
            self._mirror.wrote(JOBS, made)
            return replace(observed, jobs=[*observed.jobs, made])
        taken = fault("JobNameTaken", f"A Job named {job['metadata']['name']} exists and is not this test's")
        return replace(observed, rejection=taken)


def _late(observed: Observed) -> Json | None:
    attempt = attempt_of(read_status(observed.test))
    job = attempt and observed.job_of(attempt)
    return unexplained(job, observed.pods_of(job["metadata"]["uid"])) if job else None

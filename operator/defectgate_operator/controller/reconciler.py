"""Observes one test, asks for a decision and carries it out.

It works from the cache, and reads from the API server whatever a stale copy could get wrong. The status is saved
before the Job that it names is created or deleted. So a restart takes each run up where it was, and a
stalled watch only delays it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from defectgate_api.status import SmokeTestStatus
from defectgate_operator.clock import current_time
from defectgate_operator.config import Config
from defectgate_operator.controller.burst import Burst
from defectgate_operator.controller.decision.attempts import Decision
from defectgate_operator.controller.decision.decide import decide, effective_spec_of
from defectgate_operator.controller.decision.staleness import needs_fresh_look, needs_fresh_policies
from defectgate_operator.controller.decision.urgency import can_wait_until
from defectgate_operator.controller.events import EventRecorder
from defectgate_operator.controller.records import RecordKeeper
from defectgate_operator.controller.run_slots import RunSlots
from defectgate_operator.controller.schedule import Schedule
from defectgate_operator.job.diagnosis import unexplained
from defectgate_operator.job.faults import fault
from defectgate_operator.job.start_warnings import StartWarnings
from defectgate_operator.kube.cache import ClusterCache
from defectgate_operator.kube.client import JOBS, TESTS, ApiError, Kube
from defectgate_operator.kube.manifests import Json, Key, is_owned_by
from defectgate_operator.kube.observed import Observed
from defectgate_operator.kube.smoke_tests import attempt_of, read_status
from defectgate_operator.ledger.ledgers import Ledgers


class _Unconfirmed(Exception):
    """The cache is not evidence enough for this decision."""


class Reconciler:
    def __init__(
        self,
        kube: Kube,
        config: Config,
        slots: RunSlots,
        ledgers: Ledgers,
        cache: ClusterCache,
        burst: Burst,
        wake: Callable[[Key], None],
    ) -> None:
        self._kube = kube
        self._config = config
        self._slots = slots
        self._cache = cache
        self._burst = burst
        self._records = RecordKeeper(ledgers, wake)
        self._events = EventRecorder(kube)
        self._warnings = StartWarnings(kube)
        self._known: set[Key] = set()
        self.schedule = Schedule()

    async def reconcile(self, key: Key) -> datetime | None:
        """Returns when the test next needs attention, if nothing changes before."""
        if self._burst.holds(key):
            return None
        # Taken first, so that a deadline is never judged on what was seen before it passed.
        now = current_time()
        try:
            if cached := self._cache.get(key):
                with suppress(_Unconfirmed):
                    return await self._step(cached, now, fresh=False)
            if observed := await self._cache.read(key):
                return await self._step(observed, now, fresh=True)
        except Exception as error:
            # A write may have taken effect although no answer came.
            self._cache.invalidate(key)
            if not (isinstance(error, ApiError) and error.is_conflict):
                self._slots.leave_line(key)
            raise
        self._forget(key, now)
        return None

    def restore(self, key: Key, status: SmokeTestStatus, now: datetime) -> None:
        """On first sight of a test, take up what an earlier process left in its status."""
        if key not in self._known:
            self._known.add(key)
            self._records.restore(key, status)
            self._settle(key, status, now)

    def forget_namespace(self, namespace: str, now: datetime) -> None:
        for key in [key for key in self._known if key.namespace == namespace]:
            self._forget(key, now)

    def _forget(self, key: Key, now: datetime) -> None:
        self._known.discard(key)
        self._events.forget(key)
        self._settle(key, None, now)

    def _settle(self, key: Key, status: SmokeTestStatus | None, now: datetime) -> None:
        self._slots.settle(key, status, now)
        self._records.note(key, status)
        self._burst.note(key, status)
        self.schedule.note(key, status)

    async def _step(self, observed: Observed, now: datetime, *, fresh: bool) -> datetime | None:
        def decided(seen: Observed) -> Decision:
            decision = decide(seen, self._config, now, effective)
            if not fresh and needs_fresh_look(seen, decision):
                raise _Unconfirmed
            return decision

        key, status = Key.of(observed.test), read_status(observed.test)
        self.restore(key, status, now)
        late = _late(observed, status)
        warning = await self._warnings.about(late, now, fresh=fresh)
        observed = replace(observed, warning=warning, policies=self._cache.policies(key.namespace))
        effective = effective_spec_of(observed, self._config, now)
        decision = decided(observed)
        if needs_fresh_policies(observed, decision):
            await self._cache.read_policies(key.namespace)
            if (policies := self._cache.policies(key.namespace)) != observed.policies:
                observed = replace(observed, policies=policies)
                effective = effective_spec_of(observed, self._config, now)
                decision = decided(observed)
        # A queue deadline that passed while the operator was down does not count if a slot is free now.
        claimant = status if decision.status.reason == "QueueTimeout" else decision.status
        if slots := self._slots.claim(key, claimant, now):
            decision = decided(replace(observed, has_slot=True, slots=slots))
        spent = decision.delete
        if decision.create:
            observed, status = await self._save(observed, decision, now), decision.status
            observed = await self._create(observed, decision.create, decided)
            decision = decided(observed)
        if self._burst.is_on() and not spent and (later := can_wait_until(status, decision, now)):
            return later
        observed = await self._save(observed, decision, now)
        await self._events.announce(observed.test, decision.status, now)
        # Last, so that a Job that cannot be deleted holds up no run.
        for job in spent:
            await self._kube.delete(JOBS, job)
            self._cache.deleted(JOBS, job)
        if decision.resize:
            self._cache.wrote(JOBS, await self._kube.resize(*decision.resize))
        return now if decision.create else decision.wake_at

    async def _save(self, observed: Observed, decision: Decision, now: datetime) -> Observed:
        test, key = observed.test, Key.of(observed.test)
        try:
            # The ledger first: a hook resource may be deleted the moment that it shows a verdict.
            status = await self._records.record(key, decision.status, decision.record)
            if status != read_status(test):
                test = await self._kube.put_status(TESTS, test, status.to_json())
                self._cache.wrote(TESTS, test)
        except ApiError as error:
            # After a conflict the next try comes at once, and the test keeps its slot.
            if not error.is_conflict and not await self._needs_its_slot(key, decision.status):
                self._slots.release(key, now)
            raise
        self._settle(key, status, now)
        if decision.record:
            await self._events.report_record(test, status, decision.record, now)
        return replace(observed, test=test)

    async def _needs_its_slot(self, key: Key, unsaved: SmokeTestStatus) -> bool:
        """A test whose status cannot be saved can start no Job, so it keeps a slot only for one that may exist."""
        wanted = attempt_of(unsaved)
        if not (wanted and wanted.admitted_at):
            return False
        saved = attempt_of(read_status(await self._kube.get(TESTS, key) or {}))
        return saved is not None and saved.job_name == wanted.job_name

    async def _create(self, observed: Observed, job: Json, decided: Callable[[Observed], Decision]) -> Observed:
        try:
            made: Json | None = await self._kube.create(JOBS, job)
        except ApiError as error:
            rejected = replace(observed, rejection=fault("JobRejected", f"The runner's Job was rejected: {error}"))
            # A request that gets no answer is repeated, but not past the attempt's deadline.
            if error.is_refusal or (not error.is_conflict and decided(rejected).record):
                return rejected
            made = await self._kube.get(JOBS, Key.of(job)) if error.is_conflict else None
            if made is None:
                raise
        if made and is_owned_by(made, observed.test["metadata"]["uid"]):
            self._cache.wrote(JOBS, made)
            return replace(observed, jobs=[*observed.jobs, made])
        taken = fault("JobNameTaken", f"A Job named {job['metadata']['name']} exists and is not this test's")
        return replace(observed, rejection=taken)


def _late(observed: Observed, status: SmokeTestStatus) -> Json | None:
    attempt = attempt_of(status)
    job = attempt and observed.job_of(attempt)
    return unexplained(job, observed.pods_of(job["metadata"]["uid"])) if job else None

"""Lists everything at start and at intervals, which bounds the delay from a watch that has stalled."""

import asyncio
import logging
import time
from datetime import datetime
from itertools import product

from defectgate_operator.clock import current_time
from defectgate_operator.config import Config
from defectgate_operator.controller.burst import Burst
from defectgate_operator.controller.reconciler import Reconciler
from defectgate_operator.kube.cache import ClusterCache
from defectgate_operator.kube.client import JOBS, LEDGERS, PODS, POLICIES, TESTS, ApiError, Kind, Kube
from defectgate_operator.kube.manifests import Key
from defectgate_operator.kube.smoke_tests import attempt_of, read_status
from defectgate_operator.kube.work_queue import WorkQueue
from defectgate_operator.ledger.ledgers import Ledgers

_MISSED_ROUNDS = 4
# Several requests in a row may each run into their timeout.
_LONGEST_RECONCILE_SECONDS = 300

logger = logging.getLogger(__name__)


async def wait_until_listable(kube: Kube, config: Config) -> None:
    """A pod that could not do the work, as when a definition is missing, must not replace one that does."""
    while True:
        try:
            for namespace, kind in product(config.namespaces or (None,), (TESTS, POLICIES, LEDGERS, JOBS, PODS)):
                await _try_list(kube, kind, namespace)
            return
        except ApiError as error:
            logger.warning("The operator cannot start, because it cannot list its resources: %s", error)
            await asyncio.sleep(max(2, error.retry_after))


async def _try_list(kube: Kube, kind: Kind, namespace: str | None) -> None:
    try:
        await anext(kube.each(kind, namespace), None)
    except ApiError as error:
        # One of the settings' namespaces may have been deleted, and the others are served all the same.
        if not (namespace and error.code == 403):
            raise


class Resync:
    def __init__(
        self, cache: ClusterCache, config: Config, queue: WorkQueue, reconciler: Reconciler, ledgers: Ledgers
    ) -> None:
        self._cache = cache
        self._config = config
        self._queue = queue
        self._reconciler = reconciler
        self._ledgers = ledgers
        self._last_success = time.monotonic()
        self.synced = asyncio.Event()
        """Set once the run slots and the metrics reflect the cluster."""
        self.reachable: dict[str, bool] = {}
        """Whether the last list of each of the settings' namespaces succeeded."""

    async def run(self, burst: Burst) -> None:
        while True:
            pause = self._config.resync_seconds
            try:
                await self.list_everything()
            except ApiError as error:
                logger.warning("The tests, policies and ledgers could not be listed: %s", error)
                pause = min(pause, max(2, int(error.retry_after)))
            await asyncio.sleep(pause)
            # In a burst a list costs the most and tells the least. A watch that has stalled soon ends the burst.
            put_off_until = time.monotonic() + pause
            while burst.is_on() and time.monotonic() < put_off_until:
                await asyncio.sleep(1)

    async def list_everything(self) -> None:
        for namespace in self._config.namespaces or (None,):
            await (self._resync(None) if namespace is None else self._resync_if_allowed(namespace))
        self._last_success = time.monotonic()
        self.synced.set()

    def trouble(self) -> str | None:
        """Why reconciling has stopped, if it has."""
        silence = time.monotonic() - self._last_success
        if silence > _MISSED_ROUNDS * self._config.resync_seconds:
            return f"the tests have not been listed for {silence:.0f} s"
        if self._queue.longest_task_seconds() > _LONGEST_RECONCILE_SECONDS:
            return "a worker is stuck"
        return None

    async def _resync_if_allowed(self, namespace: str) -> None:
        """A restart would not help a namespace that refuses, and would interrupt the others."""
        try:
            await self._resync(namespace)
            self.reachable[namespace] = True
        except ApiError as error:
            if not error.is_refusal:
                raise
            logger.warning("The namespace %s cannot be listed: %s", namespace, error)
            self.reachable[namespace] = False

    async def _resync(self, namespace: str | None) -> None:
        now = current_time()
        try:
            ledgers_in_use = await self._list_runs(namespace, now)
        except ApiError as error:
            # Deleting a namespace deletes the operator's Role in it, and no watch need report its tests as gone.
            if namespace and error.code == 403:
                self._reconciler.forget_namespace(namespace, now)
                self._cache.forget(namespace)
                self._ledgers.forget(namespace)
            raise
        await self._ledgers.resync(namespace, ledgers_in_use, self._config.ledger_retention_seconds, now)

    async def _list_runs(self, namespace: str | None, now: datetime) -> set[Key]:
        """Returns the ledgers that the tests use."""
        starting = not (self.reachable.get(namespace) if namespace else self.synced.is_set())
        await self._cache.read_policies(namespace)
        ledgers_in_use, with_jobs_at_work = set(), set()
        async for test in self._cache.relist(TESTS, namespace):
            key, status = Key.of(test), read_status(test)
            ledgers_in_use.add(Key(key.namespace, status.ledger or ""))
            self._reconciler.restore(key, status, now)
            if (attempt := attempt_of(status)) and attempt.admitted_at:
                with_jobs_at_work.add(key.namespace)
        for scope, kind in product([namespace] if starting else with_jobs_at_work, (PODS, JOBS)):
            async for _ in self._cache.relist(kind, scope):
                pass
        return ledgers_in_use

"""Tells a burst of tests from ordinary load, and in a burst gives them their turns in batches.

A test whose Job or pod has changed then waits a few seconds for others of its ledger. Several changes take one turn,
and verdicts share the writes of their ledger and their namespace, which cost the API server the most. Nothing is
decided for a test while it waits here, so a crash loses nothing.
"""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from defectgate_api.status import SmokeTestStatus
from defectgate_operator.kube.manifests import Key
from defectgate_operator.kube.smoke_tests import attempt_of

_TICK_SECONDS = 0.1
_LULL_SECONDS = 0.4
_GATHERING_SECONDS = 4
_LONGEST_WAIT_SECONDS = 15
_CROWD = 32
# A burst comes in waves, with moments in which nothing waits.
_AFTERMATH_SECONDS = 5


class _Batch(NamedTuple):
    opened: float
    tests: list[Key]


class Burst:
    def __init__(self, wake: Callable[[Key], None], spare_workers: Callable[[], int]) -> None:
        """`spare_workers` is negative while tests are waiting for a worker."""
        self._wake = wake
        self._spare_workers = spare_workers
        self._last_crowded = -math.inf
        self._ledgers_of_running: dict[Key, Key] = {}
        self._waiting: set[Key] = set()
        self._batches: dict[Key, _Batch] = {}
        """By ledger, the oldest first."""
        self._last_arrival = -math.inf
        self._arrival = asyncio.Event()

    def is_on(self) -> bool:
        if self._spare_workers() < 0 or len(self._waiting) > _CROWD:
            self._last_crowded = time.monotonic()
        return time.monotonic() - self._last_crowded < _AFTERMATH_SECONDS

    def note(self, test: Key, status: SmokeTestStatus | None) -> None:
        if status and status.ledger and attempt_of(status):
            self._ledgers_of_running[test] = Key(test.namespace, status.ledger)
        else:
            self._ledgers_of_running.pop(test, None)

    def run_changed(self, test: Key) -> None:
        if self.holds(test):
            return
        if self.is_on() and (ledger := self._ledgers_of_running.get(test)):
            self._last_arrival = time.monotonic()
            self._batches.setdefault(ledger, _Batch(self._last_arrival, [])).tests.append(test)
            self._waiting.add(test)
            self._arrival.set()
        else:
            self._wake(test)

    def holds(self, test: Key) -> bool:
        return test in self._waiting

    def release(self, now: float) -> None:
        """Wakes the batches that are due, each once there are workers for its tests to start together."""
        is_lull = now - self._last_arrival > _LULL_SECONDS
        for ledger, batch in list(self._batches.items()):
            age = now - batch.opened
            has_workers = self._spare_workers() >= min(len(batch.tests), _CROWD // 2)
            if age < _LONGEST_WAIT_SECONDS and not (has_workers and (is_lull or age > _GATHERING_SECONDS)):
                return
            for test in self._batches.pop(ledger).tests:
                self._waiting.remove(test)
                self._wake(test)

    async def keep_releasing(self) -> None:
        while True:
            if not self._waiting:
                self._arrival.clear()
                await self._arrival.wait()
            await asyncio.sleep(_TICK_SECONDS)
            self.release(time.monotonic())

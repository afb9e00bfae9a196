"""Tells a burst of tests from ordinary load, and in a burst gives them their turns in batches.

A test whose Job or pod has changed then waits a few seconds for others of its ledger. Several changes take one turn,
and verdicts share the writes of their ledger and their namespace, which cost the API server the most. Nothing is
decided for a test while it waits here, so a crash loses nothing.
"""

import asyncio
import math
import time
from collections.abc import Callable

from defectgate_api.status import SmokeTestStatus
from defectgate_operator.kube.manifests import Key
from defectgate_operator.kube.smoke_tests import attempt_of

_TICK_SECONDS = 0.3
_SHARE_PER_TICK = 1 / 8
_CROWD = 32
# A burst comes in waves, with moments in which nothing waits.
_AFTERMATH_SECONDS = 5


class Burst:
    def __init__(self, wake: Callable[[Key], None], is_behind: Callable[[], bool]) -> None:
        """`is_behind` says whether tests are waiting for a worker."""
        self._wake = wake
        self._is_behind = is_behind
        self._last_crowded = -math.inf
        self._ledgers_of_running: dict[Key, Key] = {}
        self._waiting: set[Key] = set()
        self._batches: dict[Key, list[Key]] = {}
        """By ledger, the oldest first."""
        self._arrival = asyncio.Event()

    def is_on(self) -> bool:
        if self._is_behind() or len(self._waiting) > _CROWD:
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
            self._batches.setdefault(ledger, []).append(test)
            self._waiting.add(test)
            self._arrival.set()
        else:
            self._wake(test)

    def holds(self, test: Key) -> bool:
        return test in self._waiting

    def release(self, share: float) -> None:
        """Wakes whole batches, until at least that share of the waiting tests has gone."""
        staying = len(self._waiting) * (1 - share)
        while len(self._waiting) > staying:
            for test in self._batches.pop(next(iter(self._batches))):
                self._waiting.remove(test)
                self._wake(test)

    async def keep_releasing(self) -> None:
        """A part at each tick while tests keep coming, and all of them once none does."""
        while True:
            if not self._waiting:
                await self._arrival.wait()
            self._arrival.clear()
            await asyncio.sleep(_TICK_SECONDS)
            self.release(_SHARE_PER_TICK if self._arrival.is_set() else 1)

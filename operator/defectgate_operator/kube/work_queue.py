"""Decides when each object is worked on: when it is woken, at a time that it asked for, or after a failure.

Kopf's timers would do for wake-ups, but they put a finalizer on each resource, and deleting one would then hang
while the operator is down.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from defectgate_operator.kube.client import ApiError
from defectgate_operator.kube.manifests import Key

_MAX_BACKOFF_SECONDS = 15.0
_FAILURES_THAT_COUNT = 3

logger = logging.getLogger(__name__)


class WorkQueue:
    def __init__(self, noun: str) -> None:
        """`noun` is what the log calls an object."""
        self._noun = noun
        self._queue: asyncio.Queue[Key] = asyncio.Queue()
        self._due: set[Key] = set()
        self._busy_since: dict[Key, float] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._idle_workers = 0

    def wake(self, key: Key) -> None:
        """Wake-ups merge, and no two workers hold the same object."""
        if key not in self._due and key not in self._busy_since:
            self._queue.put_nowait(key)
        self._due.add(key)

    async def work(self, reconcile: Callable[[Key], Awaitable[datetime | None]]) -> None:
        while True:
            self._idle_workers += 1
            key = await self._queue.get()
            self._idle_workers -= 1
            self._due.discard(key)
            self._busy_since[key] = time.monotonic()
            try:
                wake_at = await reconcile(key)
                self._failures.pop(key, None)
                delay = (wake_at - datetime.now(UTC)).total_seconds() if wake_at else None
            except Exception as error:
                delay = self._backoff(key, error)
            del self._busy_since[key]
            if timer := self._timers.pop(key, None):
                timer.cancel()
            if key in self._due:
                self._queue.put_nowait(key)
            elif delay is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(max(delay, 0.01), self.wake, key)

    def spare_workers(self) -> int:
        """Negative while objects wait for a worker."""
        has_started = self._idle_workers or self._busy_since
        return self._idle_workers - self._queue.qsize() if has_started else 0

    def longest_task_seconds(self) -> float:
        return time.monotonic() - min(self._busy_since.values(), default=time.monotonic())

    def failing(self) -> list[Key]:
        """The objects whose work has failed several times in a row."""
        return [key for key, failures in self._failures.items() if failures >= _FAILURES_THAT_COUNT]

    def _backoff(self, key: Key, error: Exception) -> float:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        delay = min(0.1 * 2.0 ** min(failures, 10), _MAX_BACKOFF_SECONDS)
        if not isinstance(error, ApiError):
            logger.exception("Reconciling failed.", extra={self._noun: str(key)})
            return delay
        if not error.is_conflict:
            logger.warning("Reconciling will be tried again: %s", error, extra={self._noun: str(key)})
        return max(delay, error.retry_after)

"""Lets many callers share one request."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

Scope = TypeVar("Scope")

_LONGEST_REST_SECONDS = 0.5


class _Success(NamedTuple):
    began_at_tick: int = -1
    rest_until: float = 0


class SharedCall(Generic[Scope]):
    """Callers that wait together for one scope share one call, which began after each of them asked."""

    def __init__(self, call: Callable[[Scope], Awaitable[None]], rest: float = 0) -> None:
        """The next call waits `rest` times as long as the last one took, so that a costly one is shared by more."""
        self._call = call
        self._rest = rest
        self._ticks = itertools.count()
        self._last: defaultdict[Scope, _Success] = defaultdict(_Success)
        # Not locks, which would let the callers go one by one: those that go together can share their next request too.
        self._under_way: dict[Scope, asyncio.Event] = {}

    async def __call__(self, scope: Scope) -> None:
        asked = next(self._ticks)
        while self._last[scope].began_at_tick < asked:
            if scope in self._under_way:
                await self._under_way[scope].wait()
                continue
            self._under_way[scope] = asyncio.Event()
            try:
                await self._call_after_rest(scope)
            finally:
                self._under_way.pop(scope).set()

    async def _call_after_rest(self, scope: Scope) -> None:
        # With no rest left, this still lets in the other callers that are ready to run.
        await asyncio.sleep(self._last[scope].rest_until - time.monotonic())
        tick, began = next(self._ticks), time.monotonic()
        await self._call(scope)
        ended = time.monotonic()
        self._last[scope] = _Success(tick, ended + min(self._rest * (ended - began), _LONGEST_REST_SECONDS))

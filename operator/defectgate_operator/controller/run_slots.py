"""Limits how many runs are at work at once, and decides which goes next.

A free slot goes to the namespace that holds the fewest, and among equals to the one that was served longest ago.
An attempt whose pod cannot start holds no slot. So that such Jobs do not pile up and run out their start timeouts,
a namespace never has more Jobs for one shape of pod than there are slots.

Each shard at work holds a slot. A run starts its shards with one, and takes more as they come free, after the other
runs of its namespace. It never waits for several at once, so no two runs can wait for each other.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from defectgate_api.status import SmokeTestStatus
from defectgate_operator.kube.manifests import Key


class _Place(NamedTuple):
    """The order within a namespace."""

    holds_some: bool
    is_first_wait: bool
    is_background: bool
    queued_at: datetime
    key: Key


class _Standing(NamedTuple):
    shape: tuple[str, str | None]
    """The namespace, and the shape of the pod."""
    has_job: bool
    held: int
    wanted: int
    place: _Place | None


class RunSlots:
    def __init__(self, slots: int, wake: Callable[[Key], None]) -> None:
        """`wake` is told of each test that a slot has come free for."""
        self._slots = slots
        self._wake = wake
        self._standings: dict[Key, _Standing] = {}
        self._waiting: dict[Key, _Place] = {}
        self._held = Counter[str]()
        self._jobs = Counter[tuple[str, str | None]]()
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    def claim(self, key: Key, status: SmokeTestStatus, now: datetime) -> int:
        """If the attempt that this status shows waiting gets further slots now, how many it then holds; or else 0."""
        standing = _standing(key, status, now)
        if standing is None or standing.place is None:
            return 0
        held = min(self._held_by(key), standing.wanted)
        if held <= standing.held:
            self._set(key, standing)
            turns = (each for each in self._next_in_line() if each == key)
            held = standing.held + len(list(itertools.islice(turns, standing.wanted - standing.held)))
            if held == standing.held:
                return 0
        place = standing.place._replace(holds_some=True) if held < standing.wanted else None
        self._set(key, standing._replace(has_job=True, held=held, place=place))
        return held

    def settle(self, key: Key, status: SmokeTestStatus | None, now: datetime) -> None:
        """Bring the slots in line with a saved status, which is all that a restart has to go on."""
        self._change(key, _standing(key, status, now) if status else None)

    def release(self, key: Key, now: datetime) -> None:
        self.settle(key, None, now)

    def leave_line(self, key: Key) -> None:
        """For a test that cannot take a slot just now, which would otherwise be kept free for it."""
        if key in self._waiting:
            self._change(key, self._standings[key]._replace(place=None))

    def load(self) -> dict[str, int]:
        queued = sum(not self._standings[key].has_job for key in self._waiting)
        blocked = sum(each.has_job and not each.held for each in self._standings.values())
        return {"admitted": self._held.total(), "blocked": blocked, "queued": queued}

    def _held_by(self, key: Key) -> int:
        return self._standings[key].held if key in self._standings else 0

    def _change(self, key: Key, standing: _Standing | None) -> None:
        was_known = key in self._standings
        self._set(key, standing)
        if was_known:
            for waiter in dict.fromkeys(self._next_in_line()):
                self._wake(waiter)

    def _set(self, key: Key, standing: _Standing | None) -> None:
        if standing and standing.held > self._held_by(key):
            self._last_turn[key.namespace] = next(self._turns)
        self._waiting.pop(key, None)
        if earlier := self._standings.pop(key, None):
            self._held -= Counter({key.namespace: earlier.held})
            self._jobs -= Counter({earlier.shape: earlier.has_job})
        if standing:
            self._standings[key] = standing
            self._held[key.namespace] += standing.held
            self._jobs[standing.shape] += standing.has_job
            if standing.place:
                self._waiting[key] = standing.place

    def _next_in_line(self) -> Iterator[Key]:
        """Those who get the free slots, in order. A run with shards may come up several times."""
        free = self._slots - self._held.total()
        if free <= 0:
            return
        jobs, lines = self._jobs.copy(), defaultdict[str, list[_Place]](list)
        for key, place in self._waiting.items():
            lines[key.namespace].append(place)
        for line in lines.values():
            heapq.heapify(line)
        namespaces = sorted((self._held[name], self._last_turn.get(name, 0), lines[name][0], name) for name in lines)
        given = Counter[Key]()
        while free and namespaces:
            held, last_turn, place, name = heapq.heappop(namespaces)
            standing = self._standings[heapq.heappop(lines[name]).key]
            has_job = standing.has_job or place.key in given
            if has_job or jobs[standing.shape] < self._slots:
                jobs[standing.shape] += not has_job
                given[place.key] += 1
                if standing.held + given[place.key] < standing.wanted:
                    heapq.heappush(lines[name], place._replace(holds_some=True))
                free, held, last_turn = free - 1, held + 1, next(self._turns)
                yield place.key
            if lines[name]:
                heapq.heappush(namespaces, (held, last_turn, lines[name][0], name))


def _standing(key: Key, status: SmokeTestStatus, now: datetime) -> _Standing | None:
    run = status.run
    if run is None or (attempt := run.attempt) is None:
        return None
    has_job = attempt.admitted_at is not None
    held, wanted = (attempt.shard_slots.held, attempt.shard_slots.wanted) if attempt.shard_slots else (1, 1)
    held = held if has_job and attempt.slot is None else 0
    place = None
    if held < wanted and attempt.slot != "Released" and (has_job or attempt.queued_at <= now):
        is_background = run.trigger != "release" or bool(run.recheck)
        place = _Place(held > 0, not (has_job or run.requeued), is_background, attempt.queued_at, key)
    return _Standing((key.namespace, attempt.pod_shape), has_job, held, wanted, place)

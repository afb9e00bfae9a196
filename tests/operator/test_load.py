"""What an operator that is behind leaves for later, and the requests that tests share."""

import asyncio
import math
from types import SimpleNamespace

import pytest

from defectgate_operator.controller import burst
from defectgate_operator.kube.client import EVENTS, JOBS, LEDGERS, PODS, POLICIES, TESTS, ApiError
from defectgate_operator.kube.shared_call import SharedCall
from defectgate_operator.kube.smoke_tests import read_status
from defectgate_operator.kube.work_queue import WorkQueue
from tests.operator.world import KEY, World


def running_while_behind():
    world = World()
    world.operator.is_behind = True
    world.catch_up()
    world.runners(end=False)
    world.catch_up()
    return world


def test_an_operator_that_is_behind_writes_only_the_admission_and_the_verdict():
    world = running_while_behind()
    world.judge()
    world.assert_judged_once()
    assert (world.api.calls["put", TESTS], [each["reason"] for each in world.api.of(EVENTS)]) == (2, ["GatePassed"])
    assert world.test["status"]["run"]["lastJobName"] == world.jobs_made[0]


def test_progress_shows_within_half_a_minute_all_the_same():
    world = running_while_behind()
    assert world.test["status"]["phase"] == "Pending"
    world.turn(30)
    assert world.test["status"]["phase"] == "Running"


def test_the_queue_is_behind_only_when_no_worker_is_free():
    async def run():
        queue, seen = WorkQueue("test"), []
        worker = asyncio.create_task(queue.work(lambda key: asyncio.sleep(0)))
        await asyncio.sleep(0)
        for name in "ab":
            queue.wake(KEY._replace(name=name))
            seen.append(queue.spare_workers() < 0)
        worker.cancel()
        return seen

    assert asyncio.run(run()) == [False, True]


def test_the_queue_is_not_behind_before_its_workers_start():
    queue = WorkQueue("test")
    queue.wake(KEY)
    assert queue.spare_workers() == 0


def test_tests_share_a_list_of_policies_but_not_one_that_began_before_they_asked():
    world = World()
    world.api.calls.clear()

    async def read(once_a_list_has_begun):
        while once_a_list_has_begun and not world.api.calls["list", POLICIES]:
            await asyncio.sleep(0)
        await world.operator.cache.read_policies("ml")

    async def run():
        await asyncio.gather(*(read(late) for late in (False, True) for _ in range(5)))

    asyncio.run(run())
    assert world.api.calls["list", POLICIES] == 2


def test_a_call_that_failed_counts_for_none_of_those_who_waited():
    outcomes = [None, ApiError(503, "busy")]

    async def call(_):
        if failure := outcomes.pop():
            raise failure

    async def run():
        shared = SharedCall(call)
        return await asyncio.gather(*(shared("ml") for _ in range(3)), return_exceptions=True)

    assert ([bool(each) for each in asyncio.run(run())], outcomes) == ([True, False, False], [])


def answered_in_a_burst(count):
    world = World()
    world.operator.is_behind = True
    keys = [KEY, *(KEY._replace(name=f"test-{number}") for number in range(1, count))]
    for key in keys[1:]:
        world.api.store(TESTS, {"metadata": key._asdict(), "spec": world.test["spec"]})
    for key in keys:
        world.catch_up(key)
    world.runners(end=True)
    world.operator.woken.clear()
    world.operator.hear(JOBS, PODS)
    world.api.calls.clear()
    return world


def test_verdicts_that_come_in_a_burst_share_one_write_of_their_ledger():
    world = answered_in_a_burst(5)
    assert world.operator.woken == []
    world.operator.burst.release(math.inf)
    world.turns_together(world.operator.woken)
    (ledger,) = world.api.of(LEDGERS)
    assert [test["status"]["phase"] for test in world.api.of(TESTS)] == ["Passed"] * 5
    assert (ledger["status"]["triggers"]["release"]["runs"], world.api.calls["put", LEDGERS]) == ({"PASS": 5}, 1)


def test_a_crash_loses_no_verdict_that_waits_for_its_batch():
    world = answered_in_a_burst(1)
    world.turn()
    assert world.test["status"]["phase"] == "Pending"
    world.restart()
    world.turn()
    world.assert_judged_once()


@pytest.mark.parametrize(
    ("age", "since_the_last", "spare_workers", "goes"),
    [(1, 0, 32, False), (1, 0.5, 32, True), (5, 0, 32, True), (5, 0.5, 1, False), (16, 0, -500, True)],
    ids=["gathering", "lull", "gathered", "too few workers", "never starved"],
)
def test_when_a_batch_goes(monkeypatch, age, since_the_last, spare_workers, goes):
    status, woken, state = read_status(running_while_behind().test), [], SimpleNamespace(now=0, spare=-1)
    monkeypatch.setattr(burst, "time", SimpleNamespace(monotonic=lambda: state.now))
    crowd = burst.Burst(woken.append, lambda: state.spare)
    for name, arrival in (("first", 0), ("last", age - since_the_last)):
        state.now = arrival
        crowd.note(KEY._replace(name=name), status)
        crowd.run_changed(KEY._replace(name=name))
    state.spare = spare_workers
    crowd.release(age)
    assert len(woken) == 2 * goes

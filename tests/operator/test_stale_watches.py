"""The reconciler, with watches that lag, stall and replay at will. The cluster tests stall the real ones."""

import asyncio
import math
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from defectgate_operator.kube.client import EVENTS, JOBS, LEDGERS, PODS, POLICIES, TESTS
from defectgate_operator.kube.manifests import Key, dig
from defectgate_operator.ledger.ledgers import Ledgers
from tests.operator.fake_api import FakeApi
from tests.operator.scene import START, Scene
from tests.operator.world import KEY, WATCHES, World


@pytest.fixture
def running():
    world = World()
    world.turn()
    world.runners(end=False)
    world.operator.hear(*WATCHES)
    world.turn()
    assert world.test["status"]["phase"] == "Running"
    return world


def test_with_working_watches_a_run_reads_no_test_job_or_pod_and_at_rest_nothing_is_asked():
    world = World()
    world.api.calls.clear()
    for end in (False, True):
        world.turn()
        world.runners(end=end)
        world.operator.hear(*WATCHES)
    world.turn()
    world.assert_judged_once()
    assert {kind for verb, kind in world.api.calls if verb in ("get", "list")} == {LEDGERS, POLICIES}
    assert world.api.calls["list", POLICIES] == 2
    world.api.calls.clear()
    assert (world.turn(), world.api.calls) == (True, {})


def test_a_job_whose_end_is_heard_before_its_pods_is_not_run_again():
    world = World()
    world.turn()
    world.runners(end=True)
    world.operator.hear(JOBS)
    world.turn()
    world.assert_judged_once()


def test_a_verdict_that_no_watch_has_brought_outranks_the_deadline(running):
    running.runners(end=True)
    running.turn(seconds=3600)
    running.assert_judged_once()


def test_a_job_that_was_made_without_an_answer_is_found_with_its_verdict():
    world = World()
    world.api.lose_answer_to = JOBS
    assert not world.turn()
    world.runners(end=True)
    world.turn()
    world.assert_judged_once()


def test_a_pass_does_not_land_on_a_spec_that_changed_unheard(running):
    running.apply("FAIL")
    running.runners(end=True)
    running.operator.hear(JOBS, PODS)
    assert (running.turn(), running.test["status"]["phase"]) == (False, "Running")
    running.turn()
    assert (running.test["status"]["phase"], running.test["status"]["observedGeneration"]) == ("Pending", 2)


def test_a_resync_brings_what_the_watches_missed(running):
    running.runners(end=True)
    running.operator.woken.clear()
    running.operator.resync()
    assert set(running.operator.woken) == {KEY}
    running.turn()
    running.assert_judged_once()


@pytest.mark.parametrize("kind", [TESTS, JOBS])
def test_a_resync_notices_an_unheard_deletion_and_frees_the_slot(running, kind):
    running.api.remove(kind, running.api.of(kind)[0])
    running.operator.resync()
    running.turn()
    assert running.operator.slots.load()["admitted"] == 0


def test_a_cluster_that_is_restored_from_a_backup_outranks_the_mirror(running):
    running.api.version = 0
    running.apply("FAIL")
    running.operator.resync()
    running.turn()
    assert running.test["status"]["observedGeneration"] == 2


def test_late_jobs_share_one_list_of_events():
    world, keys = World(), [Key("ml", f"late-{number}") for number in range(3)]
    for key in keys:
        world.api.store(TESTS, {"metadata": key._asdict(), "spec": world.test["spec"]})
    world.operator.hear(TESTS)
    assert all(world.turn(key=key) for key in keys)
    refusal = {"reason": "FailedCreate", "message": "no quota", "involvedObject": world.api.of(JOBS)[1]["metadata"]}
    world.api.store(EVENTS, refusal | {"metadata": {"namespace": "ml", "name": "refusal"}})
    world.now += timedelta(seconds=5)
    assert all(world.turn(key=key) for key in keys)
    reasons = [world.api.objects[TESTS, key]["status"]["reason"] for key in keys]
    assert (reasons, world.api.calls["list", EVENTS]) == (["Starting", "PodRejected", "Starting"], 1)


@pytest.mark.parametrize("answer_lost", [False, True])
def test_runs_that_end_together_share_a_write_of_their_ledger_and_count_once(answer_lost):
    scene, api = Scene(), FakeApi(lambda: START)
    scene.step()
    scene.runner_passes()
    scene.step()
    record = scene.decision.record
    spec, entry = record.ledger, record.entry
    api.store(LEDGERS, {"metadata": {"namespace": "ml", "name": spec.object_name}, "spec": spec.to_json()})
    api.lose_answer_to = LEDGERS if answer_lost else None

    async def record_all():
        ledgers, entries = Ledgers(api), [entry.model_copy(update={"run_id": str(number)}) for number in range(5)]
        records = (ledgers.record("ml", record.model_copy(update={"entry": each})) for each in entries)
        return await asyncio.gather(*records, return_exceptions=True)

    assert [bool(error) for error in asyncio.run(record_all())] == [answer_lost, False, False, False, False]
    assert (api.of(LEDGERS)[0]["status"]["triggers"]["release"]["runs"], api.calls["put", LEDGERS]) == ({"PASS": 5}, 1)


HAPPENINGS = {
    "turn": lambda world: world.turn(1),
    "runners start": lambda world: world.runners(end=False),
    "runners end": lambda world: world.runners(end=True),
    "restart": World.restart,
    "fall behind": lambda world: setattr(world.operator, "is_behind", True),
    "batches go": lambda world: world.operator.burst.release(math.inf),
    "resync": lambda world: world.operator.resync(),
    **{f"one {kind.plural} event": lambda world, kind=kind: world.operator.hear(kind, events=1) for kind in WATCHES},
    **{f"all {kind.plural} events": lambda world, kind=kind: world.operator.hear(kind) for kind in WATCHES},
    **{
        f"no answer from {kind.plural}": lambda world, kind=kind: setattr(world.api, "lose_answer_to", kind)
        for kind in (TESTS, JOBS, LEDGERS)
    },
}
EDITS = {
    **{f"change to {result}": lambda world, result=result: world.apply(result) for result in ("PASS", "FAIL")},
    **{f"recreate as {result}": lambda world, result=result: world.recreate(result) for result in ("PASS", "FAIL")},
}


def stories(happenings):
    return st.lists(st.tuples(st.sampled_from(list(happenings)), st.booleans()), min_size=5, max_size=25)


def play(story):
    """Checks each status that was ever stored, after the watches have caught up and the last run has ended."""
    world, states = World(), []
    for name, then_turn in [*story, *[("resync", True), ("batches go", True), ("runners end", True)] * 4]:
        (HAPPENINGS | EDITS)[name](world)
        if then_turn:
            world.turn(1)
        states.append(world.test)
    for test in states:
        if dig(test, "status", "observedGeneration") == test["metadata"]["generation"]:
            final = {"PASS": "Passed", "FAIL": "Failed"}[test["spec"]["checkpoint"]["uri"]]
            assert test["status"]["phase"] in ("Pending", "Running", final)
    assert world.test["status"]["gateResult"] == world.test["spec"]["checkpoint"]["uri"]
    return world


@pytest.mark.slow
@settings(max_examples=150)
@given(stories(HAPPENINGS))
def test_in_any_order_of_lags_lost_answers_and_restarts_a_test_is_judged_once(story):
    play(story).assert_judged_once()


@pytest.mark.slow
@settings(max_examples=150)
@given(stories(HAPPENINGS | EDITS))
def test_in_any_order_of_those_and_of_edits_each_verdict_is_its_own_specs(story):
    made = play(story).jobs_made
    assert len(set(made)) == len(made)
    assert all(name.endswith("-1") for name in made), "no attempt was lost, so none is repeated"

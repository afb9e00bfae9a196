"""What the operator tells the API server. tests/cluster/test_admission.py has what the server makes of it."""

import asyncio
from datetime import timedelta
from unittest import mock

import pytest

from defectgate_api import names
from defectgate_api.ledger import LedgerEntry, LedgerSpec, LedgerStatus
from defectgate_api.waiver import Waiver
from defectgate_operator.admission import conditions, publisher
from defectgate_operator.admission.conditions import messages_for, messages_in
from defectgate_operator.admission.publisher import Publisher
from defectgate_operator.admission.standing import ModelStanding, model_standing
from defectgate_operator.admission.survey import Survey
from defectgate_operator.kube.client import LEDGERS, NAMESPACES, PODS, POLICIES, TESTS, ApiError
from defectgate_operator.kube.manifests import Key, merged
from defectgate_operator.ledger.checkpoints import MAX_OF_A_KIND
from defectgate_operator.ledger.copies import LedgerCopy
from defectgate_operator.ledger.totals import recorded
from defectgate_operator.policy.watched import WatchedPolicies
from tests.operator.scene import DIGEST, POLICY, START, config
from tests.operator.test_policy_changes import RELEASED
from tests.operator.world import World

PASSED, FAILED, WAIVED = (f"{each}.{names.GROUP}/defect-head" for each in ("passed", "failed", "waived"))
FOREIGN = {"type": "AnotherControllers", "status": "False"}


def run(second, result, trigger="release", digest=DIGEST, **fields):
    time = START + timedelta(seconds=second)
    known = {"run_id": f"{second}-{result}", "test": "candidate", "reason": result, "time": time, "policy": POLICY}
    return LedgerEntry(**known | fields, gate_result=result, trigger=trigger, checkpoint_sha256=digest)


def status_of(*runs):
    status = LedgerStatus()
    for each in runs:
        status = recorded(status, each, START)
    return status


def ledger(*runs, channel="main", waivers=()):
    return LedgerCopy.of(LedgerSpec(model_name="defect-head", channel=channel, waivers=list(waivers)), status_of(*runs))


def standing(*ledgers, policy=None, digest=DIGEST):
    return model_standing(ledgers, lambda _: policy, START).of(digest)


def waiver(sha256, seconds):
    return Waiver(sha256=sha256, reason="An outage.", expires=START + timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([run(1, "PASS")], "passed"),
        ([run(1, "ERROR")], "unknown"),
        ([run(1, "PASS", digest="c" * 64)], "unknown"),
        ([run(1, "PASS"), run(2, "ERROR")], "passed"),
        ([run(1, "PASS"), run(2, "FAIL", "schedule")], "failed"),
        ([run(2, "FAIL"), run(1, "PASS")], "failed"),
        ([run(1, "FAIL"), run(2, "PASS")], "passed"),
        ([run(1, "FAIL"), run(1, "PASS")], "passed"),
        ([run(1, "PASS"), run(2, "FAIL", "branch")], "passed"),
        ([run(1, "PASS", "branch")], "passed"),
        ([run(1, "PASS", "branch"), run(2, "FAIL", "branch")], "failed"),
        ([run(1, "PASS", "branch"), run(2, "FAIL")], "failed"),
        ([run(1, "PASS", owner_policy_sha256="earlier")], "outdated"),
        ([run(1, "PASS", policy=POLICY.model_copy(update={"max_critical": 99}))], "outdated"),
    ],
)
def test_the_latest_verdict_on_a_checkpoint_counts(runs, expected):
    assert standing(ledger(*runs)) == expected


@pytest.mark.parametrize(("second", "expected"), [(0, "passed"), (1, "failed"), (2, "failed")])
def test_a_pass_in_one_channel_does_not_outweigh_a_later_failure_in_another(second, expected):
    assert standing(ledger(run(1, "PASS"), channel="staging"), ledger(run(second, "FAIL"))) == expected


def test_a_pass_in_a_channel_without_the_policy_neither_lifts_a_failure_nor_hides_a_pass():
    def beside(result):
        main, scratch = ledger(run(1, result, owner_policy_sha256="now")), ledger(run(2, "PASS"), channel="scratch")
        return standing(main, scratch, policy="now")

    assert (beside("FAIL"), beside("PASS")) == ("failed", "passed")


def test_a_released_checkpoint_outlasts_any_number_of_failures_and_branches():
    kinds = [("FAIL", "release"), ("PASS", "branch"), ("FAIL", "branch")]
    flood = [run(n, *kinds[n % 3], digest=f"{n:064x}") for n in range(1, 3 * MAX_OF_A_KIND + 10)]
    kept = ledger(run(0, "PASS"), *flood)
    assert (standing(kept), len(kept.checkpoints())) == ("passed", 3 * MAX_OF_A_KIND + 1)


def test_the_passes_in_a_ledger_of_the_last_release_count_and_are_carried_on():
    (stored,) = RELEASED[names.LEDGER_PLURAL]
    spec, old = LedgerSpec(model_name="defect-head", channel="main"), LedgerStatus.model_validate(stored["status"])
    assert standing(LedgerCopy.of(spec, old)) == "failed"
    old = LedgerStatus(recent=old.recent[1:])
    assert standing(LedgerCopy.of(spec, old)) == "passed"
    for n in range(25):
        old = recorded(old, run(10**9 + n, "ERROR"), START)
    assert standing(LedgerCopy.of(spec, old)) == "passed"


@pytest.mark.parametrize(
    ("named", "seconds", "result", "expected"),
    [
        (DIGEST, 1, "FAIL", "waived"),
        (DIGEST, 0, "FAIL", "failed"),
        ("d" * 64, 1, "FAIL", "waived"),
        ("d" * 64, 1, "ERROR", "waived"),
        ("e" * 64, 1, "FAIL", "failed"),
    ],
)
def test_a_waiver_names_a_checkpoint_or_its_whole_model(named, seconds, result, expected):
    assert standing(ledger(run(0, result, model_sha256="d" * 64), waivers=[waiver(named, seconds)])) == expected


def test_a_full_namespace_keeps_each_models_latest_pass(monkeypatch):
    monkeypatch.setattr(conditions, "MAX_DIGESTS", 3)
    busy = ModelStanding({"f": "failed"} | dict.fromkeys("abc", "passed"), {})
    listed = messages_for({"busy": busy, "quiet": ModelStanding({"z": "passed"}, {})})
    assert listed == {f"passed.{names.GROUP}/busy": "a b", f"passed.{names.GROUP}/quiet": "z"}


class Gated(World):
    def restart(self):
        if not self.api.of(NAMESPACES):
            self.api.store(NAMESPACES, {"metadata": {"name": "ml"}, "status": {"conditions": [FOREIGN]}})
        super().restart()
        policies = WatchedPolicies(self.operator.cache, config())
        self.publisher = Publisher(self.api, self.operator.ledgers, policies)
        self.operator.ledgers.after_verdict = self.publisher.publish_verdict
        self.survey = Survey(self.api, config(), self.publisher)

    @property
    def listed(self):
        return messages_in(self.api.objects[NAMESPACES, Key("", "ml")])

    def serve(self, name, digest, phase="Running"):
        marks = {"labels": {names.MODEL_LABEL: "defect-head"}, "annotations": {names.CHECKPOINT_ANNOTATION: digest}}
        return self.api.store(PODS, {"metadata": {"namespace": "ml", "name": name} | marks, "status": {"phase": phase}})

    def publish(self):
        self.operator.resync()
        asyncio.run(self.survey.look())
        with mock.patch.object(publisher, "current_time", return_value=self.now):
            return asyncio.run(self.publisher.publish("ml"))


@pytest.mark.parametrize("ledger_refuses", [False, True])
def test_a_verdict_is_listed_before_its_test_shows_it(ledger_refuses):
    world, listed_then = Gated(), []

    def fault(verb, kind, _):
        if (verb, kind) == ("put", TESTS):
            listed_then.append(world.listed)
        return (403, False) if ledger_refuses and (verb, kind) == ("create", LEDGERS) else None

    world.api.fault = fault
    world.judge()
    assert (world.test["status"]["phase"], listed_then[-1]) == ("Passed", {PASSED: DIGEST})
    world.recreate("FAIL")
    world.judge()
    assert (world.test["status"]["phase"], listed_then[-1]) == ("Failed", {FAILED: DIGEST})
    assert FOREIGN in world.api.of(NAMESPACES)[0]["status"]["conditions"]


@pytest.mark.parametrize(("code", "phase"), [(503, "Pending"), (403, "Passed")])
def test_a_busy_server_delays_a_verdict_and_a_refusal_does_not(code, phase):
    world = Gated()
    world.api.fault = lambda verb, kind, _: (code, False) if (verb, kind) == ("put", NAMESPACES) else None
    world.judge()
    assert (world.test["status"]["phase"], world.listed) == (phase, {})
    with pytest.raises(ApiError):
        world.publish()
    world.api.fault = lambda *_: None
    world.catch_up()
    world.publish()
    world.assert_judged_once()
    assert world.listed == {PASSED: DIGEST}


def test_the_list_follows_waivers_policies_and_ledgers_and_is_written_only_when_it_changes():
    world = Gated()
    world.judge()
    (stored,) = world.api.of(LEDGERS)
    world.api.store(LEDGERS, merged(stored, {"spec": {"waivers": [waiver("c" * 64, 60).to_json()]}}))
    assert world.publish() == START + timedelta(seconds=60)
    assert world.listed[WAIVED] == f"{'c' * 64}@2030-03-01T12:01:00+00:00"
    writes = world.api.calls["put", NAMESPACES]
    world.restart()
    world.publish()
    assert world.api.calls["put", NAMESPACES] == writes

    world.now += timedelta(seconds=60)
    assert (world.publish(), world.listed) == (None, {PASSED: DIGEST})
    world.api.store(POLICIES, {"metadata": {"namespace": "ml", "name": "owned"}, "spec": {"modelName": "defect-head"}})
    world.publish()
    assert world.listed == {f"outdated.{names.GROUP}/defect-head": DIGEST}
    world.api.remove(LEDGERS, stored)
    world.restart()
    world.publish()
    assert world.listed == {}


def test_pods_in_service_are_counted_by_the_standing_of_their_checkpoint():
    world = Gated("FAIL")
    world.judge()
    for name, digest, phase in (("a", DIGEST, "Running"), ("b", DIGEST, "Succeeded"), ("c", "c" * 64, "Pending")):
        world.serve(name, digest, phase)
    asyncio.run(world.survey.look())
    assert world.survey.pods_by_standing() == {("ml", "defect-head", "failed"): 1, ("ml", "defect-head", "unknown"): 1}


def test_a_ledger_that_no_test_uses_is_kept_while_its_model_is_served():
    world = Gated()
    world.judge()
    pod = world.serve("server", DIGEST)

    def ledgers_left():
        asyncio.run(world.operator.ledgers.resync(None, (), 1, START + timedelta(days=9999)))
        return len(world.api.of(LEDGERS))

    assert ledgers_left() == 1
    world.api.remove(PODS, pod)
    assert ledgers_left() == 0

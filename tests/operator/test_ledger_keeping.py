"""Ledgers and the dispatcher on a dictionary in place of the API server. The cluster tests use the real one."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from defectgate_api.ledger import LedgerStatus
from defectgate_operator.kube.client import LEDGERS, ApiError
from defectgate_operator.kube.manifests import Key
from defectgate_operator.ledger.ledgers import Ledgers
from defectgate_operator.notify import dispatcher
from defectgate_operator.notify.dispatcher import GIVE_UP_AFTER, Dispatcher
from tests.operator.fake_api import FakeApi
from tests.operator.scene import Scene, answer_to
from tests.operator.world import World
from tests.support.inboxes import HttpInbox

KEY = Key("ml", "defect-head.main")
NOW = datetime.now(UTC)
RECEIVERS = {name: {"kind": "webhook", "credential": name, "namespaces": ["ml"]} for name in ("one", "two")}


class OneLedger:
    def __init__(self, waivers=(), notices=()):
        self.conflicts = 0
        self.ledger = {
            "metadata": KEY._asdict() | {"creationTimestamp": "2020-01-01T00:00:00Z"},
            "spec": {"modelName": "defect-head", "channel": "main", "waivers": list(waivers)},
            "status": LedgerStatus(notices=list(notices)).to_json(),
        }

    async def get(self, kind, key):
        return self.ledger

    async def each(self, kind, namespace, **_):
        yield self.ledger

    async def put_status(self, kind, manifest, status):
        if self.conflicts:
            self.conflicts -= 1
            raise ApiError(409, "the object has been modified")
        self.ledger = manifest | {"status": status}
        return self.ledger

    async def delete(self, kind, manifest, if_unchanged):
        self.ledger = None


@pytest.mark.parametrize(
    ("expires", "kept"),
    [((NOW + timedelta(1)).isoformat(), True), (NOW.isoformat(), False), ("soon", False)],
    ids=["running", "ended", "unreadable"],
)
def test_an_unused_ledger_is_kept_while_a_waiver_is_in_force(expires, kept):
    kube = OneLedger(waivers=[{"sha256": "a" * 64, "reason": "An outage.", "expires": expires}])
    ledgers = Ledgers(kube)
    asyncio.run(ledgers.resync(None, (), 1, NOW))
    assert (kube.ledger is not None, KEY in ledgers.copies) == (kept, kept)


def test_a_restart_reads_its_ledgers_from_one_list():
    world = World()
    world.judge()
    world.api.calls.clear()
    world.restart()
    assert (world.operator.metric("runs_total", result="PASS"), world.api.calls["get", LEDGERS]) == ([1], 0)


def test_a_list_that_began_before_a_verdict_does_not_undo_it():
    scene, api = Scene(), FakeApi(lambda: NOW)
    scene.step()
    scene.runner_ends(answer_to(scene.order, "PASS"))
    scene.step()
    first, ledgers, listed_now = scene.decision.record, Ledgers(api), api.list
    second = first.model_copy(update={"entry": first.entry.model_copy(update={"run_id": "second"})})

    async def listed_late(*arguments, **selectors):
        found = await listed_now(*arguments, **selectors)
        await ledgers.record("ml", second)
        return found

    async def run():
        await ledgers.record("ml", first)
        api.list = listed_late
        await ledgers.resync(None, [KEY], 86400, NOW)

    asyncio.run(run())
    assert ledgers.copies[KEY].totals()["release"].runs == {"PASS": 2}


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HttpInbox() as server:
        for name in RECEIVERS:
            (tmp_path / name).write_text(f"{server.url}/{name}\n")
        yield server


def failure(age=timedelta()):
    scene = Scene({"receivers": RECEIVERS}, notify=list(RECEIVERS))
    scene.now = NOW - age
    scene.step()
    scene.runner_ends(answer_to(scene.order, "FAIL"))
    scene.step()
    return OneLedger(notices=scene.decision.record.notices), scene.config.receivers


@pytest.mark.parametrize(("source", "pipeline"), [({}, "ml/candidate"), ({"pipelineId": "train-7"}, "train-7")])
def test_the_report_and_the_notice_name_the_same_pipeline(source, pipeline):
    scene = Scene({"receivers": RECEIVERS}, notify=["one"], source=source)
    scene.step()
    scene.runner_ends(answer_to(scene.order, "FAIL", mlflow_error="AccessDenied"))
    assert "MLflow did not take the report: AccessDenied" in scene.step().message
    news = scene.decision.record.notices[0].news
    assert (scene.order.pipeline_id, news.pipeline_id, news.gate_score) == (pipeline, pipeline, 1)


def dispatch(kube, receivers, credentials):
    """The notices once each has had an attempt."""

    async def run():
        ledgers = Ledgers(kube)
        changed = ledgers.subscribe()
        await ledgers.resync(None, (), 1, NOW)
        parts = (Dispatcher(ledgers, receivers, credentials).run(), ledgers.keep_writing())
        tasks = [asyncio.create_task(part) for part in parts]
        async with asyncio.timeout(120):
            while ledgers.backlogs or not all(notice.attempts for notice in ledgers.copies[KEY].notices):
                changed.clear()
                await changed.wait()
        for task in tasks:
            task.cancel()
        return ledgers.copies[KEY].notices

    return asyncio.run(run())


def test_a_receiver_that_is_down_holds_up_no_other_and_a_failed_save_repeats_nothing(inbox, tmp_path):
    kube, receivers = failure()
    inbox.down.add("/one")
    kube.conflicts = 2
    one, two = dispatch(kube, receivers, tmp_path)
    assert (one.state, one.problem, one.retry_at > one.updated_at) == ("Pending", "the service answered 503", True)
    assert (two.state, two.news, len(inbox.accepted("/two"))) == ("Sent", None, 1)


def test_a_notice_is_given_up_after_a_day(inbox, tmp_path):
    inbox.down.add("/one")
    (tmp_path / "two").unlink()
    one, two = dispatch(*failure(GIVE_UP_AFTER), tmp_path)
    assert (one.state, two.state, two.problem) == ("Failed", "Failed", "the receivers' Secret has no key two")


def test_a_receiver_that_was_withdrawn_meanwhile_gets_nothing(inbox, tmp_path):
    kube, receivers = failure()
    notices = dispatch(kube, {"one": receivers["one"].model_copy(update={"namespaces": ["finance"]})}, tmp_path)
    assert ([notice.state for notice in notices], inbox.requests) == (["Failed", "Failed"], [])


def test_a_notice_whose_outcome_cannot_be_saved_is_sent_once_and_holds_up_no_other_team(inbox, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "_GAP_SECONDS", 0)
    (kube, receivers), api = failure(), FakeApi(lambda: NOW)
    for namespace in ("broken", "ml"):
        api.store(LEDGERS, kube.ledger | {"metadata": {"namespace": namespace, "name": KEY.name}})
    api.fault = lambda verb, kind, namespace: (500, False) if (verb, namespace) == ("put", "broken") else None

    async def saved(namespace):
        while any(each["state"] != "Sent" for each in api.objects[LEDGERS, (namespace, KEY.name)]["status"]["notices"]):
            await asyncio.sleep(0.01)

    async def run():
        ledgers = Ledgers(api)
        await ledgers.resync(None, (), 1, NOW)
        shared = {name: each.model_copy(update={"namespaces": ["*"]}) for name, each in receivers.items()}
        async with asyncio.timeout(60), asyncio.TaskGroup() as group:
            parts = (Dispatcher(ledgers, shared, tmp_path).run(), ledgers.keep_writing())
            tasks = [group.create_task(part) for part in parts]
            await saved("ml")
            await ledgers.resync(None, (), 86400, NOW)
            api.fault = lambda *_: None
            await saved("broken")
            for task in tasks:
                task.cancel()

    asyncio.run(run())
    assert [len(inbox.accepted(f"/{name}")) for name in receivers] == [2, 2]


def test_a_leader_that_stops_first_records_the_notices_that_are_on_their_way(tmp_path, monkeypatch):
    kube, receivers = failure()

    async def run():
        ledgers, begun, answered = Ledgers(kube), asyncio.Barrier(len(receivers) + 1), asyncio.Event()

        async def deliver(*_, **__):
            await begun.wait()
            await answered.wait()

        monkeypatch.setattr(dispatcher, "deliver", deliver)
        await ledgers.resync(None, (), 1, NOW)
        sender = Dispatcher(ledgers, receivers, tmp_path)
        sending = asyncio.create_task(sender.run())
        await begun.wait()
        asyncio.get_running_loop().call_later(0.01, answered.set)
        await sender.finish()
        sending.cancel()

    asyncio.run(run())
    assert [notice["state"] for notice in kube.ledger["status"]["notices"]] == ["Sent", "Sent"]

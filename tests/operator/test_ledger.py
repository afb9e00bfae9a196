import hashlib
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from defectgate_api.ledger import LedgerEntry, LedgerSpec, LedgerStatus
from defectgate_api.verdict import Verdict
from defectgate_api.waiver import Waiver
from defectgate_operator.controller.schedule import Schedule
from defectgate_operator.kube.manifests import Key
from defectgate_operator.ledger.copies import LedgerCopy
from defectgate_operator.ledger.totals import MAX_COUNTED, MAX_RECENT, recorded
from defectgate_operator.monitoring import page
from defectgate_operator.monitoring.collectors import OperatorState
from defectgate_operator.monitoring.page import MetricsPage
from tests.operator.fake_api import scraped
from tests.operator.scene import START, Scene, answer_to
from tests.support.reports import assertion, sample_report

KEY = Key("ml", "defect-head.main")
LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"


def entry(number, result="PASS", trigger="release", **fields):
    time = START + timedelta(seconds=number)
    return LedgerEntry(
        run_id=f"run-{number}", test="t", trigger=trigger, reason="R", time=time, gate_result=result, **fields
    )


def ledger_of(*entries):
    ledger = LedgerStatus()
    for each in entries:
        ledger = recorded(ledger, each, START)
    return LedgerStatus.model_validate(ledger.to_json())


def scrape(ledger, channel="main", waivers=(), due=dict):
    spec = LedgerSpec(model_name="m", channel=channel, waivers=waivers)
    ledgers = SimpleNamespace(copies={KEY: LedgerCopy.of(spec, ledger)})
    return scraped(MetricsPage(ledgers, lambda: [OperatorState(ledgers.copies, due(), {}, {}, [])]))


@given(st.lists(st.tuples(*[st.text("aA.-_/é", min_size=1, max_size=4)] * 2), unique=True))
def test_each_model_and_channel_has_a_valid_name_of_its_own(pairs):
    names = [LedgerSpec(model_name=model, channel=channel).object_name for model, channel in pairs]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(rf"{LABEL}(\.{LABEL})+", name) for name in names)


def test_a_ledger_counts_each_run_once_and_stays_bounded():
    ledger = ledger_of(*(entry(number, metrics={"macro_f1": 1}) for number in (*range(300), 299, 150)))
    assert ledger.triggers["release"].runs == {"PASS": 300}
    assert (len(ledger.recent), len(ledger.counted), ledger.recent[0].metrics) == (MAX_RECENT, MAX_COUNTED, {})


def test_neither_a_green_night_nor_an_older_pass_clears_a_red_release():
    values = scrape(ledger_of(entry(2, "FAIL"), entry(3, trigger="schedule"), entry(1)))
    assert (values("gate_passed", trigger="release"), values("gate_passed", trigger="schedule")) == ([0], [1])
    assert values("gate_score", trigger="release") == [1]
    assert values("runs_total", trigger="release") == [1, 1, 0]


def test_metrics_carry_class_baseline_anchor_and_durations():
    measured = {"metrics": {"class_exposed_rebar_ap50": 0.5, "macro_f1": 0.7}, "run_seconds": 20, "queue_seconds": 0}
    references = {"baseline_metrics": {"macro_f1": 0.8}, "anchor_metrics": {"macro_f1": 0.9}}
    channel = 'a "quoted"\nchannel\\n'
    values = scrape(ledger_of(entry(1, **measured, **references)), channel)
    assert values("metric", name="ap50", channel=channel, **{"class": "exposed_rebar"}) == [0.5]
    assert [values(f"metric{kind}", name="macro_f1") for kind in ("", "_baseline", "_anchor")] == [[0.7], [0.8], [0.9]]
    assert [values("run_duration_seconds_bucket", le=bound) for bound in ("15", "30")] == [[0], [1]]
    assert (values("run_duration_seconds_sum"), values("queue_duration_seconds_count")) == ([20], [1])
    assert values("last_run_timestamp_seconds") == [START.timestamp() + 1]


def test_only_waivers_in_force_count_even_before_any_run():
    now = datetime.now(UTC)
    waivers = [Waiver(sha256="a" * 64, reason="An outage.", expires=now + timedelta(days)) for days in (-1, 1, 2)]
    assert scrape(LedgerStatus(), waivers=waivers)("waivers_in_force") == [2]


def test_the_trend_and_the_uncertainty_outlast_a_verdict_that_is_cut_short():
    noise = [hashlib.sha512(bytes([number])).hexdigest() for number in range(150)]
    assertions = {f"check_{number}": assertion("FAIL", "critical", noise[number]) for number in range(30)}
    assertions |= {
        "metric_trend": assertion("FAIL", "info", "Falls."),
        "embedding_drift": assertion("SKIP", "info", ""),
    }
    metrics = {f"class_{name[:32]}_f1": 0.5 for name in noise} | {"uncertainty": 0.25}
    scene = Scene()
    scene.step()
    report = sample_report(run_id=scene.order.run_id, assertions=assertions, metrics=metrics)
    scene.runner_ends(Verdict.of_report(report))
    status = scene.step()
    assert len(status.metrics) < len(metrics)
    assert "metric_trend" not in {finding.id for finding in status.failed_assertions}
    values = scrape(ledger_of(*scene.recorded))
    assert (values("check_failed"), values("check_failed", check="metric_trend")) == ([1], [1])
    assert values("metric", name="uncertainty") == [0.25]


def test_a_scheduled_run_is_due_until_it_ends_and_not_while_suspended():
    scene, schedule = Scene(schedule="0 13 * * *"), Schedule()

    def due_after(seconds):
        schedule.note(Key("ml", "candidate"), scene.step(seconds))
        times = scrape(LedgerStatus(), due=schedule.due)("schedule_due_timestamp_seconds")
        return [(time - START.timestamp()) / 3600 for time in times]

    assert due_after(0) == []
    scene.runner_passes()
    assert [due_after(0), due_after(3600), due_after(60)] == [[1], [1], [1]]
    scene.runner_passes()
    assert due_after(0) == [25]
    scene.test["spec"]["suspend"] = True
    assert due_after(0) == []


def test_a_report_that_the_store_did_not_take_shows_in_the_status_and_the_metrics():
    scene = Scene()
    scene.step()
    scene.runner_ends(answer_to(scene.order, store_error="The bucket is full."))
    status = scene.step()
    assert (status.phase, status.store_error) == ("Passed", "The bucket is full.")
    assert status.message.endswith("The store did not take the report: The bucket is full.")
    assert [scrape(ledger_of(each))("store_error") for each in (scene.recorded[0], entry(1))] == [[1], [0]]


def test_only_a_ledger_that_has_changed_is_rendered_again():
    def copy(name, result):
        return LedgerCopy.of(LedgerSpec(model_name=name, channel="main"), ledger_of(entry(1, result)))

    ledgers = SimpleNamespace(copies={Key("ml", name): copy(name, "PASS") for name in "abc"})
    metrics = MetricsPage(ledgers, list)
    assert scraped(metrics)("gate_passed") == [1, 1, 1]
    ledgers.copies[Key("ml", "a")] = copy("a", "FAIL")
    del ledgers.copies[Key("ml", "c")]
    with mock.patch.object(page, "LedgerCollector", wraps=page.LedgerCollector) as collector:
        assert [scraped(metrics)("gate_passed") for _ in range(2)] == [[0, 1], [0, 1]]
    assert collector.call_count == 1

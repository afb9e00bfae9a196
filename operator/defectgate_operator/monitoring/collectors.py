"""Prometheus collectors. The ledgers are their source, so the metrics outlast both tests and restarts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from defectgate_api.ledger import Histogram, LedgerEntry, TriggerTotals
from defectgate_api.report import SEVERITIES, GateResult
from defectgate_api.slices import FieldSummary, SliceSummary
from defectgate_operator.kube.manifests import Key
from defectgate_operator.ledger.copies import LedgerCopy
from defectgate_operator.ledger.totals import BUCKETS

Labels = Sequence[str]

# Not `namespace`: a scrape sets that label to the operator's own.
_NAMESPACE = "model_namespace"
_LEDGER = (_NAMESPACE, "model", "channel")
_RUN = (*_LEDGER, "trigger")
_SLICE = (*_RUN, "column", "slice")
_PER_CLASS = re.compile(r"class_(?P<class>.+)_(?P<name>f1|ap|ap50|precision|recall)")

_GAUGES: dict[str, tuple[str, Callable[[LedgerEntry], float]]] = {
    "gate_passed": ("1 if the last run passed.", lambda run: run.gate_result == "PASS"),
    "gate_score": ("1 if the last run blocks the model.", lambda run: run.gate_result != "PASS"),
    "gate_error": ("1 if the last run could not judge the model.", lambda run: run.gate_result == "ERROR"),
    "store_error": ("1 if the store did not take the last run's report.", lambda run: bool(run.store_error)),
    "last_run_timestamp_seconds": ("When the last run ended.", lambda run: run.time.timestamp()),
}
_MODEL_METRICS: dict[str, tuple[str, Callable[[LedgerEntry], dict[str, float]]]] = {
    "metric": ("A metric of the last run.", lambda run: run.metrics),
    "metric_baseline": ("The baseline's value of that metric.", lambda run: run.baseline_metrics),
    "metric_anchor": ("The anchor's value of that metric.", lambda run: run.anchor_metrics),
}
_SLICE_METRICS: dict[str, tuple[str, Callable[[SliceSummary], dict[str, float]]]] = {
    "slice_metric": ("A metric of the last run in one of its worst slices.", lambda part: part.metrics),
    "slice_metric_baseline": ("The baseline's value of that metric.", lambda part: part.baseline_metrics),
    "slice_drop": ("A slice's largest relative drop that is clearly more than noise.", lambda part: part.drop),
}
_FIELD_GAUGES: dict[str, tuple[str, Callable[[FieldSummary], float | None]]] = {
    "field_distance": ("How far the survey's embeddings are from the validated ones.", lambda part: part.distance),
    "field_drifted": ("1 if the survey is beyond a limit of field_drift.", lambda part: part.drifted),
}
_FLAG_RATES: dict[str, tuple[str, Callable[[FieldSummary], dict[str, float]]]] = {
    "field_flag_rate": ("The share of the survey's tiles that are flagged.", lambda part: part.flag_rates),
    "field_flag_rate_validated": ("That share of the validated tiles.", lambda part: part.validated_flag_rates),
}
_DURATIONS: dict[str, tuple[str, Callable[[TriggerTotals], Histogram]]] = {
    "run_duration_seconds": ("How long runners ran.", lambda totals: totals.run_duration),
    "queue_duration_seconds": ("How long runs waited for their runner.", lambda totals: totals.queue_duration),
}


class LedgerCollector(Collector):
    """The metrics that change only when their ledger does. It always gives the same families, in the same order."""

    def __init__(self, ledgers: Mapping[Key, LedgerCopy]) -> None:
        self._ledgers = [(_ledger_labels(key, ledger), ledger) for key, ledger in ledgers.items()]
        self._totals = [
            ((*labels, trigger), totals)
            for labels, ledger in self._ledgers
            for trigger, totals in ledger.totals().items()
        ]

    def collect(self) -> Iterator[Metric]:
        yield from self._last_run()
        yield from self._slices()
        yield from self._field_drift()
        yield from self._all_runs()
        yield from self._outstanding()

    def _last_run(self) -> Iterator[Metric]:
        runs = [(labels, totals.latest) for labels, totals in self._totals]
        for name, (description, read) in _GAUGES.items():
            yield _gauge(name, description, _RUN, ((labels, read(run)) for labels, run in runs))

        failures = (((*labels, each), getattr(run.failures, each, 0)) for labels, run in runs for each in SEVERITIES)
        yield _gauge("assertion_failures", "Checks that failed in the last run.", (*_RUN, "severity"), failures)

        watched = (((*labels, check), failed) for labels, run in runs for check, failed in run.watched_checks.items())
        yield _gauge("check_failed", "1 if the last run failed this check.", (*_RUN, "check"), watched)

        for name, (description, read_all) in _MODEL_METRICS.items():
            values = (
                ((*labels, *_name_and_class(metric)), value)
                for labels, run in runs
                for metric, value in read_all(run).items()
            )
            yield _gauge(name, description, (*_RUN, "name", "class"), values)

    def _slices(self) -> Iterator[Metric]:
        parts = [
            ((*labels, part.column, part.value), part)
            for labels, totals in self._totals
            for part in totals.latest.slices
        ]
        for name, (description, read_all) in _SLICE_METRICS.items():
            values = (
                ((*labels, *_name_and_class(metric)), value)
                for labels, part in parts
                for metric, value in read_all(part).items()
            )
            yield _gauge(name, description, (*_SLICE, "name", "class"), values)

    def _field_drift(self) -> Iterator[Metric]:
        parts = [
            ((*labels, part.column, part.value), part)
            for labels, totals in self._totals
            for part in totals.latest.field_drift
        ]
        for name, (description, read) in _FIELD_GAUGES.items():
            values = ((labels, value) for labels, part in parts if (value := read(part)) is not None)
            yield _gauge(name, description, _SLICE, values)
        for name, (description, read_all) in _FLAG_RATES.items():
            rates = (((*labels, defect), rate) for labels, part in parts for defect, rate in read_all(part).items())
            yield _gauge(name, description, (*_SLICE, "class"), rates)

    def _all_runs(self) -> Iterator[Metric]:
        runs = CounterMetricFamily("defectgate_runs", "Finished runs.", labels=(*_RUN, "result"))
        for labels, totals in self._totals:
            for result in get_args(GateResult):
                runs.add_metric((*labels, result), totals.runs.get(result, 0))
        yield runs

        for name, (description, read) in _DURATIONS.items():
            family = HistogramMetricFamily(f"defectgate_{name}", description, labels=_RUN)
            for labels, totals in self._totals:
                buckets = [(bound, read(totals).buckets.get(bound, 0)) for bound in BUCKETS]
                family.add_metric(labels, buckets, read(totals).seconds)
            yield family

    def _outstanding(self) -> Iterator[Metric]:
        unrecorded = ((labels, ledger.unrecorded) for labels, ledger in self._ledgers)
        yield _gauge("unrecorded_verdicts", "Verdicts that the ledger has not taken yet.", _LEDGER, unrecorded)

        pending, lost = Counter[Labels](), dict[Labels, float]()
        for labels, ledger in self._ledgers:
            for notice in ledger.notices:
                addressed = (*labels, notice.receiver)
                pending[addressed] += notice.state == "Pending"
                if notice.state == "Failed":
                    lost[addressed] = max(lost.get(addressed, 0), notice.updated_at.timestamp())
        names = (*_LEDGER, "receiver")
        yield _gauge("notices_pending", "Notices that wait for this receiver.", names, pending.items())
        yield _gauge(
            "notice_failure_timestamp_seconds", "When a notice was last refused or given up.", names, lost.items()
        )


@dataclass(frozen=True)
class OperatorState(Collector):
    """The metrics that change with the time or with the operator's work, as of one moment."""

    ledgers: Mapping[Key, LedgerCopy]
    scheduled: Mapping[Key, datetime]
    active_runs: Mapping[str, int]
    reachable: Mapping[str, bool]
    failing_tests: Sequence[Key]

    def collect(self) -> Iterator[Metric]:
        now = datetime.now(UTC)
        labels = {key: _ledger_labels(key, ledger) for key, ledger in self.ledgers.items()}
        waivers = (
            (labels[key], sum(waiver.in_force(now) for waiver in ledger.spec.waivers))
            for key, ledger in self.ledgers.items()
        )
        yield _gauge("waivers_in_force", "Waivers that have not expired.", _LEDGER, waivers)

        due = ((labels[key], time.timestamp()) for key, time in self.scheduled.items() if key in labels)
        description = "When the earliest unfinished scheduled run is or was due."
        yield _gauge("schedule_due_timestamp_seconds", description, _LEDGER, due)

        failing = Counter(key.namespace for key in self.failing_tests)
        for name, description, label, values in (
            ("active_runs", "Runs that hold or await a slot.", "state", self.active_runs),
            ("namespace_reachable", "1 if this namespace of the settings can be listed.", _NAMESPACE, self.reachable),
            ("stuck_tests", "Tests whose reconciling keeps failing.", _NAMESPACE, failing),
        ):
            yield _gauge(name, description, [label], (([key], value) for key, value in values.items()))


@dataclass(frozen=True)
class AdmissionState(Collector):
    pods: Mapping[tuple[str, str, str], int]
    unwritten_namespaces: Sequence[str]

    def collect(self) -> Iterator[Metric]:
        description = "Marked pods, by where their checkpoint stands now."
        yield _gauge("gated_pods", description, (_NAMESPACE, "model", "standing"), self.pods.items())
        description = "1 while the API server cannot be told of this namespace's verdicts."
        yield _gauge("admission_stale", description, [_NAMESPACE], (([name], 1) for name in self.unwritten_namespaces))


def _gauge(name: str, description: str, label_names: Labels, samples: Iterable[tuple[Labels, float]]) -> Metric:
    family = GaugeMetricFamily(f"defectgate_{name}", description, labels=label_names)
    for labels, value in samples:
        family.add_metric(labels, value)
    return family


def _ledger_labels(key: Key, ledger: LedgerCopy) -> Labels:
    return key.namespace, ledger.spec.model_name, ledger.spec.channel


def _name_and_class(metric: str) -> tuple[str, str]:
    per_class = _PER_CLASS.fullmatch(metric)
    return (per_class["name"], per_class["class"]) if per_class else (metric, "")

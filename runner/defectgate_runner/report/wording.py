"""What the formats of a report say alike."""

from dataclasses import dataclass

from defectgate_api.report import SEVERITIES, Conventions, GateResult, Report, Status
from defectgate_runner.phrases import listing

VERDICTS: dict[GateResult, str] = {"PASS": "Passed", "FAIL": "Blocked", "ERROR": "Could not be judged"}
CONVENTIONS: dict[Conventions | None, str] = {
    "proven": "Conventions: proven by this checkpoint's reference outputs.",
    "baseline": "Conventions: proven for a baseline, and only declared for this checkpoint.",
    "declared": "Conventions: only declared. No reference outputs prove that the gate runs the model as you do.",
}
FINDINGS_IN_VIEW = 4
MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "ap": "AP",
    "ap50": "AP at IoU 0.5",
    "best_threshold": "Best threshold",
}


def printable(text: str) -> str:
    """Spells out control characters, which XML forbids and which can hide or reorder what a reader sees."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


@dataclass(frozen=True)
class MetricCell:
    value: float
    baseline: float | None
    change: float | None
    """From the baseline; None without one, or where it would show as zero."""
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class MetricTable:
    columns: list[str]
    rows: dict[str, list[MetricCell | None]]
    compared: bool

    @property
    def has_intervals(self) -> bool:
        return any(cell and cell.interval for row in self.rows.values() for cell in row)


def metric_cell(key: str, metrics: dict[str, float], before: dict[str, float]) -> MetricCell | None:
    if key not in metrics:
        return None
    value, low, high = metrics[key], metrics.get(f"{key}_low"), metrics.get(f"{key}_high")
    # A threshold that moved is neither better nor worse.
    change = 0 if key.endswith("threshold") else round(value - before.get(key, value), 3)
    return MetricCell(value, before.get(key), change or None, None if low is None or high is None else (low, high))


def metric_table(report: Report) -> MetricTable:
    before = report.baseline.baseline.metrics if report.baseline and report.baseline.baseline else {}
    prefixes = {name: f"class_{name}_" for name in report.model.defects} | {"mean of classes": "macro_"}
    measures = [name for name in MEASURES if any(prefix + name in report.metrics for prefix in prefixes.values())]

    rows = {
        name: [metric_cell(prefix + measure, report.metrics, before) for measure in measures]
        for name, prefix in prefixes.items()
    }
    return MetricTable(
        [MEASURES[measure] for measure in measures],
        {name: row for name, row in rows.items() if any(row)},
        bool(before),
    )


def review_rule(report: Report) -> str | None:
    if (found := report.uncertainty) is None:
        return None
    point = found.operating
    return (
        f"At a threshold of {point.threshold:g}, {point.automation_rate:.0%} of the tiles are cleared without a person "
        f"(a perfect model clears {found.perfect_automation_rate:.0%}). Missed defects: "
        f"{found.spread['missed_defect'].tiles}; needless reviews: {found.spread['needless_review'].tiles}."
    )


def run_facts(report: Report) -> dict[str, str]:
    facts = {
        "Checkpoint": report.checkpoint_uri,
        "Version": report.checkpoint_version,
        "SHA-256": report.checkpoint_sha256,
        "Model digest": report.model_sha256,
        "Conventions": report.conventions,
        "Served": report.served.address if report.served else None,
        "Served SHA-256": report.served.sha256 if report.served else None,
        "Commit": report.commit_sha,
        "Branch": report.source.branch,
        "Channel": report.channel,
        "Baseline": report.baseline.note if report.baseline else None,
        "Profile": report.policy.profile,
        "Data": report.data_version,
        "Run": report.run_id,
        "Time": report.timestamp.isoformat(" ", "seconds"),
        "Stored at": report.report_uri,
    }
    return {name: value for name, value in facts.items() if value}


def check_counts(report: Report) -> str:
    statuses = [assertion.status for assertion in report.assertions.values()]
    words: dict[Status, str] = {"ERROR": "crashed", "PASS": "passed", "SKIP": "skipped"}
    causes = [finding.severity for _, finding in report.causes() if finding.status == "FAIL"]
    symptoms = len(report.findings()) - len(report.causes())
    counts: list[tuple[str, int]] = [(severity, causes.count(severity)) for severity in SEVERITIES]
    counts += [("explained by those", symptoms), *((word, statuses.count(status)) for status, word in words.items())]
    return "Checks: " + (", ".join(f"{count} {word}" for word, count in counts if count) or "none ran")


def also_explains(report: Report, cause: str) -> str | None:
    symptoms = [check_id for check_id, _ in report.symptoms_of(cause)]
    return f"This also explains {listing(symptoms)}." if symptoms else None

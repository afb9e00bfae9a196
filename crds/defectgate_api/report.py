"""The JSON report of one run. Every other format is rendered from it."""

import math
from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from defectgate_api.field_drift import FieldDrift
from defectgate_api.frames import MarkedFrame
from defectgate_api.record import Record
from defectgate_api.spec import Profile, Trigger
from defectgate_api.spec.model import ModelSpec
from defectgate_api.spec.policy import GateSpec, Severity, SourceSpec
from defectgate_api.spec.served import ServedPrecision, model_url
from defectgate_api.uncertainty import Uncertainty

GateResult = Literal["PASS", "FAIL", "ERROR"]
Status = Literal["PASS", "FAIL", "SKIP", "ERROR"]
Conventions = Literal["proven", "baseline", "declared"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
EXIT_CODES: dict[GateResult, int] = {"PASS": 0, "FAIL": 1, "ERROR": 3}
EXIT_USAGE = 2


class Assertion(Record):
    status: Status
    severity: Severity
    detail: str = Field(description="What was measured and the limit, or why the check was skipped.")
    remediation: str = Field("", description="Likely causes and what to do; set on FAIL and ERROR.")
    caused_by: str | None = Field(None, description="The id of the finding that this one is a symptom of.")


class RunError(Record):
    reason: str = Field(description="A CamelCase word for the cause, such as AccessDenied.")
    detail: str = Field(description="What went wrong.")
    remediation: str = Field(description="What to do about it.")
    retryable: bool = Field(False, description="Whether the same run may succeed later with nothing changed.")


class Inference(Record):
    tiles: int = Field(0, description="Distinct inputs scored.")
    computed: int = Field(0, description="Those that went through the backbone in this run.")

    def __add__(self, other: "Inference") -> "Inference":
        return Inference(tiles=self.tiles + other.tiles, computed=self.computed + other.computed)


class Policy(Record):
    sha256: str = Field(description="Digest of the spec fields that decide the verdict.")
    profile: Profile
    gate: GateSpec
    held: bool = Field(False, description="Whether an operator held the gate to the policy in force.")


class Reference(Record):
    """An earlier model, with its metrics on this run's data."""

    run_id: str
    checkpoint_sha256: str
    checkpoint_version: str | None = None
    metrics: dict[str, float] = {}


class TrendPoint(Record):
    timestamp: datetime
    checkpoint_sha256: str
    metrics: dict[str, float]


class BaselineOutcome(Record):
    note: str = Field(description="What this run did to the baseline, and why.")
    promoted: bool = False
    sequence: int | None = Field(None, description="The entry of the audit trail that makes this model the baseline.")
    baseline: Reference | None = None
    anchor: Reference | None = None
    history: list[TrendPoint] = Field([], description="The latest earlier baselines on this data, oldest first.")


class Curve(Record):
    recall: list[float]
    precision: list[float]


class Confusion(Record):
    labels: list[str] = Field(description="The judged classes, then `intact`.")
    counts: list[list[int]] = Field(description="Rows are true labels; columns are predicted ones.")


class NotableTile(Record):
    name: str
    truth: list[str] = Field(description="Its true defects; empty for an intact tile.")
    flagged: list[str]
    flagged_by_baseline: list[str] | None = None
    wrong: bool
    changed: bool = Field(description="Whether the baseline flags it differently.")
    scores: dict[str, float]
    thumbnail: str = Field(description="A base64 JPEG.", pattern=r"^[A-Za-z0-9+/=]*$")


class Evaluation(Record):
    curves: dict[str, Curve] = Field(description="Precision against recall, by class.")
    confusion: Confusion
    conditions: dict[str, dict[str, float]] = Field(
        description="Share of tiles judged right, by condition and then by class or `intact`."
    )
    tiles: list[NotableTile] = Field(description="A sample of the tiles that are wrong or changed.")


class SliceMetrics(Record):
    column: str
    value: str
    tiles: int = Field(description="Those that were scored.")
    examples: dict[str, int] = Field(description="The scored tiles that hold each class.")
    metrics: dict[str, float] = Field(description="Named as the report's own. A class that is absent here has none.")
    baseline_metrics: dict[str, float] = Field({}, description="The baseline's, on the same tiles.")

    def classes_worst_first(self) -> list[str]:
        """By their largest drop from the baseline, for which more examples are more evidence, and then by F1."""

        def rank(name: str) -> tuple[float, float]:
            keys = [key for kind in ("f1", "recall", "ap") if (key := f"class_{name}_{kind}") in self.metrics]
            drop = max([0, *(self.baseline_metrics.get(key, 0) - self.metrics[key] for key in keys)])
            return -drop * math.sqrt(self.examples[name]), self.metrics[keys[0]] if keys else 1

        return sorted((name for name, count in self.examples.items() if count), key=rank)


class ServedTile(Record):
    name: str
    truth: list[str]
    flagged: list[str] = Field(description="By the checkpoint.")
    flagged_as_served: list[str]
    difference: float = Field(description="The largest between its two sets of scores.")
    thumbnail: str = Field(description="A base64 JPEG.", pattern=r"^[A-Za-z0-9+/=]*$")


class Served(Record):
    """The export, or the model on an endpoint, that was compared with the checkpoint."""

    uri: str | None = None
    sha256: str | None = Field(None, description="Of the export, followed by its external data.")
    endpoint: str | None = None
    model: str | None = None
    version: str | None = None
    precision: ServedPrecision | None = None
    flipped: list[str] = Field([], description="The tiles that it flags differently.")
    tiles: list[ServedTile] = Field([], description="A sample of the tiles that changed most.")

    @property
    def address(self) -> str:
        return self.uri or model_url(self.endpoint, self.model, self.version)


class Report(Record):
    schema_version: Literal[1] = 1
    pipeline_id: str | None = None
    run_id: str
    timestamp: datetime
    scope: str = "local"
    model_name: str
    channel: str
    trigger: Trigger
    commit_sha: str | None = None
    source: SourceSpec = SourceSpec()
    checkpoint_uri: str
    checkpoint_version: str | None = None
    files_beside: list[str] = Field([], description="Files beside the checkpoint that stated settings.")
    checkpoint_sha256: str | None = None
    weights_sha256: str | None = Field(None, description="Digest of the tensors, however they were saved.")
    model_sha256: str | None = Field(
        None, description="Digest of the whole model: its head, backbone, ensemble members and model section."
    )
    served: Served | None = None
    synthetic_data_version: str
    dataset_sha256: str | None = Field(None, description="The value for `dataset.sha256` that pins this data.")
    data_version: str | None = Field(None, description="Identifies the tiles and labels that were scored.")
    model: ModelSpec
    conventions: Conventions | None = Field(
        None,
        description="Whether reference outputs proved the model section for this checkpoint (proven), for an earlier "
        "baseline (baseline), or never (declared).",
    )
    policy: Policy
    gate_result: GateResult
    gate_score: Literal[0, 1] = Field(description="1 blocks the model.")
    summary: str = Field(description="The verdict's reason in one sentence.")
    error: RunError | None = Field(None, description="Why the model could not be judged; set on ERROR.")
    assertions: dict[str, Assertion] = Field(description="By check id, causes before their symptoms.")
    metrics: dict[str, float] = {}
    slices: list[SliceMetrics] = Field([], description="Worst first.")
    inference: Inference = Inference()
    baseline: BaselineOutcome | None = None
    evaluation: Evaluation | None = None
    frames: list[MarkedFrame] = Field([], description="A few whole frames, those with the most errors first.")
    field_drift: FieldDrift | None = None
    uncertainty: Uncertainty | None = None
    notes: list[str] = []
    report_uri: str | None = Field(None, description="Where the store keeps this report.")
    store_error: RunError | None = Field(None, description="Why the store did not take this report.")
    environment: dict[str, str] = Field({}, description="`device` and the versions of the libraries.")
    timings: dict[str, float] = Field({}, description="Seconds by stage, and `total`.")

    def findings(self) -> list[tuple[str, Assertion]]:
        return findings(self.assertions)

    def causes(self) -> list[tuple[str, Assertion]]:
        """The findings that are no symptom of another."""
        return [(check_id, finding) for check_id, finding in self.findings() if not finding.caused_by]

    def symptoms_of(self, cause: str) -> list[tuple[str, Assertion]]:
        return [(check_id, finding) for check_id, finding in self.findings() if finding.caused_by == cause]

    def as_error(self, error: RunError) -> "Report":
        """The same run, ended by something that kept its pass from taking effect."""
        unmoved = {"note": "The baseline stays, because this run did not pass.", "promoted": False, "sequence": None}
        baseline = self.baseline and self.baseline.model_copy(update=unmoved)
        verdict = {"gate_result": "ERROR", "gate_score": 1, "summary": error.detail, "error": error}
        return self.model_copy(update={**verdict, "baseline": baseline})

    def failure_counts(self) -> dict[Severity, int]:
        return failure_counts(self.assertions)


def findings(assertions: dict[str, Assertion]) -> list[tuple[str, Assertion]]:
    """The checks that failed or crashed, gravest first."""
    found = [item for item in assertions.items() if item[1].status in ("FAIL", "ERROR")]
    return sorted(found, key=lambda item: SEVERITIES.index(item[1].severity))


def failure_counts(assertions: dict[str, Assertion]) -> dict[Severity, int]:
    failed = [assertion.severity for assertion in assertions.values() if assertion.status == "FAIL"]
    return {severity: failed.count(severity) for severity in SEVERITIES}

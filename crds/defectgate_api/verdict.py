"""The short form of a report: what a status, a ledger and a notice need."""

from typing import Literal, Self

from pydantic import Field, model_validator

from defectgate_api.report import Conventions, GateResult, Report, RunError
from defectgate_api.slices import FieldSummary, SliceSummary, furthest_slices, worst_slices
from defectgate_api.spec import Profile
from defectgate_api.spec.policy import GateSpec, Severity
from defectgate_api.stored import Stored, clip

_MAX_FINDINGS = 20
_MAX_METRICS = 160
# These have alerts of their own, so they travel apart from the findings, of which a long list is cut short.
_WATCHED_CHECKS = ("metric_trend", "embedding_drift", "field_drift")
_ENSEMBLE_METRICS = ("uncertainty", "defect_recall", "automation_rate", "calibration_error")


class Finding(Stored):
    id: str = Field(description="The check's id.")
    severity: Severity = Field(description="How much the finding counts.")
    detail: str = Field(description="What was measured, and the limit.")
    remediation: str = Field("", description="Likely causes and what to do.")


class Failures(Stored):
    fatal: int = Field(0, description="Failed checks that end the run.")
    critical: int = Field(0, description="Failed checks that count against maxCritical.")
    warning: int = Field(0, description="Failed checks that count against maxWarnings.")
    info: int = Field(0, description="Failed checks that never block.")


class AppliedPolicy(Stored):
    sha256: str = Field(description="Digest of the spec fields that decide the verdict.")
    profile: Profile = Field(description="The profile that ran.")
    max_critical: int = Field(description="Critical failures that were tolerated.")
    max_warnings: int = Field(description="Warnings that were tolerated.")
    overrides: int = Field(description="Checks whose limits or severity the spec replaced.")
    held: bool | None = Field(None, description="True if the runner confirmed that they loosen no policy.")

    @property
    def binds(self) -> bool:
        """False if the author may have loosened the gate, as release 0.2.0 allowed."""
        built_in = GateSpec()
        tolerant = self.max_critical > built_in.max_critical or self.max_warnings > built_in.max_warnings
        return bool(self.held) or not (tolerant or self.overrides)


class Outcome(Stored):
    """The fields of a verdict that a status shows as they are."""

    gate_result: GateResult | None = Field(None, description="PASS, FAIL, or ERROR when it could not be judged.")
    failures: Failures | None = Field(None, description="Failed checks by severity.")
    failed_assertions: list[Finding] = Field([], description="The gravest causes; the report also has their symptoms.")
    metrics: dict[str, float] = Field({}, description="The headline metrics; the report has them all.")
    slices: list[SliceSummary] = Field([], description="The worst slices, worst first; the report has them all.")
    field_drift: list[FieldSummary] = Field([], description="The unlabelled survey, and then its furthest slices.")
    checkpoint_sha256: str | None = Field(None, description="SHA-256 of the file that was judged.")
    model_sha256: str | None = Field(
        None, description="Digest of the whole model: its head, backbone, ensemble members and model section."
    )
    checkpoint_version: str | None = Field(None, description="What a movable name resolved to.")
    conventions: Conventions | None = Field(
        None, description="proven by this checkpoint's reference outputs, by a baseline's, or only declared."
    )
    read_beside: bool | None = Field(
        None, description="True if a file beside the checkpoint, which no digest pins, stated settings."
    )
    served_sha256: str | None = Field(None, description="SHA-256 of the export that was compared with it.")
    served_endpoint: str | None = Field(None, description="The endpoint, model and version that were compared with it.")
    policy: AppliedPolicy | None = Field(None, description="The policy that the verdict was reached under.")
    device: str | None = Field(None, description="Where the model ran.")
    report_uri: str | None = Field(None, description="The full report in the store.")
    store_error: str | None = Field(None, description="Why the store did not take this run's report, if it did not.")
    mlflow_error: str | None = Field(None, description="Why MLflow did not take it, if the checkpoint is from there.")


class Verdict(Outcome):
    kind: Literal["verdict"] = "verdict"
    run_id: str
    gate_result: GateResult
    summary: str
    error: RunError | None = None
    baseline_metrics: dict[str, float] = Field({})
    anchor_metrics: dict[str, float] = Field({})
    watched_checks: dict[str, bool] = Field({})

    @model_validator(mode="after")
    def _has_its_evidence(self) -> Self:
        if (self.gate_result == "ERROR") != (self.error is not None):
            raise ValueError("an ERROR, and no other result, names its cause")
        if self.gate_result == "PASS" and not (self.checkpoint_sha256 and self.policy):
            raise ValueError("a PASS names its checkpoint and its policy")
        return self

    @classmethod
    def of_error(cls, run_id: str, error: RunError) -> Self:
        return cls(run_id=run_id, gate_result="ERROR", summary=clip(error.detail, 500), error=clipped(error))

    @classmethod
    def of_report(cls, report: Report) -> Self:
        # Each class's intervals would treble the status, and push out what the alerts need.
        names = [name for name in report.metrics if name.startswith("macro_") or not name.endswith(("_low", "_high"))]
        metrics = {name: report.metrics[name] for name in sorted(names, key=_prominence)[:_MAX_METRICS]}
        baseline, anchor = (report.baseline.baseline, report.baseline.anchor) if report.baseline else (None, None)
        gate = report.policy.gate
        return cls(
            run_id=report.run_id,
            gate_result=report.gate_result,
            summary=clip(report.summary, 500),
            error=report.error and clipped(report.error),
            failures=Failures(**report.failure_counts()),
            failed_assertions=[
                Finding(
                    id=check,
                    severity=found.severity,
                    detail=clip(found.detail, 300),
                    remediation=clip(found.remediation, 300),
                )
                for check, found in report.causes()[:_MAX_FINDINGS]
            ],
            metrics=_rounded(metrics, metrics),
            slices=worst_slices(report.slices),
            field_drift=furthest_slices(report.field_drift),
            baseline_metrics=_rounded(baseline.metrics if baseline else {}, metrics),
            anchor_metrics=_rounded(anchor.metrics if anchor else {}, metrics),
            watched_checks={
                check: found.status == "FAIL"
                for check, found in report.assertions.items()
                if check in _WATCHED_CHECKS and found.status in ("PASS", "FAIL")
            },
            checkpoint_sha256=report.checkpoint_sha256,
            model_sha256=report.model_sha256,
            checkpoint_version=report.checkpoint_version and clip(report.checkpoint_version, 128),
            conventions=report.conventions,
            read_beside=bool(report.files_beside) or None,
            served_sha256=report.served.sha256 if report.served else None,
            served_endpoint=clip(report.served.address, 300) if report.served and report.served.endpoint else None,
            policy=AppliedPolicy(
                sha256=report.policy.sha256,
                profile=report.policy.profile,
                max_critical=gate.max_critical,
                max_warnings=gate.max_warnings,
                overrides=len(gate.overrides),
                held=report.policy.held or None,
            ),
            device=report.environment.get("device"),
            report_uri=report.report_uri,
            store_error=report.store_error and report.store_error.reason,
        )


class Receipt(Stored):
    """The answer of a run that judges nothing."""

    kind: Literal["receipt"] = "receipt"
    run_id: str
    note: str
    checkpoint_sha256: str | None = None


def clipped(error: RunError) -> RunError:
    return error.model_copy(update={"detail": clip(error.detail, 500), "remediation": clip(error.remediation, 400)})


def _prominence(metric: str) -> int:
    if metric.endswith(("_low", "_high")):
        return 3
    if metric.startswith("macro_") or metric in _ENSEMBLE_METRICS:
        return 0
    return 1 if metric.startswith("class_") and metric.endswith(("_f1", "_ap")) else 2


def _rounded(values: dict[str, float], names: dict[str, float]) -> dict[str, float]:
    return {name: float(f"{values[name]:.4g}") for name in names if name in values}

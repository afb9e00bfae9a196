"""The status of a DefectHeadSmokeTest."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from defectgate_api.ledger import LedgerAddition
from defectgate_api.report import RunError
from defectgate_api.spec import Trigger
from defectgate_api.stored import Stored
from defectgate_api.verdict import Outcome

Phase = Literal["Pending", "Running", "Passed", "Failed", "Error"]
FINAL_PHASES: tuple[Phase, ...] = ("Passed", "Failed", "Error")


class Condition(Stored):
    type: str = Field(description="Ready, Reconciling, Stalled or Finished.")
    status: Literal["True", "False"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="The status's reason.")
    message: str = Field(description="The status's message.")
    observed_generation: int = Field(description="The generation of the spec that this describes.")
    last_transition_time: datetime = Field(description="When the condition last changed between True and False.")


class ShardProgress(Stored):
    total: int = Field(description="Shards that the dataset is divided into.")
    done: int = Field(0, description="Those that have stored their part.")
    running: int = Field(0, description="Those that are at work.")
    started_at: datetime | None = Field(None, description="When the first of them started.")
    error: RunError | None = Field(None, description="What stopped them, which the judging pod then reports.")

    @property
    def finished(self) -> bool:
        return self.done >= self.total or self.error is not None


class ShardSlots(Stored):
    held: int = Field(0, description="Run slots that the shards hold.")
    wanted: int = Field(0, description="Run slots that they could use.")
    idle_since: datetime | None = Field(None, description="Since when no shard has been at work.")


class Attempt(Stored):
    number: int = Field(1, description="Counts from 1 within a run.")
    queued_at: datetime = Field(description="When it began, or will begin, to wait for a run slot.")
    admitted_at: datetime | None = Field(None, description="When it got its slot.")
    slot: Literal["Released", "Wanted"] | None = Field(
        None, description="Released while its pod cannot start; Wanted once it can, until it has a slot again."
    )
    shard_slots: ShardSlots | None = Field(None, description="Present until the shards are done and one pod judges.")
    pod_shape: str | None = Field(None, description="Digest of the spec fields that decide whether its pod can start.")
    job_name: str | None = Field(None, description="Its Job.")
    job_uid: str | None = Field(None, description="Set once the Job is known to exist.")
    started_at: datetime | None = Field(None, description="When the runner's container started.")


class RunStatus(Stored):
    id: str = Field(description="Names the run in the store and the ledger.")
    number: int = Field(description="Counts this resource's runs from 1.")
    trigger: Trigger = Field(description="release, branch or schedule.")
    rerun: str | None = Field(None, description="The last value of the rerun annotation that was acted on.")
    look_only: bool = Field(False, description="True for a run that only checks whether the checkpoint has changed.")
    recheck: bool | None = Field(None, description="True for a run that follows a pass whose policy has changed.")
    requeued: bool | None = Field(None, description="True if an attempt was stopped for starting without a slot.")
    attempt: Attempt | None = Field(None, description="The attempt in progress; absent when the run is over.")
    shards: ShardProgress | None = Field(None, description="How far the shards are, if the run has any.")
    attempts: int = Field(0, description="Attempts that have ended.")
    last_job_name: str | None = Field(None, description="The run's latest Job, for its log.")

    @property
    def retries_used(self) -> int:
        return self.attempts - bool(self.requeued)


class SmokeTestStatus(Outcome):
    observed_generation: int = Field(-1, description="The generation of the spec that this status describes.")
    phase: Phase | None = Field(None, description="Failed means that the model is bad; Error, that it was not judged.")
    reason: str | None = Field(None, description="One CamelCase word for why the test is in this phase.")
    message: str | None = Field(None, description="The cause and, where there is one, the fix.")
    conditions: list[Condition] = Field([], description="Ready is True only when this generation passed.")
    gate_score: int | None = Field(None, description="0 lets the model through; 1 blocks it.")
    start_time: datetime | None = Field(None, description="When the run that gives the verdict was requested.")
    completion_time: datetime | None = Field(None, description="When it ended.")
    next_schedule_time: datetime | None = Field(None, description="When the next scheduled run is due.")
    last_unchanged_time: datetime | None = Field(None, description="When onlyIfChanged last found no change.")
    ledger: str | None = Field(None, description="The DefectHeadLedger that keeps this model's verdicts.")
    policy_sha256: str | None = Field(
        None, description="Digest of the policy that this spec asks for, the chart's defaults included."
    )
    owner_policy_sha256: str | None = Field(
        None, description="Digest of the owner's and the cluster's policy for this test, if any is written."
    )
    run: RunStatus | None = Field(None, description="The latest run.")
    unpinned_inputs: list[str] = Field(
        [], description="Spec fields whose content no digest pins. While there are any, no earlier pass is reused."
    )
    ledger_error: str | None = Field(
        None, description="Why the ledger lacks verdicts, if it does. Until it has them, no earlier pass is reused."
    )
    unrecorded: list[LedgerAddition] = Field([], description="Verdicts under this test's name that the ledger lacks.")

    def passed_under(self, policy_sha256: str | None) -> bool:
        applied = self.policy
        return self.phase == "Passed" and applied is not None and applied.sha256 == policy_sha256 and applied.binds

"""The fields that only the operator acts on."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from defectgate_api.spec.base import Name, Section

MAX_SHARDS = 256
_DAY = 86400

ObjectName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]
Quantity = Annotated[str, StringConstraints(pattern=r"^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$", max_length=16)]
Cron = Annotated[
    str, StringConstraints(pattern=r"^(@(hourly|daily|weekly|monthly|yearly)|(\S+ +){4}\S+)$", max_length=128)
]


class Amounts(Section):
    cpu: Quantity | None = Field(None, description='Processor cores, as text: "2" or "500m".')
    memory: Quantity | None = Field(None, description="Memory, such as 4Gi.")


class Resources(Section):
    requests: Amounts = Field(Amounts(), description="What the pod reserves.")
    limits: Amounts = Field(Amounts(), description="What the pod may use at most.")


class RunnerSpec(Section):
    gpus: int = Field(1, ge=0, le=8, description="GPUs that the Job requests; 0 runs on the CPU.")
    shards: int | None = Field(
        None, ge=1, le=MAX_SHARDS, description="Pods that embed the dataset in parts, before one pod judges."
    )
    template: Name = Field("default", description="The administrator's pod settings to run with.")
    resources: Resources = Field(Resources(), description="Replaces the template's processor and memory amounts.")
    retries: int = Field(3, ge=0, le=10, description="Further attempts after an infrastructure fault.")
    queue_timeout_seconds: int = Field(
        _DAY // 4, ge=1, le=7 * _DAY, description="How long an attempt may wait for a run slot or for its queue."
    )
    start_timeout_seconds: int = Field(
        900, ge=1, le=_DAY, description="How long an attempt may then wait for a node, its image and its Secret."
    )
    run_timeout_seconds: int = Field(1800, ge=1, le=_DAY, description="How long the runner may run.")


class ClusterFields(Section):
    credentials_secret: ObjectName | None = Field(None, description="A Secret in this namespace with the S3 settings.")
    runner: RunnerSpec = Field(RunnerSpec(), description="How the Job runs.")
    schedule: Cron | None = Field(None, description="Runs the test again at these times: five cron fields.")
    time_zone: str = Field("UTC", max_length=64, description="The schedule's IANA time zone, such as Europe/Oslo.")
    only_if_changed: bool = Field(
        False, description="Skips a scheduled run while the uri still leads to the checkpoint that was last judged."
    )
    suspend: bool = Field(False, description="Stops the current run and starts no other.")
    notify: list[Name] = Field([], max_length=10, description="The administrator's receivers that hear of verdicts.")
    log_to_mlflow: bool | None = Field(
        None, description="Unless this is false, a checkpoint from MLflow gets its verdict and report logged there."
    )

    @model_validator(mode="after")
    def _change_check_has_a_schedule(self) -> Self:
        if self.only_if_changed and not self.schedule:
            raise ValueError("onlyIfChanged needs a schedule that says when to look")
        return self

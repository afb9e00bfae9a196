"""The administrator's settings, which the chart writes to a file."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from defectgate_api.parsing import SpecError, parse_as, parse_spec
from defectgate_api.policy import SECTIONS, ClusterPolicy, PolicyTerms
from defectgate_api.spec.base import Name, Section
from defectgate_api.spec.cluster import MAX_SHARDS
from defectgate_operator.kube.manifests import Json, merged
from defectgate_operator.notify.receivers import Receiver
from defectgate_operator.settings_file import load_settings

# Completes a spec that is read for its other fields.
NO_CHECKPOINT: Json = {"checkpoint": {"uri": "unknown"}}


class Template(Section):
    """Everything about a runner pod that a test's author may not choose."""

    namespaces: list[str] = Field([])
    secrets: list[str] = Field([])
    secret_keys: list[str] = Field([])
    stores: list[str] = Field([])
    endpoints: list[str] = Field([])
    allowed_paths: list[str] = Field([])
    max_shards: int = Field(16, ge=1, le=MAX_SHARDS)

    image: str = Field(min_length=1)
    cpu_image: str = Field(min_length=1)
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[Json] = Field([])
    command: list[str] = Field(["defectgate", "run", "--job"])
    env: list[Json] = Field([])
    resources: Json = Field({})
    gpu_resource: str = "nvidia.com/gpu"

    queue_name: str = ""
    service_account_name: str = ""
    runtime_class_name: str = ""
    priority_class_name: str = ""
    node_selector: dict[str, str] = Field({})
    tolerations: list[Json] = Field([])
    affinity: Json = Field({})
    pod_labels: dict[str, str] = Field({})
    pod_annotations: dict[str, str] = Field({})
    pod_security_context: Json = Field({})

    cache_volume: Json = Field({})
    volumes: list[Json] = Field([])
    volume_mounts: list[Json] = Field([])
    sidecars: list[Json] = Field([])


class Config(Section):
    cluster_name: Name = "cluster"
    namespaces: list[str] = Field([])
    max_concurrent_runs: int = Field(8, ge=1)
    retry_backoff_seconds: int = Field(10, ge=0)
    job_retention_seconds: int = Field(86400, ge=0)
    keep_jobs: int = Field(3, ge=0)
    ledger_retention_seconds: int = Field(90 * 86400, ge=1)
    resync_seconds: int = Field(30, ge=1)
    spec_defaults: Json = Field({})
    policy: ClusterPolicy = ClusterPolicy()
    templates: dict[Name, Template]
    admission: bool = True
    receivers: dict[Name, Receiver] = Field({})
    receiver_credentials: str = "/etc/defectgate-receivers"

    @property
    def cluster_terms(self) -> Json:
        """What the cluster's policy states. A default gate is part of it, or any author could replace that."""
        default_gate = {name: value for name, value in self.spec_defaults.items() if name == "gate" and value}
        return merged(default_gate, self.policy.stated())

    @model_validator(mode="before")
    @classmethod
    def _templates_inherit(cls, raw: Any) -> Any:
        if not isinstance(raw, dict) or not isinstance(raw.get("templates"), dict):
            return raw
        own = {key: value for key, value in raw.items() if key != "templateDefaults"}
        return merged({"templates": dict.fromkeys(raw["templates"], raw.get("templateDefaults", {}))}, own)

    @model_validator(mode="after")
    def _defaults_are_a_spec(self) -> Self:
        try:
            parse_spec(self.spec_defaults | NO_CHECKPOINT)
        except SpecError as error:
            raise ValueError(f"specDefaults: {error}") from None
        return self

    @model_validator(mode="after")
    def _policy_fits_the_defaults(self) -> Self:
        defaults = {name: value for name, value in self.spec_defaults.items() if name in SECTIONS}
        try:
            parse_as(PolicyTerms, merged(defaults, self.cluster_terms))
        except SpecError as error:
            raise ValueError(f"policy, over specDefaults: {error}") from None
        return self

    @model_validator(mode="after")
    def _receivers_name_their_namespaces(self) -> Self:
        for name, receiver in self.receivers.items():
            if not receiver.namespaces:
                raise ValueError(f'receivers.{name}.namespaces: list those that may use it, or "*" for all')
        return self


def load_config(path: Path) -> Config:
    return load_settings(Config, path)

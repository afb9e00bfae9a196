"""The DefectHeadPolicy and the cluster's policy: what a test's author may tighten and may not loosen."""

from typing import Any, Literal

from pydantic import Field

from defectgate_api.spec import Profile, SmokeTestSpec
from defectgate_api.spec.analysis import AnalysisSpec
from defectgate_api.spec.base import Location, Name, Section
from defectgate_api.spec.cluster import MAX_SHARDS
from defectgate_api.spec.dataset import DatasetSpec
from defectgate_api.spec.ensemble import EnsembleSpec
from defectgate_api.spec.model import ModelSpec
from defectgate_api.spec.policy import BaselineSpec, GateSpec
from defectgate_api.spec.reference import ReferenceSpec
from defectgate_api.spec.served import ServedSpec

Requirement = Literal["checkpoint.sha256", "served", "ensemble.members", "referenceOutputs", "analysis"]


class PolicyTerms(Section):
    """Each section has the form and the defaults that it has in a test."""

    model: ModelSpec = Field(ModelSpec(), description="Model settings to fix, such as classes and threshold.")
    served: ServedSpec | None = Field(None, description="The endpoint that every checkpoint is compared with.")
    dataset: DatasetSpec | None = Field(None, description="The labelled images; absent means the synthetic set.")
    reference_outputs: ReferenceSpec | None = Field(None, description="The trainer's outputs, if they never move.")
    analysis: AnalysisSpec | None = Field(None, description="The pipeline's table, if it never moves.")
    ensemble: EnsembleSpec | None = Field(None, description="Makes the model an ensemble, and fixes what it states.")
    profile: Profile = Field("smoke", description="The lightest profile that a test may use.")
    gate: GateSpec = Field(GateSpec(), description="The floors and the required checks.")
    store: Location | None = Field(None, description="The store that holds the baseline, if not the chart's.")
    baseline: BaselineSpec = Field(BaselineSpec(), description="The channel, and what may start or reset its history.")
    requires: list[Requirement] = Field([], max_length=16, description="Fields that every test must give.")
    max_shards: int | None = Field(None, ge=1, le=MAX_SHARDS, description="The most that runner.shards may be.")

    def stated(self) -> dict[str, Any]:
        """What was written down, without the defaults."""
        return self.model_dump(
            mode="json", include=set(PolicyTerms.model_fields), exclude_unset=True, exclude_none=True
        )


class ClusterPolicy(PolicyTerms):
    owner_required: bool = False


class OwnerPolicy(PolicyTerms):
    model_name: Name = Field(description="The tests' spec.modelName.")
    other_models: list[Name] = Field(
        [], max_length=256, description="Models that may be tested in this namespace with no policy of their own."
    )


SECTIONS = frozenset(
    field.alias or name for name, field in PolicyTerms.model_fields.items() if name in SmokeTestSpec.model_fields
)
"""The parts of a test's spec that a policy can state."""

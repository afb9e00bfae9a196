"""The spec of a DefectHeadSmokeTest."""

import hashlib
import json
from typing import Literal, Self

from pydantic import Field, model_validator

from defectgate_api.spec.analysis import AnalysisSpec
from defectgate_api.spec.base import Artifact, Location, Name
from defectgate_api.spec.cluster import ClusterFields
from defectgate_api.spec.dataset import DatasetSpec
from defectgate_api.spec.ensemble import EnsembleSpec
from defectgate_api.spec.model import ModelSpec
from defectgate_api.spec.policy import BaselineSpec, GateSpec, SourceSpec
from defectgate_api.spec.reference import ReferenceSpec
from defectgate_api.spec.served import ServedSpec

Profile = Literal["quick", "smoke", "full"]
Trigger = Literal["release", "branch", "schedule"]

_POLICY_FIELDS = {"model", "dataset", "reference_outputs", "analysis", "ensemble", "profile", "gate", "baseline"}
_POLICY_FIELDS |= {"served"}
# These are newer than the digest. Counting their defaults would outdate every stored pass.
_COUNTED_WHEN_USED = ("crop_rounding", "resize_with", "layers", "normalize")


class SmokeTestSpec(ClusterFields):
    model_name: Name = Field("defect-head", description="History and metrics are keyed by this name.")
    checkpoint: Artifact = Field(description="The checkpoint to judge.")
    model: ModelSpec = Field(ModelSpec(), description="What the checkpoint must be.")
    served: ServedSpec | None = Field(None, description="The export or endpoint that must score as the checkpoint.")
    dataset: DatasetSpec | None = Field(None, description="Labelled images; absent means the synthetic set.")
    reference_outputs: ReferenceSpec | None = Field(
        None, description="A CSV file of the trainer's own outputs on known images, which the gate must reproduce."
    )
    analysis: AnalysisSpec | None = Field(None, description="A tile and frame table that your pipeline wrote.")
    ensemble: EnsembleSpec | None = Field(None, description="Further members, calibration and the review rule.")
    profile: Profile = Field("smoke", description="quick tries no other light or scale; full scores every image.")
    gate: GateSpec = Field(GateSpec(), description="What blocks the model.")
    store: Location | None = Field(None, description="Where reports, history, baselines and embeddings are kept.")
    baseline: BaselineSpec = Field(BaselineSpec(), description="What the model is compared with.")
    source: SourceSpec = Field(SourceSpec(), description="Where the checkpoint came from.")

    @property
    def on_channel_branch(self) -> bool:
        return self.source.branch in (None, self.baseline.channel, f"refs/heads/{self.baseline.channel}")

    @property
    def shard_count(self) -> int:
        """1 if a single pod does it all, as it does for the small synthetic set."""
        return (self.dataset and self.runner.shards) or 1

    def trigger(self, *, scheduled: bool) -> Trigger:
        if scheduled:
            return "schedule"
        return "release" if self.on_channel_branch else "branch"

    def policy_sha256(self) -> str:
        """A digest of everything but the checkpoint that decides the verdict."""
        policy = self.model_dump(mode="json", include=_POLICY_FIELDS, exclude_none=True)
        for name in _COUNTED_WHEN_USED:
            if getattr(self.model, name) == (field := ModelSpec.model_fields[name]).default:
                del policy["model"][field.alias]
        if self.model.threshold == 0.5 and "threshold" in self.model.model_fields_set:
            # Written down, the default overrules a checkpoint's own thresholds.
            policy["thresholdIsSet"] = True
        return hashlib.sha256(json.dumps(policy, sort_keys=True).encode()).hexdigest()

    def unpinned_inputs(self) -> list[str]:
        """The fields, beside the checkpoint, whose content can change while the policy's digest stays the same."""
        members = self.ensemble.members if self.ensemble else []
        pinnable = {
            "model.backboneWeights": self.model.backbone_weights,
            "dataset": self.dataset,
            "served": self.served,
        }
        pinnable |= {f"ensemble.members[{index}]": member for index, member in enumerate(members)}
        pinnable |= {f"baseline.healthy[{index}]": each for index, each in enumerate(self.baseline.healthy or [])}
        unpinnable = {
            "dataset.unlabelled": self.dataset and self.dataset.unlabelled,
            "dataset.trainingList": self.dataset and self.dataset.training_list,
            "dataset.frameSheet": self.dataset and self.dataset.frame_sheet,
            "referenceOutputs": self.reference_outputs,
            "analysis": self.analysis,
        }
        unpinned = [field for field, given in pinnable.items() if given and not given.sha256]
        return unpinned + [field for field, given in unpinnable.items() if given]

    @model_validator(mode="after")
    def _excused_classes_exist(self) -> Self:
        excused = set(self.dataset.excuse) if self.dataset else set()
        if unknown := excused - set(self.model.defects):
            raise ValueError(f"dataset.excuse names {', '.join(sorted(unknown))}, which model.classes does not")
        if excused == set(self.model.defects):
            raise ValueError("dataset.excuse names every class, so nothing would be judged")
        return self

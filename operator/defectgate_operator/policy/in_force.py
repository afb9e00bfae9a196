"""The policy that one model and channel is held to: its owner's, within the cluster's, over the built-in gate."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from defectgate_api import names
from defectgate_api.parsing import SpecError, parse_as
from defectgate_api.policy import SECTIONS, OwnerPolicy, PolicyTerms
from defectgate_api.policy.bound import LOOSER_THAN_POLICY, GateBound
from defectgate_api.policy.loosening import Loosening, loosenings, missing, slice_of
from defectgate_api.report import RunError
from defectgate_api.spec import SmokeTestSpec
from defectgate_api.spec.policy import BaselineSpec
from defectgate_api.stored import clip
from defectgate_operator.config import Config
from defectgate_operator.kube.manifests import Json, dig, merged

REFUSALS = (LOOSER_THAN_POLICY, "NoPolicy", "InvalidPolicy")

_CLUSTER = "the cluster's policy"
_EVERY_SECTION = {each.alias or name for name, each in SmokeTestSpec.model_fields.items()}


@dataclass(frozen=True)
class PolicyInForce:
    defaults: Json
    cluster: Json
    """What the cluster's policy states."""
    owner: Json | None = None
    owner_name: str = ""
    fault: RunError | None = None
    """Why nothing can be judged under this name."""

    @property
    def sha256(self) -> str | None:
        """None if no policy is written."""
        if not (self.cluster or self.fault or self.owner is not None):
            return None
        written = [self.cluster, self.owner, self.fault and self.fault.detail]
        return hashlib.sha256(json.dumps(written, sort_keys=True).encode()).hexdigest()

    @cached_property
    def stated(self) -> Json:
        return _layered(self.cluster, self.owner or {})

    @cached_property
    def terms(self) -> PolicyTerms:
        return self._over_defaults(self.stated)

    @cached_property
    def bounds(self) -> list[GateBound]:
        has_gate = self.owner is not None or "gate" in self.cluster
        own = GateBound(source=self._source, gate=self.terms.gate, covers="blocking" if has_gate else "critical")
        if self.owner is None or "gate" not in self.cluster:
            return [own]
        return [GateBound(source=_CLUSTER, gate=self._over_defaults(self.cluster).gate, covers="named"), own]

    def under(self, authored: Json) -> Json:
        """The spec, with the policy's and then the administrator's values for what its author has left out."""
        return _layered(merged(self.defaults, _sections(self.stated)), authored)

    def refusal(self, spec: SmokeTestSpec) -> RunError | None:
        if self.fault:
            return self.fault
        if lacking := [f"spec.{each}" for each in missing(spec, self.terms)]:
            return RunError(
                reason=LOOSER_THAN_POLICY,
                detail=f"The spec lacks {', '.join(lacking)}, which {self._source} requires.",
                remediation="Add it, or ask the policy's owner to change its `requires`.",
            )
        for source, terms in ((_CLUSTER, self.cluster), (self._source, self.stated)):
            if spec.shard_count > terms.get("maxShards", spec.shard_count):
                return too_many_shards(spec, source, terms["maxShards"], LOOSER_THAN_POLICY)
        # An owner's policy holds every section. The cluster's holds those that it states, and the gate is always held.
        whole = _EVERY_SECTION if self.owner is not None else {"gate", *self.cluster}
        if found := loosenings(spec, self.terms, self.stated, whole):
            return self.too_loose(found)
        if self.owner is None:
            return None
        # The owner's policy may itself be too loose. A higher maxCritical there would undo the cluster's floors.
        if found := loosenings(spec, self._over_defaults(self.cluster), self.cluster, {"gate"} & set(self.cluster)):
            return _too_loose(_CLUSTER, found, f"Remove the field from the test and from {self._source}.")
        return None

    def too_loose(self, found: Sequence[Loosening]) -> RunError:
        advice = f"Remove the field, or ask the model's owner to set it in a {names.POLICY_KIND}."
        return _too_loose(self._source, found, advice)

    @property
    def _source(self) -> str:
        if self.owner is not None:
            return f"the {names.POLICY_KIND} {self.owner_name}"
        return _CLUSTER if self.cluster else "the built-in policy"

    def _over_defaults(self, stated: Json) -> PolicyTerms:
        return parse_as(PolicyTerms, merged(_sections(self.defaults), stated))


def policy_in_force(policies: Sequence[Json], config: Config, model_name: str, channel: str) -> PolicyInForce:
    """`policies` are all those of the namespace."""
    defaults, cluster = config.spec_defaults, config.cluster_terms

    def refused(reason: str, detail: str, remediation: str) -> PolicyInForce:
        return PolicyInForce(defaults, cluster, fault=RunError(reason=reason, detail=detail, remediation=remediation))

    usual_channel = dig(merged(defaults, cluster), "baseline", "channel") or BaselineSpec().channel
    of_model = [each for each in policies if dig(each, "spec", "modelName") == model_name]
    own = [each for each in of_model if (dig(each, "spec", "baseline", "channel") or usual_channel) == channel]
    name = " and ".join(sorted(each["metadata"]["name"] for each in own))
    if own[1:]:
        return refused("InvalidPolicy", f"The policies {name} are for the same model and channel.", "Keep only one.")
    if own:
        try:
            in_force = PolicyInForce(defaults, cluster, parse_as(OwnerPolicy, own[0]["spec"]).stated(), name)
            _ = in_force.terms
        except SpecError as error:
            return refused("InvalidPolicy", f"In the {names.POLICY_KIND} {name}, {error}.", "Ask its owner to mend it.")
        return in_force

    # Under another name or channel a model would have no policy and no baseline, so it needs an owner's leave.
    if of_model:
        detail = f"spec.baseline.channel is {channel}, and no {names.POLICY_KIND} of {model_name} is for that channel."
        return refused("NoPolicy", detail, "Use a channel that has one, or ask the model's owner to add one.")
    exempt = any(model_name in (dig(each, "spec", "otherModels") or ()) for each in policies)
    if config.policy.owner_required or (policies and not exempt):
        detail = f"spec.modelName is {model_name}, and no {names.POLICY_KIND} in this namespace is for that model."
        return refused("NoPolicy", detail, "Use a name that `kubectl get dhp` lists, or ask an owner to add a policy.")
    return PolicyInForce(defaults, cluster)


def too_many_shards(spec: SmokeTestSpec, source: str, limit: int, reason: str) -> RunError:
    return RunError(
        reason=reason,
        detail=f"spec.runner.shards is {spec.shard_count}, and {source} allows {limit}.",
        remediation="Use fewer, or ask for a higher maxShards there.",
    )


def _sections(spec: Json) -> Json:
    return {name: value for name, value in spec.items() if name in SECTIONS}


def _layered(base: Json, over: Json) -> Json:
    """As `merged`, except that requirements and slice floors add up."""
    result = merged(base, over)
    if "requires" in base:
        result["requires"] = sorted({*base["requires"], *result["requires"]})
    inherited, own = (dig(each, "gate", "sliceFloors") for each in (base, over))
    if inherited and isinstance(own, list):
        restated = [slice_of(floor) for floor in own if isinstance(floor, dict)]
        result["gate"]["sliceFloors"] = own + [floor for floor in inherited if slice_of(floor) not in restated]
    return result


def _too_loose(source: str, found: Sequence[Loosening], advice: str) -> RunError:
    detail = clip(f"The spec is looser than {source}: {'; '.join(map(str, found))}.", 700)
    return RunError(reason=LOOSER_THAN_POLICY, detail=detail, remediation=advice)

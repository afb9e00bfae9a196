"""Joins an author's spec with the policy and the administrator's settings, and refuses what those do not allow."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from defectgate_api.ledger import LedgerSpec
from defectgate_api.parsing import SpecError, parse_spec, suggest
from defectgate_api.policy.loosening import Loosening
from defectgate_api.report import RunError
from defectgate_api.spec import SmokeTestSpec
from defectgate_operator.config import NO_CHECKPOINT, Config, Template
from defectgate_operator.kube.manifests import Json, dig, merged
from defectgate_operator.policy.cron import next_tick
from defectgate_operator.policy.in_force import REFUSALS, PolicyInForce, policy_in_force, too_many_shards

# The spec travels in an environment variable, which Linux limits to 128 KiB.
MAX_SPEC_BYTES = 96 * 1024
_DEFAULT_NAMES = parse_spec(NO_CHECKPOINT).model_dump(include={"model_name": True, "baseline": {"channel"}})


@dataclass(frozen=True)
class EffectiveSpec:
    spec: SmokeTestSpec
    """When the author's spec is invalid, only as much of it as says whose Error this is."""
    written: Json
    """The spec as written, over the policy and the administrator's defaults."""
    in_force: PolicyInForce
    permit: Template | RunError
    is_valid: bool = True

    @cached_property
    def policy_sha256(self) -> str | None:
        return self.spec.policy_sha256() if self.is_valid else None

    @property
    def is_refused_by_policy(self) -> bool:
        return isinstance(self.permit, RunError) and self.permit.reason in REFUSALS

    @property
    def ledger(self) -> LedgerSpec:
        return LedgerSpec(model_name=self.spec.model_name, channel=self.spec.baseline.channel)


def effective_spec(
    authored: Json, namespace: str, config: Config, now: datetime, policies: Sequence[Json] = ()
) -> EffectiveSpec:
    named = merged(merged(_DEFAULT_NAMES, config.spec_defaults), merged(config.cluster_terms, authored))
    in_force = policy_in_force(policies, config, named["modelName"], dig(named, "baseline", "channel"))
    written = in_force.under(authored)
    try:
        text = json.dumps([written, *(bound.to_json() for bound in in_force.bounds)])
        if len(text) + 5 * text.count("$") > MAX_SPEC_BYTES:
            raise SpecError(f"spec: it is larger than {MAX_SPEC_BYTES // 1024} KiB")
        spec = parse_spec(written)
        next_tick(spec, now)
    except SpecError as error:
        invalid = RunError(reason="InvalidSpec", detail=f"{error}".rstrip("."), remediation="")
        return EffectiveSpec(_identity(written), written, in_force, invalid, is_valid=False)
    return EffectiveSpec(spec, written, in_force, in_force.refusal(spec) or _permit(spec, namespace, config, in_force))


def _identity(written: Json) -> SmokeTestSpec:
    identity = dict(NO_CHECKPOINT)
    for part in (
        {"modelName": written.get("modelName")},
        {"baseline": {"channel": dig(written, "baseline", "channel")}},
        {"source": {"branch": dig(written, "source", "branch")}},
        # So that its receivers hear of the Error too.
        {"source": written.get("source")},
        {"checkpoint": {"uri": dig(written, "checkpoint", "uri")}},
        {"notify": written.get("notify")},
    ):
        try:
            parse_spec(identity | part)
        except SpecError:
            continue
        identity |= part
    return parse_spec(identity)


def _permit(spec: SmokeTestSpec, namespace: str, config: Config, in_force: PolicyInForce) -> Template | RunError:
    usable = {name: each for name, each in config.templates.items() if namespace in (each.namespaces or [namespace])}
    template = usable.get(spec.runner.template)
    if template is None:
        return RunError(
            reason="TemplateNotAllowed",
            detail=f"This namespace may use no runner template named {spec.runner.template}.",
            remediation=f"Change spec.runner.template ({suggest(spec.runner.template, usable)})."
            if usable
            else "Ask the administrator to add the namespace to a template.",
        )
    if spec.credentials_secret not in (None, *template.secrets):
        return RunError(
            reason="SecretNotAllowed",
            detail=f"The runner template {spec.runner.template} does not list the Secret {spec.credentials_secret}.",
            remediation=f"Use one that it lists ({', '.join(template.secrets) or 'none'}), "
            "or ask the administrator to add this one.",
        )
    if spec.shard_count > template.max_shards:
        source = f"the runner template {spec.runner.template}"
        return too_many_shards(spec, source, template.max_shards, "TooManyShards")
    # A runner can reach more than an author can, and it sends the endpoint a token and the test images.
    endpoint = spec.served.endpoint if spec.served else None
    if endpoint and endpoint.rstrip("/") not in [each.rstrip("/") for each in template.endpoints]:
        return RunError(
            reason="EndpointNotAllowed",
            detail=f"The runner template {spec.runner.template} does not list the endpoint {endpoint}.",
            remediation=f"Use one that it lists ({', '.join(template.endpoints) or 'none'}), "
            "or ask the administrator to add this one to its endpoints.",
        )
    # A runner believes the verdicts, baselines and embeddings in its store, so an author may not bring one.
    stores = template.stores or [uri for uri in [dig(config.spec_defaults, "store", "uri")] if uri]
    if spec.store and spec.store.uri not in stores:
        return RunError(
            reason="StoreNotAllowed",
            detail=f"The runner template {spec.runner.template} does not allow the store {spec.store.uri}.",
            remediation=f"Use one that it allows ({', '.join(stores) or 'none'}), "
            "or ask the administrator to add this one to its stores.",
        )
    if spec.store is None and spec.baseline.mode != "none":
        return RunError(
            reason="NoStore",
            detail="Neither the spec nor the chart names a store, so there is no baseline to compare with.",
            remediation="Set the chart's specDefaults.store.uri, a spec.store.uri that the runner template lists, "
            "or spec.baseline.mode: none.",
        )
    if spec.store is None and spec.shard_count > 1:
        return RunError(
            reason="NoStore",
            detail="Neither the spec nor the chart names a store, so the shards have nowhere to put their parts.",
            remediation="Set the chart's specDefaults.store.uri or a spec.store.uri that the runner template lists, "
            "or remove spec.runner.shards.",
        )
    # That mode skips the critical comparisons, so an author may choose it only where there can be no baseline.
    if stores and spec.baseline.mode == "none" and in_force.terms.baseline.mode != "none":
        return in_force.too_loose([Loosening("baseline.mode", "none", in_force.terms.baseline.mode)])
    return template

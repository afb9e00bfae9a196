"""Kopf's part: it watches, and each event only updates the cache. It keeps no state on any resource."""

import itertools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import kopf

from defectgate_api import names
from defectgate_operator.kube.cache import ClusterCache
from defectgate_operator.kube.client import JOBS, PAGE_SIZE, PODS, POLICIES, TESTS
from defectgate_operator.kube.manifests import Json, Key

_CACHED = {kind.plural: kind for kind in (TESTS, POLICIES, JOBS, PODS)}


def kopf_registry(
    cache: ClusterCache,
    ledger_seen: Callable[[Json], Awaitable[None]],
    ledger_deleted: Callable[[Key], Awaitable[None]],
) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(kopf.login_via_client)

    @kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)
    @kopf.on.event(names.GROUP, names.VERSION, names.POLICY_PLURAL, registry=registry)
    @kopf.on.event("batch", "v1", "jobs", registry=registry)
    @kopf.on.event("v1", "pods", registry=registry)
    async def changed(event: kopf.RawEvent, resource: kopf.Resource, meta: kopf.Meta, **_: Any) -> None:
        if event["type"] == "DELETED":
            cache.saw_deleted(_CACHED[resource.plural], meta["uid"])
        else:
            cache.saw(_CACHED[resource.plural], dict(event["object"]))

    @kopf.on.event(names.GROUP, names.VERSION, names.LEDGER_PLURAL, registry=registry)
    async def ledger_changed(event: kopf.RawEvent, meta: kopf.Meta, **_: Any) -> None:
        if event["type"] == "DELETED":
            await ledger_deleted(Key(meta["namespace"], meta["name"]))
        else:
            await ledger_seen(dict(event["object"]))

    return registry


class _NoEssence(kopf.AnnotationsDiffBaseStorage):
    """At each event Kopf copies the object several times, for a diff that no handler here asks for."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None


class _EndlessBackoffs:
    """When Kopf runs out of retries it stops every watch, and one namespace that is deleted refuses for ever."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((1, 1, 2, 3, 5, 8, 13), itertools.repeat(30))


def kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    # Scanning needs the right to watch every CRD and namespace.
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoEssence()
    # An idle worker holds on to its object's last event.
    settings.queueing.idle_timeout = 0.1
    settings.networking.error_backoffs = _EndlessBackoffs()
    settings.watching.connect_timeout = 10
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.label_selectors["batch", "v1", "jobs"] = names.OWNER_LABEL
    settings.watching.label_selectors["v1", "pods"] = names.OWNER_LABEL
    return settings

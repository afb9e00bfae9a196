"""Keeps each namespace's conditions in step with its ledgers, the policy in force and the time."""

import asyncio
from collections import defaultdict
from datetime import datetime

from defectgate_api.ledger import LedgerSpec
from defectgate_operator.admission.conditions import Messages, messages_for, messages_in, status_with
from defectgate_operator.admission.standing import ModelStanding, model_standing
from defectgate_operator.clock import current_time
from defectgate_operator.kube.client import NAMESPACES, ApiError, Kube
from defectgate_operator.kube.manifests import Json, Key
from defectgate_operator.kube.shared_call import SharedCall
from defectgate_operator.kube.work_queue import WorkQueue
from defectgate_operator.ledger.copies import LedgerCopy
from defectgate_operator.ledger.ledgers import Ledgers
from defectgate_operator.policy.watched import WatchedPolicies

_WRITERS = 4


class Publisher:
    """Start it only after the first resync, or it would withdraw the passes that it has not read yet."""

    def __init__(self, kube: Kube, ledgers: Ledgers, policies: WatchedPolicies) -> None:
        self._kube = kube
        self._ledgers = ledgers
        self._policies = policies
        self._queue = WorkQueue("namespace")
        self._shared_update = SharedCall(self._update, rest=1)
        self._sources: dict[str, dict[str, list[LedgerCopy]]] = {}
        """The ledgers that each model's standing was worked out from, under the policies now in force."""
        self._published: dict[str, Messages] = {}
        self.models: dict[str, dict[str, ModelStanding]] = {}
        """By namespace, and then by model."""
        policies.on_change(self._policy_changed)
        ledgers.on_change = lambda key: self._wake(key.namespace)

    async def run(self) -> None:
        await asyncio.gather(*(self._queue.work(lambda key: self.publish(key.namespace)) for _ in range(_WRITERS)))

    def saw(self, namespace: Json) -> None:
        """Undoes what others have written, and withdraws the passes of ledgers that went while no operator ran."""
        name = namespace["metadata"]["name"]
        if messages_in(namespace) != self._published.get(name, {}):
            self._published.pop(name, None)
            self._wake(name)

    def failing(self) -> list[str]:
        return [key.namespace for key in self._queue.failing()]

    async def publish(self, namespace: str) -> datetime | None:
        """Returns when the next waiver ends."""
        await self._shared_update(namespace)
        models = self.models.get(namespace, {}).values()
        return min((until for model in models for until in model.waived_until.values()), default=None)

    async def publish_verdict(self, namespace: str) -> None:
        """A workload may follow the moment that its test shows a pass, so the API server must know first."""
        try:
            await self._shared_update(namespace)
        except ApiError as error:
            # The queue has been woken too, and goes on trying.
            if not error.is_refusal:
                raise

    async def _update(self, namespace: str) -> None:
        models = self.models[namespace] = self._standings(namespace)
        if (messages := messages_for(models)) != self._published.get(namespace):
            # A write may take effect although no answer comes.
            self._published.pop(namespace, None)
            await self._write(namespace, messages)
            self._published[namespace] = messages
        if not models:
            for each in (self.models, self._published, self._sources):
                each.pop(namespace, None)

    async def _write(self, name: str, messages: Messages) -> None:
        namespace = await self._kube.get(NAMESPACES, Key("", name))
        if namespace and messages_in(namespace) != messages:
            await self._kube.put_status(NAMESPACES, namespace, status_with(namespace, messages))

    def _standings(self, namespace: str) -> dict[str, ModelStanding]:
        by_model = defaultdict(list)
        for key, ledger in self._ledgers.copies.items():
            if key.namespace == namespace:
                by_model[ledger.spec.model_name].append(ledger)

        def policy_of(ledger: LedgerSpec) -> str | None:
            return self._policies.sha256(namespace, ledger.model_name, ledger.channel)

        standings, sources, now = {}, self._sources.get(namespace, {}), current_time()
        for model, ledgers in by_model.items():
            earlier = self.models[namespace][model] if sources.get(model) == ledgers else None
            standings[model] = (
                earlier if earlier and not earlier.waived_until else model_standing(ledgers, policy_of, now)
            )
        self._sources[namespace] = by_model
        return standings

    def _policy_changed(self, namespace: str) -> None:
        self._sources.pop(namespace, None)
        self._wake(namespace)

    def _wake(self, namespace: str) -> None:
        self._queue.wake(Key(namespace, ""))

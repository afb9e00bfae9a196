"""A dictionary with the API server's rules for versions and names, and watches that deliver only when told to."""

import asyncio
import copy
from collections import Counter
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from defectgate_operator.controller.burst import Burst
from defectgate_operator.controller.reconciler import Reconciler
from defectgate_operator.controller.resync import Resync
from defectgate_operator.controller.run_slots import RunSlots
from defectgate_operator.kube.cache import ClusterCache
from defectgate_operator.kube.client import JOBS, PODS, POLICIES, TESTS, ApiError
from defectgate_operator.kube.manifests import Key, merged
from defectgate_operator.kube.work_queue import WorkQueue
from defectgate_operator.ledger.ledgers import Ledgers
from defectgate_operator.monitoring.page import MetricsPage


class FakeApi:
    def __init__(self, clock):
        self.objects, self.calls, self.created = {}, Counter(), []
        self.undelivered = {TESTS: [], POLICIES: [], JOBS: [], PODS: []}
        self.lose_answer_to = None
        self.fault = lambda verb, kind, namespace: None
        """Gives the status code with which a request fails, and whether the request takes effect all the same."""
        self.version = 0
        self._clock = clock

    def of(self, kind):
        return [copy.deepcopy(each) for (its_kind, _), each in self.objects.items() if its_kind == kind]

    def store(self, kind, manifest):
        self.version += 1
        born = {"uid": f"uid-{self.version}", "creationTimestamp": self._clock().isoformat(), "generation": 1}
        manifest = merged(merged({"metadata": born}, manifest), {"metadata": {"resourceVersion": str(self.version)}})
        self.objects[kind, Key.of(manifest)] = copy.deepcopy(manifest)
        self.undelivered.get(kind, []).append(("changed", copy.deepcopy(manifest)))
        return manifest

    def remove(self, kind, manifest):
        if gone := self.objects.pop((kind, Key.of(manifest)), None):
            self.undelivered.get(kind, []).append(("deleted", gone))

    async def get(self, kind, key):
        await self._begin("get", kind, key.namespace)
        return copy.deepcopy(self.objects.get((kind, key)))

    async def list(self, kind, namespace, labelSelector="", **_):
        await self._begin("list", kind, namespace)
        wanted = dict(each.split("=") for each in labelSelector.split(",") if "=" in each)
        found = [each for each in self.of(kind) if namespace in (None, Key.of(each).namespace)]
        return [each for each in found if wanted.items() <= each["metadata"].get("labels", {}).items()]

    async def each(self, kind, namespace, **selectors):
        for manifest in await self.list(kind, namespace, **selectors):
            yield manifest

    async def create(self, kind, manifest):
        failure = await self._begin("create", kind, manifest["metadata"]["namespace"])
        if (kind, Key.of(manifest)) in self.objects:
            raise ApiError(409, "it exists")
        self.created.append((kind, manifest["metadata"]["name"]))
        return self._answer(kind, self.store(kind, manifest), failure)

    async def put(self, kind, manifest):
        return await self._update(kind, manifest, manifest)

    async def put_status(self, kind, manifest, status):
        return await self._update(kind, manifest, {"status": status})

    async def resize(self, job, parallelism):
        stored = self.objects[JOBS, Key.of(job)]
        return await self._update(JOBS, stored, {"spec": stored["spec"] | {"parallelism": parallelism}})

    async def _update(self, kind, manifest, changes):
        failure = await self._begin("put", kind, Key.of(manifest).namespace)
        stored = self.objects.get((kind, Key.of(manifest)))
        if stored is None:
            raise ApiError(404, "it is gone")
        if stored["metadata"]["resourceVersion"] != manifest["metadata"]["resourceVersion"]:
            raise ApiError(409, "it has been modified")
        return self._answer(kind, self.store(kind, stored | changes), failure)

    async def delete(self, kind, manifest, **_):
        failure = await self._begin("delete", kind, manifest["metadata"]["namespace"])
        self.remove(kind, manifest)
        if failure:
            raise failure

    async def _begin(self, verb, kind, namespace):
        self.calls[verb, kind] += 1
        await asyncio.sleep(0)
        if fault := self.fault(verb, kind, namespace):
            code, takes_effect = fault
            if not takes_effect:
                raise ApiError(code, f"refused with {code}")
            return ApiError(code, "no answer came")
        return None

    def _answer(self, kind, manifest, failure):
        if failure:
            raise failure
        if self.lose_answer_to == kind:
            self.lose_answer_to = None
            raise ApiError(0, "no answer came")
        return manifest


def scraped(page):
    """A function that gives the values of a metric's series with certain labels."""

    async def text():
        return b"".join([piece async for piece in page.pieces()]).decode()

    samples = [sample for family in text_string_to_metric_families(asyncio.run(text())) for sample in family.samples]
    return lambda metric, /, **labels: [
        each.value for each in samples if each.name == f"defectgate_{metric}" and labels.items() <= each.labels.items()
    ]


class Operator:
    """One process's life, from its first list on. Its turns are taken one by one, when the test says."""

    def __init__(self, api, config):
        self._api, self.woken, self.is_behind = api, [], False
        self.slots, self.ledgers = RunSlots(config.max_concurrent_runs, self.woken.append), Ledgers(api)
        self.burst = Burst(self.woken.append, lambda: -1 if self.is_behind else 32)
        self.cache = ClusterCache(api, self.woken.append, self.burst.run_changed)
        self._reconciler = Reconciler(api, config, self.slots, self.ledgers, self.cache, self.burst, self.woken.append)
        self.lister = Resync(self.cache, config, WorkQueue("test"), self._reconciler, self.ledgers)
        self._page = MetricsPage(self.ledgers, list)
        self.resync()

    def retry_ledgers(self):
        for key in list(self.ledgers.backlogs):
            with suppress(ApiError):
                asyncio.run(self.ledgers.write(key))

    def metric(self, name, /, **labels):
        return scraped(self._page)(name, **labels)

    def resync(self):
        asyncio.run(self.lister.list_everything())

    def hear(self, *kinds, events=None):
        for kind in kinds:
            backlog = self._api.undelivered[kind]
            for change, manifest in backlog[:events]:
                if change == "deleted":
                    self.cache.saw_deleted(kind, manifest["metadata"]["uid"])
                else:
                    self.cache.saw(kind, manifest)
            del backlog[:events]

    def turn(self, key):
        """Whether it went through."""
        try:
            asyncio.run(self._reconciler.reconcile(key))
        except ApiError:
            return False
        return True

    def turns_together(self, keys):
        async def together():
            await asyncio.gather(*map(self._reconciler.reconcile, keys))

        asyncio.run(together())

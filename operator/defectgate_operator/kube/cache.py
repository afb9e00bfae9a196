"""The operator's copy of the tests, policies, Jobs and pods. It may lag, but never behind its own writes."""

from collections.abc import AsyncIterator, Callable

from defectgate_api import names
from defectgate_operator.kube.client import JOBS, PODS, POLICIES, TESTS, Kind, Kube
from defectgate_operator.kube.manifests import Json, Key, dig, is_owned_by, without_field_managers
from defectgate_operator.kube.object_store import ObjectStore, Versions
from defectgate_operator.kube.observed import Observed
from defectgate_operator.kube.shared_call import SharedCall
from defectgate_operator.kube.smoke_tests import read_status

_JOB_FIELDS = ("suspend", "completions", "parallelism")


class ClusterCache:
    def __init__(self, kube: Kube, wake: Callable[[Key], None], run_changed: Callable[[Key], None]) -> None:
        """`wake` is told of each test that a watch or a list shows changed, and `run_changed` if its Job or pod has."""
        self._kube = kube
        self._wake = wake
        self._run_changed = run_changed
        self._stores = {
            TESTS: ObjectStore(Key.of, without_field_managers),
            POLICIES: ObjectStore(_namespace, without_field_managers),
            JOBS: ObjectStore(_owner, _trimmed_job),
            PODS: ObjectStore(_owner, _trimmed_pod),
        }
        self._invalid: set[Key] = set()
        self.read_policies = SharedCall(self._list_policies)
        self.policy_listeners: list[Callable[[str], None]] = []
        """Each is told the namespace in which a policy was added, changed or deleted."""

    def get(self, key: Key) -> Observed | None:
        """The test as it was last seen, or None if it has to be read."""
        tests = [] if key in self._invalid else self._stores[TESTS].group(key)
        if not tests:
            return None
        owner = Key(key.namespace, tests[-1]["metadata"]["uid"])
        return _observed(tests[-1], self._stores[JOBS].group(owner), self._stores[PODS].group(owner))

    def policies(self, namespace: str) -> list[Json]:
        return self._stores[POLICIES].group(Key(namespace, ""))

    def invalidate(self, key: Key) -> None:
        self._invalid.add(key)

    async def read(self, key: Key) -> Observed | None:
        """The test as the API server has it now, or None if it is gone."""
        self._invalid.discard(key)
        tests = self._stores[TESTS]
        before = tests.versions_in_group(key)
        test = await self._kube.get(TESTS, key)
        for uid in before:
            if uid != dig(test, "metadata", "uid"):
                tests.drop(uid)
        if test is None:
            return None
        tests.take(test, before)
        if read_status(test).run is None:
            return Observed(test)
        owner = Key(key.namespace, test["metadata"]["uid"])
        # Pods first: a pod is released only after its Job has recorded its end, so the Job then explains its absence.
        pods = await self._owned(PODS, owner)
        return _observed(test, await self._owned(JOBS, owner), pods)

    async def relist(self, kind: Kind, namespace: str | None) -> AsyncIterator[Json]:
        """Yields each object, and makes up for whatever a watch has missed."""
        before = self._stores[kind].versions_in_namespace(namespace)
        selectors = {} if kind in (TESTS, POLICIES) else {"labelSelector": names.OWNER_LABEL}
        async for manifest in self._kube.each(kind, namespace, **selectors):
            self.saw(kind, manifest, before)
            before.pop(manifest["metadata"]["uid"], None)
            yield manifest
        for uid in before:
            self.saw_deleted(kind, uid)

    def saw(self, kind: Kind, manifest: Json, supersedes: Versions | None = None) -> None:
        self._changed(kind, self._stores[kind].take(manifest, supersedes))

    def saw_deleted(self, kind: Kind, uid: str) -> None:
        group = self._stores[kind].drop(uid)
        if group and kind == TESTS:
            # The answer to a request that is under way could bring it back.
            self.invalidate(group)
        self._changed(kind, group)

    def forget(self, namespace: str) -> None:
        for store in self._stores.values():
            for uid in store.versions_in_namespace(namespace):
                store.drop(uid)

    def wrote(self, kind: Kind, manifest: Json) -> None:
        self._stores[kind].take(manifest)

    def deleted(self, kind: Kind, manifest: Json) -> None:
        self._stores[kind].drop(manifest["metadata"]["uid"])

    def _changed(self, kind: Kind, group: Key | None) -> None:
        if group is None:
            return
        if kind == POLICIES:
            for each in self._stores[TESTS].groups_in(group.namespace):
                self._wake(each)
            for listener in self.policy_listeners:
                listener(group.namespace)
        elif kind == TESTS:
            self._wake(group)
        elif test := self._stores[TESTS].locate(group.name):
            self._run_changed(test)

    async def _list_policies(self, namespace: str | None) -> None:
        async for _ in self.relist(POLICIES, namespace):
            pass

    async def _owned(self, kind: Kind, owner: Key) -> list[Json]:
        store = self._stores[kind]
        before = store.versions_in_group(owner)
        listed = await self._kube.list(kind, owner.namespace, labelSelector=f"{names.OWNER_LABEL}={owner.name}")
        for manifest in listed:
            store.take(manifest, before)
        for uid in before.keys() - {manifest["metadata"]["uid"] for manifest in listed}:
            store.drop(uid)
        return listed


def _observed(test: Json, jobs: list[Json], pods: list[Json]) -> Observed:
    return Observed(test, [job for job in jobs if is_owned_by(job, test["metadata"]["uid"])], pods)


def _namespace(manifest: Json) -> Key:
    return Key(manifest["metadata"]["namespace"], "")


def _owner(manifest: Json) -> Key:
    """The namespace and uid of its test: a pod names only its Job, but both carry that uid as a label."""
    return Key(manifest["metadata"]["namespace"], dig(manifest, "metadata", "labels", names.OWNER_LABEL) or "")


def _trimmed_job(job: Json) -> Json:
    return without_field_managers(job) | {"spec": {key: job["spec"].get(key) for key in _JOB_FIELDS}}


def _trimmed_pod(pod: Json) -> Json:
    containers = [{"name": container["name"]} for container in pod["spec"]["containers"]]
    return without_field_managers(pod) | {"spec": {"nodeName": pod["spec"].get("nodeName"), "containers": containers}}

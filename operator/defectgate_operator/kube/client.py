"""The Kubernetes API, in plain JSON: the client's typed models cost far more time and memory than they give here."""

import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.request import getproxies

import aiohttp
from kubernetes.aio import client, config

from defectgate_api import names
from defectgate_operator.kube.manifests import Json, Key, without_field_managers

_TIMEOUT_SECONDS = 15.0
# Small, since a parsed page takes several times its size, and at start every kind is listed at once.
PAGE_SIZE = 50


class Kind(NamedTuple):
    root: str
    plural: str

    def path(self, namespace: str | None, *rest: str) -> str:
        return "/".join([self.root, *(["namespaces", namespace] if namespace else []), self.plural, *rest])


TESTS = Kind(f"/apis/{names.API_VERSION}", names.PLURAL)
LEDGERS = Kind(f"/apis/{names.API_VERSION}", names.LEDGER_PLURAL)
POLICIES = Kind(f"/apis/{names.API_VERSION}", names.POLICY_PLURAL)
JOBS = Kind("/apis/batch/v1", "jobs")
PODS = Kind("/api/v1", "pods")
NAMESPACES = Kind("/api/v1", "namespaces")
EVENTS = Kind("/api/v1", "events")
LEASES = Kind("/apis/coordination.k8s.io/v1", "leases")


class ApiError(Exception):
    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        """A code of 0 means that no answer came."""
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after

    @property
    def is_conflict(self) -> bool:
        return self.code == 409

    @property
    def is_about_missing_namespace(self) -> bool:
        return self.code == 404 and str(self).startswith('namespaces "')

    @property
    def is_refusal(self) -> bool:
        """Whether the server understood and said no, rather than being busy or away."""
        # A 500 is how an admission webhook that is down rejects.
        return self.code in (400, 403, 404, 413, 422, 500)


class Kube:
    def __init__(self, api: client.ApiClient, before_write: Callable[[], Awaitable[None]] | None = None) -> None:
        self._api = api
        self._before_write = before_write

    async def get(self, kind: Kind, key: Key) -> Json | None:
        try:
            return await self._call("GET", kind.path(*key))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def each(self, kind: Kind, namespace: str | None, **selectors: str) -> AsyncIterator[Json]:
        query = selectors | {"limit": str(PAGE_SIZE)}
        while True:
            page = await self._call("GET", kind.path(namespace), query=query)
            for item in page["items"]:
                yield item
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def list(self, kind: Kind, namespace: str, **selectors: str) -> list[Json]:
        return [item async for item in self.each(kind, namespace, **selectors)]

    async def create(self, kind: Kind, manifest: Json) -> Json:
        # Strict, so that a misspelt key in an administrator's template is refused, not dropped.
        path = kind.path(manifest["metadata"]["namespace"])
        return await self._call("POST", path, manifest, query={"fieldValidation": "Strict"})

    async def put(self, kind: Kind, manifest: Json) -> Json:
        """Fails with a conflict unless the object is still as it was read."""
        return await self._call("PUT", kind.path(*Key.of(manifest)), manifest)

    async def put_status(self, kind: Kind, manifest: Json, status: Json) -> Json:
        """Fails with a conflict unless the object is still as it was read."""
        body = without_field_managers(manifest) | {"status": status}
        return await self._call("PUT", kind.path(*Key.of(manifest), "status"), body)

    async def annotate(self, kind: Kind, key: Key, annotations: dict[str, str]) -> None:
        await self._call("PATCH", kind.path(*key), {"metadata": {"annotations": annotations}})

    async def resize(self, job: Json, parallelism: int) -> Json:
        change = {"metadata": {"uid": job["metadata"]["uid"]}, "spec": {"parallelism": parallelism}}
        return await self._call("PATCH", JOBS.path(*Key.of(job)), change)

    async def delete(self, kind: Kind, manifest: Json, *, if_unchanged: bool = False) -> None:
        fields = ["uid", "resourceVersion"] if if_unchanged else ["uid"]
        options = {
            "propagationPolicy": "Background",
            "preconditions": {field: manifest["metadata"][field] for field in fields},
        }
        try:
            await self._call("DELETE", kind.path(*Key.of(manifest)), options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    async def _call(
        self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None
    ) -> Json:
        if self._before_write and method != "GET":
            await self._before_write()
        _, url, headers, *_ = await self._api.param_serialize(
            method, path, query_params=list((query or {}).items()), auth_settings=["BearerToken"]
        )
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        try:
            response = await self._api.call_api(method, url, headers, body, _request_timeout=_TIMEOUT_SECONDS)
            text = await response.read()  # type: ignore[no-untyped-call]
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(0, f"the API server did not answer ({type(error).__name__})") from None
        if response.status < 300:
            return dict(json.loads(text))
        try:
            message = json.loads(text)["message"]
        except (ValueError, KeyError, TypeError):
            message = f"the API server answered {response.status}"
        retry_after = response.headers.get("Retry-After", "")
        raise ApiError(response.status, message, int(retry_after) if retry_after.isdigit() else 0)


@asynccontextmanager
async def connect(before_write: Callable[[], Awaitable[None]] | None = None) -> AsyncIterator[Kube]:
    # Trusting the environment costs each request a trip to a thread, which is worth it only to find a proxy.
    settings = client.Configuration(client_session_kwargs={"trust_env": "https" in getproxies()})
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
    else:
        await config.load_kube_config(client_configuration=settings)  # type: ignore[no-untyped-call]
    async with client.ApiClient(settings) as api:
        yield Kube(api, before_write)

"""The benchmark's own line to the API server, so that nothing is measured through the code under test."""

import asyncio
import json
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from defectgate_operator.kube.client import EVENTS, JOBS, LEDGERS, NAMESPACES, PODS, POLICIES, TESTS, Kind
from defectgate_operator.kube.manifests import Json
from tests.cluster.rig import settings
from tests.cluster.rig.node import Node

NAMESPACE = "load"

_COUNTED = {kind.plural for kind in (EVENTS, JOBS, LEDGERS, NAMESPACES, PODS, POLICIES, TESTS)}


class Api:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def create(self, kind: Kind, manifest: Json) -> None:
        async with self._session.post(kind.path(NAMESPACE), json=manifest) as response:
            await response.read()

    async def patch_status(self, kind: Kind, name: str, status: Json) -> None:
        path, headers = kind.path(NAMESPACE, name, "status"), {"Content-Type": "application/merge-patch+json"}
        async with self._session.patch(path, json={"status": status}, headers=headers) as response:
            await response.read()

    async def list(self, kind: Kind) -> list[Json]:
        async with self._session.get(kind.path(NAMESPACE)) as response:
            return list((await response.json())["items"])

    async def watch(self, kind: Kind, see: Callable[[Json, float], None]) -> None:
        """Passes on each state of each object, with the time at which it arrived."""
        version = "0"
        while True:
            query = {"watch": "1", "resourceVersion": version}
            async with self._session.get(kind.path(NAMESPACE), params=query, raise_for_status=False) as response:
                # The server's cache of a new kind takes a moment to fill.
                if response.status == 429:
                    await asyncio.sleep(0.2)
                    continue
                response.raise_for_status()
                async for line in response.content:
                    arrived, event = time.perf_counter(), json.loads(line)
                    assert event["type"] != "ERROR", event
                    version = event["object"]["metadata"]["resourceVersion"]
                    see(event["object"], arrived)

    async def requests(self) -> Counter[tuple[str, str]]:
        """The API server's own count of requests from all clients, by verb and resource."""
        counts = Counter[tuple[str, str]]()
        for sample in await self._samples("apiserver_request_total"):
            if sample.labels["resource"] in _COUNTED and sample.labels["verb"] != "WATCH":
                counts[sample.labels["verb"], sample.labels["resource"]] += int(sample.value)
        return counts

    async def _samples(self, metric: str) -> Sequence[Sample]:
        async with self._session.get("/metrics") as response:
            lines = [line for line in (await response.text()).splitlines() if line.startswith(metric)]
        return [sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples]


def writes(requests: Counter[tuple[str, str]]) -> int:
    return sum(count for (verb, _), count in requests.items() if verb not in ("GET", "LIST"))


@asynccontextmanager
async def connected(node: Node) -> AsyncIterator[Api]:
    trust = ssl.create_default_context(cafile=node.state / "node.crt")
    trust.load_cert_chain(node.state / "node.crt", node.state / "node.key")
    async with aiohttp.ClientSession(
        f"https://127.0.0.1:{settings.API_PORT}",
        connector=aiohttp.TCPConnector(ssl=trust),
        timeout=aiohttp.ClientTimeout(),
        raise_for_status=True,
        read_bufsize=2**20,
    ) as session:
        yield Api(session)


async def until(holds: Callable[[], object], seconds: float) -> bool:
    """Whether it came to hold in time."""
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return bool(holds())

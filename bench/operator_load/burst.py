"""Many tests at once, then the operator at rest, then its restart."""

import asyncio
import os
import time
from collections import Counter

import aiohttp

from bench.operator_load.api import Api, until, writes
from bench.operator_load.contenders import PORT, Contender, Process, numbered_test, running
from bench.operator_load.kubelet import Kubelet
from bench.operator_load.sightings import Sightings, watching
from defectgate_operator.kube.client import LEDGERS, TESTS
from tests.cluster.rig.node import Node

# Longer than the chart's resyncSeconds.
_REST_SECONDS = 32
_PATIENCE_SECONDS = 240


async def measure(api: Api, node: Node, contender: Contender, count: int, models: int, *, rest: bool) -> dict[str, str]:
    for component in ("kube-scheduler", "kubelet"):
        node.kill(component)
    async with asyncio.TaskGroup() as group, watching(api, Kubelet(api, group).see) as seen:
        with running(contender, node) as process:
            await _judge(api, seen, range(1), models)
            sharing = {name: Process(node.pid(name)) for name in ("kube-apiserver", "etcd", "kube-controller-manager")}
            sharing |= {"operator": process, "benchmark": Process(os.getpid())}
            before, cpu = await api.requests(), {name: each.cpu_seconds() for name, each in sharing.items()}
            seconds = await _judge(api, seen, range(1, count + 1), models)
            figures = {"seconds until all have passed": f"{seconds:.1f}", "CPU seconds": _used(sharing, cpu)}
            requests = await _settled(api) - before
            figures |= {
                "CPU seconds until Kubernetes is at rest": _used(sharing, cpu),
                "writes by all clients": _breakdown(requests, writes(requests), "POST", "PUT", "PATCH", "DELETE"),
                "reads by all clients": _breakdown(requests, requests.total() - writes(requests), "GET", "LIST"),
            }
            if contender.slots:
                figures |= await _scrapes()
            if rest:
                figures |= await _at_rest(api, process)
            figures["peak MB"] = f"{process.peak_megabytes():.0f}"
        if contender.slots:
            with running(contender, node) as process:
                seconds = await _judge(api, seen, range(count + 1, count + 2), models)
                figures["seconds from a restart to a new verdict"] = f"{seconds:.1f}"
                figures["peak MB after it"] = f"{process.peak_megabytes():.0f}"
            counted = [each["status"]["triggers"]["release"]["runs"] for each in await api.list(LEDGERS)]
            assert sum(map(Counter, counted), Counter()) == {"PASS": len(seen.passed)}, "the ledgers miscount"
    assert all(len(jobs) == 1 for jobs in seen.jobs.values()), "a test was judged twice"
    return figures


async def _judge(api: Api, seen: Sightings, numbers: range, models: int) -> float:
    began = time.perf_counter()
    await asyncio.gather(*(api.create(TESTS, numbered_test(number, models)) for number in numbers))
    judged = await until(lambda: len(seen.passed) == numbers.stop, _PATIENCE_SECONDS)
    assert judged, f"only {len(seen.passed)} of {numbers.stop} tests had passed after {_PATIENCE_SECONDS} s"
    return max(seen.passed.values()) - began


async def _settled(api: Api) -> Counter[tuple[str, str]]:
    """The count of requests, once Kubernetes has finished its own accounting of the Jobs."""
    earlier, latest = Counter[tuple[str, str]](), await api.requests()
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while writes(latest - earlier):
            await asyncio.sleep(2)
            earlier, latest = latest, await api.requests()
    return latest


def _used(processes: dict[str, Process], earlier: dict[str, float]) -> str:
    used = {name: process.cpu_seconds() - earlier[name] for name, process in processes.items()}
    return f"{sum(used.values()):.1f} ({', '.join(f'{name} {seconds:.1f}' for name, seconds in used.items())})"


def _breakdown(requests: Counter[tuple[str, str]], total: int, *verbs: str) -> str:
    parts = [f"{verb} {resource} {count:,}" for (verb, resource), count in requests.most_common() if verb in verbs]
    return f"{total:,} ({', '.join(parts)})"


async def _scrapes() -> dict[str, str]:
    seconds = []
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for _ in range(5):
            began = time.perf_counter()
            async with session.get(f"http://127.0.0.1:{PORT}/metrics") as response:
                page = await response.read()
            seconds.append(time.perf_counter() - began)
    return {"slowest of 5 scrapes": f"{max(seconds):.3f} s for {len(page.splitlines()):,} lines"}


async def _at_rest(api: Api, process: Process) -> dict[str, str]:
    before, cpu = await api.requests(), process.cpu_seconds()
    await asyncio.sleep(_REST_SECONDS)
    requests = await api.requests() - before
    used = f"{writes(requests)} writes, {requests.total() - writes(requests)} reads"
    return {f"{_REST_SECONDS} s at rest": f"{used}, {process.cpu_seconds() - cpu:.1f} CPU seconds"}

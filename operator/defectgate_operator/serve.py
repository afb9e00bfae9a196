"""Puts the operator together, and runs it until it is told to stop or any part of it ends."""

import asyncio
import gc
import logging
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import kopf

from defectgate_operator.admission.publisher import Publisher
from defectgate_operator.admission.survey import Survey
from defectgate_operator.config import Config
from defectgate_operator.controller.burst import Burst
from defectgate_operator.controller.reconciler import Reconciler
from defectgate_operator.controller.resync import Resync, wait_until_listable
from defectgate_operator.controller.run_slots import RunSlots
from defectgate_operator.kube.cache import ClusterCache
from defectgate_operator.kube.client import connect
from defectgate_operator.kube.election import Candidate, Election, Leadership
from defectgate_operator.kube.watches import kopf_registry, kopf_settings
from defectgate_operator.kube.work_queue import WorkQueue
from defectgate_operator.ledger.ledgers import Ledgers
from defectgate_operator.monitoring.collectors import AdmissionState, OperatorState
from defectgate_operator.monitoring.page import MetricsPage
from defectgate_operator.monitoring.web import Endpoints
from defectgate_operator.notify.dispatcher import Dispatcher
from defectgate_operator.notify.transport import TIMEOUT_SECONDS
from defectgate_operator.policy.watched import WatchedPolicies

_WORKERS = 32
_LEDGER_WRITERS = 4
_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000
# Time for a receiver's answer and the write that follows it, within the pod's grace period.
_FINISHING_SECONDS = TIMEOUT_SECONDS + 2


def configure_logs(*, as_json: bool) -> None:
    kopf.configure(log_format=kopf.LogFormat.JSON if as_json else kopf.LogFormat.FULL)
    logging.captureWarnings(True)
    # Kopf reports each handled event there.
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)


async def serve(config: Config, port: int, candidate: Candidate | None) -> None:
    """Stands by until it is elected, and only then reads the cluster: a takeover is the same as a restart."""
    # By default the collector walks the imported modules, and each half-parsed object, again and again.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # The election has connections of its own, so that a renewal never waits behind other requests.
    async with connect() as kube:
        leadership = Election(kube, candidate) if candidate else Leadership()
        endpoints = Endpoints(leadership)

        async def campaign() -> None:
            await wait_until_listable(kube, config)
            await leadership.campaign()

        async def lead() -> None:
            await leadership.in_term()
            await _lead(config, leadership, endpoints)

        try:
            async with endpoints.listening(port):
                await _until_one_ends(campaign(), lead(), stop.wait())
        finally:
            await leadership.resign()


async def _until_one_ends(*parts: Coroutine[None, None, Any]) -> None:
    async with asyncio.TaskGroup() as group:
        _, others = await asyncio.wait(map(group.create_task, parts), return_when=asyncio.FIRST_COMPLETED)
        for task in others:
            task.cancel()


async def _lead(config: Config, leadership: Leadership, endpoints: Endpoints) -> None:
    async with connect(before_write=leadership.in_term) as kube:
        queue = WorkQueue("test")
        slots = RunSlots(config.max_concurrent_runs, queue.wake)
        ledgers = Ledgers(kube)
        burst = Burst(queue.wake, queue.spare_workers)
        cache = ClusterCache(kube, queue.wake, burst.run_changed)
        reconciler = Reconciler(kube, config, slots, ledgers, cache, burst, queue.wake)
        resync = Resync(cache, config, queue, reconciler, ledgers)
        dispatcher = Dispatcher(ledgers, config.receivers, Path(config.receiver_credentials), leadership)
        publisher = Publisher(kube, ledgers, WatchedPolicies(cache, config))
        survey = Survey(kube, config, publisher)
        ledgers.after_verdict = publisher.publish_verdict if config.admission else None

        async def admit() -> None:
            if config.admission:
                await resync.synced.wait()
                await asyncio.gather(publisher.run(), survey.run())

        async def work() -> None:
            await resync.synced.wait()
            await queue.work(reconciler.reconcile)

        def state() -> OperatorState:
            due, reachable = reconciler.schedule.due(), dict(resync.reachable)
            return OperatorState(dict(ledgers.copies), due, slots.load(), reachable, queue.failing())

        page = MetricsPage(ledgers, lambda: [state(), AdmissionState(survey.pods_by_standing(), publisher.failing())])
        endpoints.report_on(page, resync)

        async def run_parts() -> None:
            parts = [resync.run(burst), burst.keep_releasing(), dispatcher.run(), page.keep_rendering(), admit()]
            parts += [*(work() for _ in range(_WORKERS)), *(ledgers.keep_writing() for _ in range(_LEDGER_WRITERS))]
            async with asyncio.TaskGroup() as group:
                for part in parts:
                    group.create_task(part)

        registry = kopf_registry(cache, ledgers.saw, ledgers.refresh)

        async def hand_over() -> None:
            if leadership.leads:
                with suppress(TimeoutError):
                    await asyncio.wait_for(dispatcher.finish(), _FINISHING_SECONDS)
            await leadership.resign()

        await _beside_kopf(run_parts(), hand_over, registry, config)


async def _beside_kopf(
    work: Coroutine[None, None, None],
    hand_over: Callable[[], Awaitable[None]],
    registry: kopf.OperatorRegistry,
    config: Config,
) -> None:
    """Kopf takes over the signals."""
    async with asyncio.TaskGroup() as group:
        task = group.create_task(work)

        # When it stops, Kopf waits five seconds for every task that has begun since it started, ours included.
        @kopf.on.cleanup(registry=registry)
        async def stop(**_: Any) -> None:
            await hand_over()
            task.cancel()

        await kopf.operator(
            registry=registry,
            settings=kopf_settings(),
            standalone=True,
            clusterwide=not config.namespaces,
            namespaces=config.namespaces,
        )
        task.cancel()

"""Puts the operator together, and runs it until it is told to stop or any part of it ends."""

import asyncio
import logging
from collections.abc import Iterator
from pathlib import Path

import kopf

from defectgate_operator.config import Config
from defectgate_operator.handlers import kopf_registry, kopf_settings
from defectgate_operator.kube import connect
from defectgate_operator.ledgers import Ledgers
from defectgate_operator.metrics import metrics_page
from defectgate_operator.mirror import Mirror
from defectgate_operator.notify.dispatcher import Dispatcher
from defectgate_operator.reconciler import Reconciler
from defectgate_operator.resync import Resync
from defectgate_operator.scheduler import Scheduler
from defectgate_operator.web import listening

_WORKERS = 32


def configure_logs(*, as_json: bool) -> None:
    kopf.configure(log_format=kopf.LogFormat.JSON if as_json else kopf.LogFormat.FULL)
    logging.captureWarnings(True)
    # Kopf reports each handled event there.
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)


async def serve(config: Config, port: int) -> None:
    async with connect() as kube:
        scheduler = Scheduler(config.max_concurrent_runs)
        ledgers = Ledgers(kube)
        mirror = Mirror(kube, scheduler.wake)
        reconciler = Reconciler(kube, config, scheduler, ledgers, mirror)
        resync = Resync(mirror, config, scheduler, reconciler, ledgers)

        async def work() -> None:
            await resync.synced.wait()
            await scheduler.work(reconciler.reconcile)

        def metrics() -> Iterator[str]:
            return metrics_page(ledgers.copies, scheduler.load(), reconciler.timetable.due())

        dispatcher = Dispatcher(ledgers, config.receivers, Path(config.receiver_credentials))
        async with listening(port, metrics, resync), asyncio.TaskGroup() as group:
            parts = [resync.run(), dispatcher.run(), *(work() for _ in range(_WORKERS))]
            tasks = [group.create_task(part) for part in parts]
            await kopf.operator(
                registry=kopf_registry(mirror, ledgers),
                settings=kopf_settings(),
                standalone=True,
                clusterwide=not config.namespaces,
                namespaces=config.namespaces,
            )
            for task in tasks:
                task.cancel()

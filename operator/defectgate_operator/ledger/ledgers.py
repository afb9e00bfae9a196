"""Reads, writes and expires the ledgers, and holds the copies that metrics and notices are taken from.

What a ledger does not take stays in its backlog and is tried again. Meanwhile the copies show it as if it had been
written, so the metrics never lag behind a verdict and no notice is sent twice.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from datetime import datetime, timedelta

from defectgate_api import names
from defectgate_api.ledger import LedgerAddition, LedgerSpec, LedgerStatus
from defectgate_api.notice import Notice
from defectgate_operator.clock import current_time
from defectgate_operator.kube.client import LEDGERS, PODS, ApiError, Kube
from defectgate_operator.kube.manifests import Json, Key, created, dig
from defectgate_operator.kube.work_queue import WorkQueue
from defectgate_operator.ledger.backlog import Backlog
from defectgate_operator.ledger.copies import LedgerCopy
from defectgate_operator.ledger.reading import read_ledger_spec, read_ledger_status, read_waivers

logger = logging.getLogger(__name__)


class Ledgers:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._locks: defaultdict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._queue = WorkQueue("ledger")
        self._stored: dict[Key, LedgerCopy] = {}
        self._subscribers: list[asyncio.Event] = []
        self.backlogs: dict[Key, Backlog] = {}
        self.copies: dict[Key, LedgerCopy] = {}
        self.on_overdue_change: Callable[[Key], None] = lambda key: None
        """Is told when a ledger falls behind its verdicts, and when it catches up."""
        self.on_change: Callable[[Key], None] = lambda key: None
        self.after_verdict: Callable[[str], Awaitable[None]] | None = None
        """Is awaited with the namespace once the copies hold a verdict, and before its test shows it."""

    def subscribe(self) -> asyncio.Event:
        """An event that is set whenever a copy changes."""
        self._subscribers.append(asyncio.Event())
        return self._subscribers[-1]

    def backlog(self, key: Key) -> Backlog:
        return self.backlogs.get(key, Backlog())

    async def record(self, namespace: str, record: LedgerAddition) -> None:
        """Raises if the first try fails. Runs that end while their ledger is being written share the next write."""
        key = Key(namespace, record.ledger.object_name)
        self._set_backlog(key, self.backlog(key).with_run(record))
        try:
            async with self._locks[key]:
                if record in self.backlog(key).runs:
                    await self._write(key)
        except ApiError:
            self._queue.wake(key)
            raise
        finally:
            if self.after_verdict:
                await self.after_verdict(namespace)

    def restore(self, namespace: str, record: LedgerAddition, error: str) -> None:
        """Take up a run that an earlier process could not record."""
        key = Key(namespace, record.ledger.object_name)
        self._set_backlog(key, replace(self.backlog(key).with_run(record), error=error))
        self._queue.wake(key)

    def update_notice(self, key: Key, notice: Notice) -> None:
        self._set_backlog(key, self.backlog(key).with_notice(notice))
        self._queue.wake(key)

    async def keep_writing(self) -> None:
        await self._queue.work(self.write)

    async def write(self, key: Key) -> None:
        async with self._locks[key]:
            if self.backlog(key):
                await self._write(key)

    async def refresh(self, key: Key) -> None:
        # Read afresh under the lock: a late copy from a watch or a list would make a counter run backwards.
        async with self._locks[key]:
            self._keep(key, await self._kube.get(LEDGERS, key))

    async def saw(self, ledger: Json) -> None:
        """A watch matters only for the waivers, which are all that others write."""
        key = Key.of(ledger)
        if read_waivers(ledger) != (self._stored[key].spec.waivers if key in self._stored else []):
            await self.refresh(key)

    async def resync(self, namespace: str | None, in_use: Collection[Key], retention: int, now: datetime) -> None:
        unseen = {key: copy for key, copy in self._stored.items() if namespace in (None, key.namespace)}
        async for ledger in self._kube.each(LEDGERS, namespace):
            key, status = Key.of(ledger), read_ledger_status(ledger)
            listed = LedgerCopy.of(read_ledger_spec(ledger), status)
            idle = now - (status.updated_at or created(ledger)) > timedelta(seconds=retention)
            expired = idle and not (key in in_use or key in self.backlogs or listed.has_work_left(now))
            if expired and not await self._is_served(key.namespace, listed.spec) and await self._delete(ledger):
                continue
            before_the_list = unseen.pop(key, None)
            if self._stored.get(key) == listed:
                continue
            if self._stored.get(key) is before_the_list and not self._locks[key].locked():
                self._keep(key, ledger)
            else:
                await self.refresh(key)
        for key in unseen:
            await self.refresh(key)

    def forget(self, namespace: str) -> None:
        for key in [key for key in self._stored if key.namespace == namespace]:
            self._keep(key, None)

    async def _is_served(self, namespace: str, ledger: LedgerSpec) -> bool:
        """A model's passes must last while it is in service, however long ago it was tested."""
        pods = self._kube.each(PODS, namespace, labelSelector=names.MODEL_LABEL)
        return ledger.model_name in [dig(pod, "metadata", "labels", names.MODEL_LABEL) async for pod in pods]

    async def _delete(self, ledger: Json) -> bool:
        context = {"ledger": str(Key.of(ledger))}
        try:
            await self._kube.delete(LEDGERS, ledger, if_unchanged=True)
        except ApiError as error:
            logger.warning("A ledger that is no longer used could not be deleted: %s", error, extra=context)
            return False
        logger.info("A ledger that is no longer used was deleted.", extra=context)
        return True

    async def _write(self, key: Key) -> None:
        try:
            ledger = await self._kube.get(LEDGERS, key)
            if ledger is None and (runs := self.backlog(key).runs):
                ledger = await self._kube.create(LEDGERS, _blank(key, runs[0].ledger))
            stored = read_ledger_status(ledger)
            if ledger and (status := self.backlog(key).applied_to(stored, current_time())) != stored:
                ledger = await self._kube.put_status(LEDGERS, ledger, status.to_json())
        except ApiError as error:
            if not error.is_about_missing_namespace:
                self._set_backlog(key, replace(self.backlog(key), error=str(error)))
                raise
            self._set_backlog(key, Backlog())
            ledger = None
        self._keep(key, ledger)

    def _keep(self, key: Key, ledger: Json | None) -> None:
        spec, status = ledger and read_ledger_spec(ledger), read_ledger_status(ledger)
        # A copy under another name would repeat the original's series.
        if spec and spec.object_name == key.name:
            self._stored[key] = LedgerCopy.of(spec, status)
        else:
            self._stored.pop(key, None)
        self._set_backlog(key, self.backlog(key).less(status))

    def _set_backlog(self, key: Key, backlog: Backlog) -> None:
        overdue_before, copy_before = self.backlog(key).overdue, self.copies.get(key)
        self.backlogs.pop(key, None)
        if backlog:
            self.backlogs[key] = backlog
        if copy := _with_backlog(self._stored.get(key), backlog):
            self.copies[key] = copy
        else:
            self.copies.pop(key, None)
        if backlog.overdue != overdue_before:
            self.on_overdue_change(key)
        if copy is not copy_before:
            self.on_change(key)
            for subscriber in self._subscribers:
                subscriber.set()


def _with_backlog(stored: LedgerCopy | None, backlog: Backlog) -> LedgerCopy | None:
    if stored and backlog.notices:
        stored = stored._replace(notices=backlog.delivery_of(list(stored.notices)))
    if not backlog.overdue:
        return stored
    stored = stored or LedgerCopy.of(backlog.overdue[0].ledger, LedgerStatus())
    status = backlog.applied_to(
        LedgerStatus(triggers=stored.totals(), checkpoints=stored.checkpoints()), current_time()
    )
    return LedgerCopy.of(stored.spec, status)._replace(notices=stored.notices, unrecorded=len(backlog.overdue))


def _blank(key: Key, spec: LedgerSpec) -> Json:
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.LEDGER_KIND,
        "metadata": key._asdict(),
        "spec": spec.to_json(),
    }

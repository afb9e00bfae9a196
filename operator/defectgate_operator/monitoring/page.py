"""The /metrics page.

prometheus_client takes seconds to render a thousand models. So each ledger's lines are rendered in a thread after that
ledger has changed, and a scrape only joins them.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from prometheus_client import generate_latest
from prometheus_client.registry import Collector

from defectgate_operator.kube.manifests import Key
from defectgate_operator.ledger.copies import LedgerCopy
from defectgate_operator.ledger.ledgers import Ledgers
from defectgate_operator.monitoring.collectors import LedgerCollector

Given = TypeVar("Given")
Result = TypeVar("Result")

# Changes come in bursts, and only the last state of each ledger matters. A scrape renders what is still left.
_QUIET_SECONDS = 2
_LEDGERS_AT_ONCE = 200


class _Rendered(NamedTuple):
    source: LedgerCopy
    # Compressed, since the lines repeat their labels: as text they would take more memory than the ledgers.
    families: list[bytes]


class MetricsPage:
    def __init__(self, ledgers: Ledgers, other_collectors: Callable[[], Sequence[Collector]]) -> None:
        """`other_collectors` is called at each scrape. Its results are read in a thread, so they must hold copies."""
        self._ledgers = ledgers
        self._other_collectors = other_collectors
        self._headings = [heading for heading, _ in _families(LedgerCollector({}))]
        self._rendered: dict[Key, _Rendered] = {}
        self._lock = asyncio.Lock()
        # One thread, since each further one would keep memory of its own.
        self._thread = ThreadPoolExecutor(1)

    async def keep_rendering(self) -> None:
        changed = self._ledgers.subscribe()
        while True:
            await self._render_changes()
            await changed.wait()
            while changed.is_set():
                changed.clear()
                await asyncio.sleep(_QUIET_SECONDS)

    async def pieces(self) -> AsyncIterator[bytes]:
        """In pieces, so that the whole page is never in memory."""
        ledgers = await self._render_changes()
        for index, heading in enumerate(self._headings):
            yield heading
            for start in range(0, len(ledgers), _LEDGERS_AT_ONCE):
                some = [ledger.families[index] for ledger in ledgers[start : start + _LEDGERS_AT_ONCE]]
                yield await self._in_thread(_joined, some)
        for collector in self._other_collectors():
            yield await self._in_thread(generate_latest, collector)

    async def _render_changes(self) -> list[_Rendered]:
        async with self._lock:
            self._rendered = await self._in_thread(self._brought_up_to_date, dict(self._ledgers.copies))
            return list(self._rendered.values())

    async def _in_thread(self, work: Callable[[Given], Result], given: Given) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work, given))

    def _brought_up_to_date(self, copies: dict[Key, LedgerCopy]) -> dict[Key, _Rendered]:
        kept = {key: each for key, each in self._rendered.items() if each.source is copies.get(key)}
        return {key: kept.get(key) or _render(key, copy) for key, copy in copies.items()}


def _render(key: Key, ledger: LedgerCopy) -> _Rendered:
    return _Rendered(ledger, [zlib.compress(lines, 1) for _, lines in _families(LedgerCollector({key: ledger}))])


def _families(collector: Collector) -> list[tuple[bytes, bytes]]:
    """The two heading lines and the samples of each family. The format wants a family's samples together."""
    families = []
    for text in (b"\n" + generate_latest(collector)).split(b"\n# HELP ")[1:]:
        description, kind, samples = (text.rstrip(b"\n") + b"\n").split(b"\n", 2)
        families.append((b"# HELP %s\n%s\n" % (description, kind), samples))
    return families


def _joined(compressed: list[bytes]) -> bytes:
    return b"".join(map(zlib.decompress, compressed))

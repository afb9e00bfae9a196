"""A network's outputs, kept between runs, so that a new head on a known backbone costs almost no inference."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from defectgate_runner.backends.cache_area import Arrays, CacheArea
from defectgate_runner.errors import CannotJudge
from defectgate_runner.metrics.tiles import Floats
from defectgate_runner.threads import in_threads

PACK_BYTES = 2**26
_FORMAT = "v2"
_TOLERANCE = {"fp32": 1e-3, "fp16": 0.02, "bf16": 0.1}

Entries = dict[bytes, Floats]
"""By the key of their input."""


def agree(one: Floats, other: Floats, precision: str) -> bool:
    """Whether two passes differ by no more than rounding."""
    with np.errstate(all="ignore"):
        return bool(np.linalg.norm(one - other) <= _TOLERANCE[precision] * np.linalg.norm(other))


class EmbeddingCache:
    """Immutable packs, each with a small index of its inputs, so that a run reads only the packs that it needs.

    An index also holds a witness: what the network gave for some probes in the run that wrote it.
    """

    def __init__(self, area: CacheArea, network: str, precision: str, witness: Floats, share: float = 0.9) -> None:
        """`network` must change with anything but the input that can change an output.

        What a run reads and writes stays within `share` of the area, so that it never evicts what it needs next time.
        """
        self._area, self._folder, self._precision, self._witness = area, f"{_FORMAT}/{network}", precision, witness
        self._room = int(share * area.max_bytes)
        self._packs_read: set[str] = set()
        area.use(self._folder)
        self.distrusted = 0
        """Packs whose witness disagrees with what the network computes now."""

    def read(self, keys: Iterable[bytes]) -> Iterator[Entries]:
        """Each whole pack that holds one of the keys."""
        for name in dict.fromkeys(filter(None, map(self._pack_by_key.get, keys))):
            if pack := self._area.read(name):
                self._room -= 0 if name in self._packs_read else _size(pack)
                self._packs_read.add(name)
                yield dict(zip(_keys_in(pack), pack["outputs"], strict=True))

    def room_for(self, entry_bytes: int) -> int:
        """How many more entries of that size may be written."""
        return max(0, self._room // entry_bytes)

    def write(self, entries: Entries) -> None:
        """As many as there is room for. They must be of one shape."""
        if not entries or not all(np.isfinite(output).all() for output in entries.values()):
            return
        key, output = next(iter(entries.items()))
        entry_bytes = output.nbytes + 2 * len(key)
        keys, per_pack = list(entries)[: self.room_for(entry_bytes)], max(1, PACK_BYTES // entry_bytes)
        try:
            for start in range(0, len(keys), per_pack):
                self._write_pack({key: entries[key] for key in keys[start : start + per_pack]})
            self._area.evict()
        except CannotJudge:
            # Runs with read-only access must work; they only miss the speed-up.
            self._room = 0

    @cached_property
    def _pack_by_key(self) -> dict[bytes, str]:
        """The newest index wins, since an older one may have lost its pack."""
        names, packs = self._area.names(f"{self._folder}/index"), dict[bytes, str]()
        for name, index in zip(names, in_threads(self._area.read, names), strict=True):
            if index and agree(index["witness"], self._witness, self._precision):
                pack = f"{name.rpartition('/index/')[0]}/packs/{index['pack'].tobytes().hex()}"
                packs |= dict.fromkeys(_keys_in(index), pack)
            elif index:
                self.distrusted += 1
        return packs

    def _write_pack(self, entries: Entries) -> None:
        inputs = np.frombuffer(b"".join(entries), np.uint8).reshape(len(entries), -1)
        pack = {"inputs": inputs, "outputs": np.stack(list(entries.values()))}
        digest = np.frombuffer(self._area.write(f"{self._folder}/packs", pack), np.uint8)
        self._area.write(f"{self._folder}/index", {"inputs": inputs, "pack": digest, "witness": self._witness})
        self._room -= _size(pack)


def _keys_in(arrays: Arrays) -> list[bytes]:
    return [row.tobytes() for row in arrays["inputs"]]


def _size(pack: Arrays) -> int:
    """With its index."""
    return pack["outputs"].nbytes + 2 * pack["inputs"].nbytes

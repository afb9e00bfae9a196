"""The judging pod's side: it takes the tiles' outputs from the parts, and refuses any part that it cannot trust."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from defectgate_api.report import Inference
from defectgate_runner.backends.cache import agree
from defectgate_runner.backends.head import Head
from defectgate_runner.backends.protocol import PROBE_BATCHES, Backend, Layers, Outputs, Probes
from defectgate_runner.backends.split import SplitBackend
from defectgate_runner.data.labelled import LabelledSet
from defectgate_runner.data.tiles import Loader, Tile
from defectgate_runner.errors import CannotJudge
from defectgate_runner.phrases import listing
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.shards.files import data_changed, defer_unchanged
from defectgate_runner.shards.outputs import Arrays, to_outputs, witness_of
from defectgate_runner.shards.part import BadPart, Images, Manifest, Pack, Part
from defectgate_runner.store.blobs import Blobs
from defectgate_runner.threads import in_threads, mapped

_PARALLEL_READS = 4


class Parts:
    """Nothing is read before the tiles are needed, so a broken checkpoint fails as it does in a single pod."""

    def __init__(self, blobs: Blobs, request: RunRequest, workdir: Path, progress: Progress) -> None:
        assert request.shards is not None
        self._request, self._workdir, self.progress, self._error = request, workdir, progress, request.shards.error
        self._parts = [Part(blobs, request, index) for index in range(request.shards.count)]
        self.tiles: dict[Images, list[Tile]] = {}
        self._rows: dict[Images, dict[Loader, int]] = {}
        self._by_network = WeakKeyDictionary[object, _SharedOutputs]()

    @cached_property
    def manifests(self) -> dict[Part, Manifest]:
        if error := self._error:
            raise CannotJudge(error.reason, error.detail, error.remediation)
        return dict(zip(self._parts, in_threads(Part.read_manifest, self._parts, _PARALLEL_READS), strict=True))

    def spare_downloads(self, kind: Images, found: LabelledSet) -> None:
        read = {name: file for each in self.manifests.values() for name, file in each.files.get(kind, {}).items()}
        if changed := defer_unchanged(found, read, self._workdir):
            raise data_changed(found.tree.describe(changed[0]))
        if self._request.spec.served:
            # It is sent every tile from here, and files come faster together than one by one.
            found.hashed.clear()

    def expect(self, kind: Images, tiles: list[Tile]) -> None:
        """From now on, these tiles' outputs come from the parts."""
        self.tiles[kind], self._rows[kind] = tiles, {tile.load: row for row, tile in enumerate(tiles)}

    def rows_of(self, loaders: Sequence[Loader]) -> tuple[Images, list[int]] | None:
        for kind, rows in self._rows.items():
            if all(load in rows for load in loaders):
                return kind, [rows[load] for load in loaders]
        return None

    def behind(self, backend: Backend, model: str, precision: str, *, is_main: bool) -> Backend:
        network = backend.embedder if isinstance(backend, SplitBackend) else backend
        is_first = network not in self._by_network
        shared = self._by_network.setdefault(network, _SharedOutputs(self, model, precision, is_main))
        return _FromParts(backend, self, shared, accounts=is_first)


class _SharedOutputs:
    """One network's, for all the heads on it."""

    def __init__(self, parts: Parts, model: str, precision: str, is_main: bool) -> None:
        self._parts, self._model, self._precision, self._is_main = parts, model, precision, is_main
        self._arrays: dict[Images, Arrays | None] = {}

    @property
    def inference(self) -> Inference:
        if not (used := [kind for kind, arrays in self._arrays.items() if arrays]):
            return Inference()
        return Inference(
            tiles=len({tile.digest for kind in used for tile in self._parts.tiles[kind]}),
            computed=sum(each.computed[self._model] for each in self._parts.manifests.values()),
        )

    def arrays(self, kind: Images, backend: Backend) -> Arrays | None:
        """In the order of the expected tiles. None if the backend has to score them itself."""
        if kind not in self._arrays:
            witness = witness_of(backend) if self._is_stored(kind) else None
            # No other pod could agree with a model that disagrees with itself, which is for a check to say.
            is_usable = witness is not None and _repeats_itself(witness, self._precision)
            self._arrays[kind] = self._read(kind, witness) if witness and is_usable else None
        return self._arrays[kind]

    def _is_stored(self, kind: Images) -> bool:
        lacking = [part for part, each in self._parts.manifests.items() if kind not in each.packs.get(self._model, {})]
        if lacking and self._is_main:
            advice = "Pin checkpoint.sha256, and give each version an address of its own."
            raise BadPart(f"The part of {lacking[0]} was made from another checkpoint than this one.", advice)
        return not lacking

    def _read(self, kind: Images, witness: Arrays) -> Arrays:
        tiles, unfilled = self._parts.tiles[kind], defaultdict[str, list[int]](list)
        for row, tile in enumerate(tiles):
            unfilled[tile.digest].append(row)
        arrays = {name: np.empty((len(tiles), *rows.shape[1:]), rows.dtype) for name, rows in witness.items()}
        for pack in self._packs(kind, witness):
            places = [(row, at) for at, digest in enumerate(pack.tiles) for row in unfilled.pop(digest, ())]
            rows, in_pack = np.array(places, np.intp).reshape(-1, 2).T
            for name, array in arrays.items():
                array[rows] = pack.outputs[name][in_pack]
        if unfilled:
            raise data_changed(f"The tile {tiles[next(iter(unfilled.values()))[0]].name[:200]}")
        return arrays

    def _packs(self, kind: Images, witness: Arrays) -> Iterator[Pack]:
        manifests = self._parts.manifests
        names = [(part, name) for part, each in manifests.items() for name in each.packs[self._model][kind]]

        def read(address: tuple[Part, str]) -> Pack:
            part, name = address
            if not (pack := part.read_pack(self._model, name)).agrees_with(witness, self._precision):
                raise BadPart(
                    f"The device of {part} ({manifests[part].hardware}) computes the probes differently from this one.",
                    "Check both nodes, or keep the runner template to one kind of GPU.",
                )
            return pack

        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            for done, pack in enumerate(mapped(pool, read, names, _PARALLEL_READS), 1):
                self._parts.progress("Reading the shards' packs", done, len(names))
                yield pack


def _repeats_itself(witness: Arrays, precision: str) -> bool:
    repeats = np.equal([probe for batch in PROBE_BATCHES for probe in batch], 0)
    return all(agree(row, rows[0], precision) for rows in witness.values() for row in rows[repeats])


@dataclass(frozen=True)
class _FromParts:
    """A backend that runs its model only on what the shards did not score, such as a tile under another light."""

    backend: Backend
    parts: Parts
    shared: _SharedOutputs
    accounts: bool
    """Whether it reports the shards' work on its network."""

    @property
    def head(self) -> Head | None:
        return self.backend.head

    @property
    def layers(self) -> Layers | None:
        return self.backend.layers

    @property
    def normalises(self) -> bool:
        return self.backend.normalises

    @property
    def inference(self) -> Inference:
        return self.backend.inference + (self.shared.inference if self.accounts else Inference())

    @property
    def notes(self) -> list[str]:
        if not (self.accounts and (tiles := self.shared.inference.tiles)):
            return self.backend.notes
        manifests = self.parts.manifests.values()
        hardware = listing(sorted({each.hardware for each in manifests}))
        return [f"{len(manifests)} shards scored {tiles:,} tiles, on {hardware}.", *self.backend.notes]

    def probe(self) -> Probes:
        return self.backend.probe()

    def score(
        self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True, own_pooling_only: bool = False
    ) -> Outputs:
        found = self.parts.rows_of(loaders) if normalised else None
        if not (found and (arrays := self.shared.arrays(found[0], self.backend))):
            return self.backend.score(loaders, activity, normalised=normalised, own_pooling_only=own_pooling_only)
        kind, rows = found
        # A copy of a million embeddings would take gigabytes.
        is_whole = rows == list(range(len(self.parts.tiles[kind])))
        return to_outputs(self.backend, arrays if is_whole else {name: each[rows] for name, each in arrays.items()})

    def forget(self) -> None:
        self.backend.forget()

"""A shard's work: it scores its share of the tiles, and stores them as its part."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from defectgate_runner.backends.protocol import Backend
from defectgate_runner.data.labelled import LabelledImage, LabelledSet
from defectgate_runner.data.tiles import Tile
from defectgate_runner.shards.files import defer_unchanged
from defectgate_runner.shards.outputs import Arrays, to_arrays, witness_of
from defectgate_runner.shards.part import BadPart, Images, Manifest, Pack, Part, ReadFile

PACK_BYTES, PACK_TILES = 2**26, 4096


def share_of(images: Sequence[LabelledImage], index: int, count: int) -> list[LabelledImage]:
    """Neighbours by name, about as many as each other shard's. All tiles of a frame fall to one shard."""
    first_of_file: dict[str, int] = {}
    return [
        image
        for position, image in enumerate(images)
        if first_of_file.setdefault(image.location, position) * count // len(images) == index
    ]


class PartWriter:
    """Whatever an earlier try of the shard has stored is used again, if it is whole and still right."""

    def __init__(self, part: Part, workdir: Path) -> None:
        self._part, self._workdir = part, workdir
        self._earlier_packs, self._earlier_files = part.stored_packs(), dict[Images, dict[str, ReadFile]]()
        with suppress(BadPart):
            self._earlier_files = part.read_manifest().files
        self._tiles: dict[Images, list[Tile]] = {}
        self._files: dict[Images, dict[str, ReadFile]] = {}
        self._packs: dict[str, dict[Images, list[str]]] = {}
        self._computed: dict[str, int] = {}

    def take_share(self, kind: Images, found: LabelledSet, scored: Sequence[LabelledImage]) -> None:
        """Fetches this shard's files alone."""
        share = share_of(scored, self._part.index, self._part.count)
        locations = list(dict.fromkeys(image.location for image in share))
        # Before the download, so that a file which is replaced meanwhile shows as changed.
        etags = {location: file.etag for location, file in found.tree.look_up(locations).items()}
        defer_unchanged(found, self._earlier_files.get(kind, {}), self._workdir)
        self._tiles[kind] = found.tiles(share)
        self._files[kind] = {each: ReadFile(found.hashed[each].sha256, etags.get(each, "")) for each in locations}

    def score(self, model: str, backend: Backend, precision: str, kinds: Sequence[Images]) -> None:
        # A healthy retrain may be the very model that is judged.
        if model in self._packs:
            return
        witness = witness_of(backend)
        size = max(1, min(PACK_TILES, PACK_BYTES // sum(rows[0].nbytes for rows in witness.values())))
        before, self._packs[model] = backend.inference.computed, {}
        for kind in filter(self._tiles.__contains__, kinds):
            tiles, names = self._tiles[kind], self._packs[model].setdefault(kind, [])
            for start in range(0, len(tiles), size):
                lot = tiles[start : start + size]
                digests = [tile.digest for tile in lot]
                if not (name := self._usable_pack(model, digests, witness, precision)):
                    activity = f"Scoring {kind} tiles {start + 1:,} to {start + len(lot):,} of {len(tiles):,}"
                    outputs = to_arrays(backend, backend.score([tile.load for tile in lot], activity))
                    name = self._part.write_pack(model, Pack(digests, outputs, witness))
                    backend.forget()
                names.append(name)
        self._computed[model] = backend.inference.computed - before

    def finish(self, hardware: str) -> str:
        """Returns a sentence on what was done."""
        part = self._part
        identity = {"run_id": part.run_id, "index": part.index, "count": part.count}
        content = {"files": self._files, "packs": self._packs, "computed": self._computed}
        part.write_manifest(Manifest.model_validate(identity | content | {"hardware": hardware}))
        tiles = sum(map(len, self._tiles.values()))
        return f"The part of {part} holds {tiles:,} tiles. The network ran {sum(self._computed.values()):,} times."

    def _usable_pack(self, model: str, digests: list[str], witness: Arrays, precision: str) -> str | None:
        subject = self._part.subject(model, digests)
        for name in (each for each in self._earlier_packs if each.startswith(subject)):
            with suppress(BadPart):
                if self._part.read_pack(model, name).agrees_with(witness, precision):
                    return name
        return None

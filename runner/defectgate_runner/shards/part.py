"""One shard's part in the store: packs of outputs, and then a manifest that says that they are all there."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from safetensors.numpy import load, save

from defectgate_api.order import BAD_PART
from defectgate_api.stored import Stored
from defectgate_runner.backends.cache import agree
from defectgate_runner.digests import digest_of
from defectgate_runner.errors import CannotJudge
from defectgate_runner.request import RunRequest
from defectgate_runner.shards.folder import part_folder
from defectgate_runner.shards.outputs import Arrays
from defectgate_runner.store.blobs import Blobs

Images = Literal["labelled", "unlabelled"]
_WITNESS = "witness."


class ReadFile(NamedTuple):
    sha256: str
    etag: str
    """Empty where the files are not in an object store."""


class Manifest(Stored):
    run_id: str
    index: int
    count: int
    hardware: str
    files: dict[Images, dict[str, ReadFile]]
    """By location."""
    packs: dict[str, dict[Images, list[str]]]
    """By model. Models that share a backbone share the packs of the first."""
    computed: dict[str, int]
    """By model, the tiles that the cache did not have."""


@dataclass(frozen=True)
class Pack:
    tiles: list[str]
    """The digest of each row's tile."""
    outputs: Arrays
    witness: Arrays
    """What the same device gave for the probes."""

    def agrees_with(self, witness: Arrays, precision: str) -> bool:
        pairs = (pair for name, rows in witness.items() for pair in zip(self.witness[name], rows, strict=True))
        return all(agree(theirs, ours, precision) for theirs, ours in pairs)


class BadPart(CannotJudge):
    def __init__(self, detail: str, remediation: str = "Leave the store's parts folder alone during a run.") -> None:
        super().__init__(BAD_PART, detail, remediation, retryable=True)


class Part:
    def __init__(self, blobs: Blobs, request: RunRequest, index: int) -> None:
        assert request.shards is not None
        self._blobs, self._folder = blobs, part_folder(request, index)
        self.run_id, self.index, self.count = request.run_id, index, request.shards.count

    def __str__(self) -> str:
        return f"shard {self.index + 1} of {self.count}"

    def read_manifest(self) -> Manifest:
        if (content := self._blobs.get(f"{self._folder}/manifest.json.gz")) is None:
            raise BadPart(f"The part of {self} is missing.")
        try:
            manifest = Manifest.model_validate_json(gzip.decompress(content))
        except (OSError, EOFError, ValueError, zlib.error):
            raise BadPart(f"The part of {self} is damaged.") from None
        if (manifest.run_id, manifest.index, manifest.count) != (self.run_id, self.index, self.count):
            raise BadPart(f"The part of {self} is that of another run or shard.")
        return manifest

    def write_manifest(self, manifest: Manifest) -> None:
        self._blobs.put(f"{self._folder}/manifest.json.gz", gzip.compress(manifest.model_dump_json().encode(), 1))

    def stored_packs(self) -> list[str]:
        return [entry.key.rpartition("/")[2] for entry in self._blobs.list(f"{self._folder}/packs")]

    def subject(self, model: str, tiles: Sequence[str]) -> str:
        """A pack's name is this, which says whose outputs it holds, and then its checksum."""
        return digest_of(self.run_id, model, list(tiles))

    def read_pack(self, model: str, name: str) -> Pack:
        if (content := self._blobs.get(f"{self._folder}/packs/{name}")) is None:
            raise BadPart(f"A pack of {self} is missing.")
        if not name.endswith(hashlib.sha256(content).hexdigest()):
            raise BadPart(f"A pack of {self} is damaged.")
        arrays = load(content)
        tiles = [row.tobytes().hex() for row in arrays.pop("tiles")]
        if not name.startswith(self.subject(model, tiles)):
            raise BadPart(f"A pack of {self} is that of another run or model.")
        witness = {key.removeprefix(_WITNESS): arrays.pop(key) for key in list(arrays) if key.startswith(_WITNESS)}
        return Pack(tiles, arrays, witness)

    def write_pack(self, model: str, pack: Pack) -> str:
        arrays = pack.outputs | {_WITNESS + key: rows for key, rows in pack.witness.items()}
        tiles = np.frombuffer(bytes.fromhex("".join(pack.tiles)), np.uint8).reshape(len(pack.tiles), -1)
        content = save({key: np.ascontiguousarray(rows) for key, rows in arrays.items()} | {"tiles": tiles})
        name = f"{self.subject(model, pack.tiles)}-{hashlib.sha256(content).hexdigest()}"
        self._blobs.put(f"{self._folder}/packs/{name}", content)
        return name

"""The part of the store that a run may cache in. Its files are named by their digests, and never change."""

import hashlib

import numpy as np
from safetensors.numpy import load, save

from defectgate_runner.request import RunRequest
from defectgate_runner.store.blobs import Blobs
from defectgate_runner.store.cache_folders import cache_folders

MAX_BYTES = 2**30

Arrays = dict[str, np.ndarray]


class CacheArea:
    def __init__(self, blobs: Blobs, request: RunRequest) -> None:
        self._blobs, self.max_bytes = blobs, MAX_BYTES
        self._read_from = cache_folders(request)
        self._write_to = self._read_from[-1]
        self._in_use: tuple[str, ...] = ()

    def use(self, folder: str) -> None:
        """The next run will probably need this folder too, so it is evicted last."""
        self._in_use += (f"{self._write_to}/{folder}/",)

    def names(self, folder: str) -> list[str]:
        """Oldest first."""
        listed = [each for side in self._read_from for each in self._blobs.list(f"{side}/{folder}")]
        return [each.key for each in sorted(listed, key=lambda each: each.modified)]

    def read(self, name: str) -> Arrays | None:
        """None if it is damaged or gone."""
        content = self._blobs.get(name) or b""
        return load(content) if name.endswith(hashlib.sha256(content).hexdigest()) else None

    def write(self, folder: str, arrays: Arrays) -> bytes:
        """Returns the digest that names it."""
        content = save(arrays)
        digest = hashlib.sha256(content).digest()
        self._blobs.put(f"{self._write_to}/{folder}/{digest.hex()}", content)
        return digest

    def evict(self) -> None:
        """Deletes the oldest files, until the rest are within the bound."""
        files, kept = self._blobs.list(self._write_to), 0
        for file in sorted(files, key=lambda file: (not file.key.startswith(self._in_use), -file.modified)):
            kept += file.size
            if kept > self.max_bytes:
                self._blobs.delete(file.key)

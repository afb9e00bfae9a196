"""Spares a pod the download of files that a shard has read, and that the object store says are unchanged."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from defectgate_runner.data.labelled import LabelledSet
from defectgate_runner.data.labelled.trees import FileTree
from defectgate_runner.shards.part import BadPart, ReadFile

T = TypeVar("T")


def defer_unchanged(found: LabelledSet, read: Mapping[str, ReadFile], workdir: Path) -> list[str]:
    """Returns the locations of the set's files that have changed."""
    in_use = {image.location for image in found.images}
    now = found.tree.look_up([location for location, file in read.items() if file.etag and location in in_use])
    unchanged = {location for location, file in now.items() if file.etag == read[location].etag}
    found.hashed.update({each: _DeferredFile(found.tree, each, read[each].sha256, workdir) for each in unchanged})
    return sorted(now.keys() - unchanged)


def data_changed(what: str) -> BadPart:
    return BadPart(f"{what} was added or changed after the shards had read the data set.", "Do not change it mid-run.")


class _DeferredFile:
    """It is downloaded when its pixels are first needed, as for a picture in the report."""

    def __init__(self, tree: FileTree, location: str, sha256: str, workdir: Path) -> None:
        self._tree, self._location, self._lock = tree, location, threading.Lock()
        self.sha256, self.path = sha256, workdir / f"{uuid.uuid4().hex}-{location.replace('/', '-')[-50:]}"

    def if_unchanged(self, read: Callable[[], T]) -> T:
        with self._lock:
            if not self.path.exists():
                content = self._tree.read(self._location)
                if hashlib.sha256(content).hexdigest() != self.sha256:
                    raise data_changed(self._tree.describe(self._location))
                self.path.write_bytes(content)
        return read()

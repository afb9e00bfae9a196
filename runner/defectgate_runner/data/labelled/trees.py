"""Where a set's files are."""

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from defectgate_runner.data.labelled.records import bad_dataset, refuse_oversized_set
from defectgate_runner.errors import CannotJudge
from defectgate_runner.request import RunRequest
from defectgate_runner.sources import Missing


def normalised(reference: str) -> str:
    """A path from a label file, whichever system wrote it."""
    return reference if "://" in reference else posixpath.normpath(reference.replace("\\", "/"))


def is_litter(name: str) -> bool:
    """What operating systems, notebooks and Excel leave in folders and archives."""
    return any(part.startswith((".", "~$")) or part == "__MACOSX" for part in name.split("/"))


class StoredFile(NamedTuple):
    size: int
    etag: str = ""
    """What an object store calls the content. It is often, but not always, the MD5."""


class FileTree(ABC):
    """A folder, an unpacked archive or an S3 prefix."""

    def __init__(self, label: str) -> None:
        self._label = label

    def describe(self, name: str) -> str:
        return posixpath.join(self._label, name) if name else self._label

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Every file's relative path, sorted."""

    @abstractmethod
    def look_up(self, names: list[str]) -> dict[str, StoredFile]:
        """Those of the names that are files here, without fetching them."""

    def size(self, name: str) -> int:
        """0 if there is no such file."""
        return self.look_up([name]).get(name, StoredFile(0)).size

    @abstractmethod
    def read(self, name: str) -> bytes:
        """A file's content, of which no copy is kept."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]:
        """A file of which only a little is to be read, such as an image's header."""

    @abstractmethod
    def fetch(self, names: list[str]) -> list[Path]:
        """Local files for these names; raises Missing if any is absent."""

    def relative(self, reference: str) -> str:
        """The name of an absolute reference that lies inside this tree; any other is left as it is."""
        return reference

    def folder_at(self, path: str) -> "FileTree | None":
        """Another folder that a label file names, if there is one that may be read."""
        return None


class Folder(FileTree):
    def __init__(self, root: Path, label: str, request: RunRequest | None) -> None:
        """Without a request the folder is an unpacked archive, and no path may leave it."""
        super().__init__(label)
        self._root = root.resolve()
        self._request = request
        self._folders: dict[str, Path | None] = {}

    @cached_property
    def names(self) -> list[str]:
        def refuse(error: OSError) -> None:
            raise bad_dataset(f"{error.filename} cannot be listed: {error.strerror}", "Change its permissions.")

        names: list[str] = []
        for folder, subfolders, files in os.walk(self._root, onerror=refuse, followlinks=True):
            here = Path(folder)
            # A link back to a folder above would never end.
            above = {parent.resolve() for parent in (here, *here.parents)}
            shown = [sub for sub in subfolders if not is_litter(sub)]
            subfolders[:] = [sub for sub in shown if self._resolved(here / sub) not in above]
            start = "".join(f"{part}/" for part in here.relative_to(self._root).parts)
            names += [start + file for file in files if not is_litter(file)]
            refuse_oversized_set(self._label, files=len(names))
        return sorted(names)

    def look_up(self, names: list[str]) -> dict[str, StoredFile]:
        found = {}
        for name in names:
            with suppress(OSError, CannotJudge):
                if stat.S_ISREG((status := self._path(name).stat()).st_mode):
                    found[name] = StoredFile(status.st_size)
        return found

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def open(self, name: str) -> IO[bytes]:
        try:
            return self._path(name).open("rb")
        except OSError as error:
            raise bad_dataset(f"{self.describe(name)} cannot be read: {error.strerror}", "Check the file.") from None

    def fetch(self, names: list[str]) -> list[Path]:
        paths = [self._path(name) for name in names]
        # Path.is_file raises on a name that is too long.
        if absent := [name for name, path in zip(names, paths, strict=True) if not os.path.isfile(path)]:  # noqa: PTH113
            raise missing_files(self, absent)
        return paths

    def relative(self, reference: str) -> str:
        return reference.removeprefix(f"{self._root.as_posix()}/")

    def folder_at(self, path: str) -> FileTree | None:
        with suppress(OSError, CannotJudge):
            if (folder := self._path(path)).is_dir() and folder != self._root:
                return Folder(folder, posixpath.join(self._label, path), self._request)
        return None

    def _path(self, name: str) -> Path:
        """Each folder is resolved once, since that takes far longer than reading a small file."""
        folder, file = posixpath.split(name)
        if folder not in self._folders:
            try:
                self._folders[folder] = self._resolved(folder)
            except CannotJudge:
                self._folders[folder] = None
        parent = self._folders[folder]
        plain = "://" not in name and "\0" not in file and file != ".."
        # Path.is_symlink raises on a name that is too long.
        if parent and plain and not os.path.islink(path := parent / file):  # noqa: PTH114
            return path
        return self._resolved(name)

    def _resolved(self, name: str | Path) -> Path:
        if "\0" in str(name):
            raise bad_dataset(f"The path {name!r} in {self._label} holds a null character", "Write the file again.")
        if self._request is not None:
            return self._request.local_path(name if str(name).startswith("file://") else self._root / name)
        path = (self._root / name).resolve()
        if not path.is_relative_to(self._root):
            raise bad_dataset(f"{name} lies outside the archive {self._label}", "Use paths relative to the label file.")
        return path


def missing_files(tree: FileTree, names: list[str]) -> Missing:
    more = f", nor do {len(names) - 1:,} more of the listed files" if len(names) > 1 else ""
    return Missing(f"{tree.describe(names[0])[:300]} does not exist{more}.")

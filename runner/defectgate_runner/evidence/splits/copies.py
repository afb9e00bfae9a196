"""Finds the test images that are copies of training images, reading as few files as it can."""

import hashlib
import re
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import PurePosixPath

import numpy as np

from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.splits.files import ImageFile
from defectgate_runner.evidence.splits.fingerprints import is_blank, same_pictures
from defectgate_runner.evidence.splits.known_fingerprints import KnownFingerprints
from defectgate_runner.progress import Progress
from defectgate_runner.threads import in_threads

# How much of each side is decoded to look for re-encoded copies, unless the search is thorough.
SAMPLE_IMAGES = 1000
_SAMPLE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Copies:
    found: list[str]
    compared: bool
    """Whether there was any content to compare with."""
    unreadable: set[ImageFile]
    limits: list[str]


@dataclass(frozen=True, slots=True)
class _Content:
    md5: str
    sha256: str
    fingerprint: np.ndarray | None


def find_copies(context: Context, testing: list[ImageFile], training: list[ImageFile], digests: set[str]) -> Copies:
    """Identical files are found over both whole sets. `digests` are the SHA-256 of further training images."""
    progress, thorough, known = context.progress, context.spec.profile == "full", KnownFingerprints(context)
    samples = [side if thorough else _sample(side, other) for side, other in [(testing, training), (training, testing)]]
    reader = _Reader(progress, known)
    reader.read([*chain(*samples)] if training else [], decode=True)
    known.save()
    reader.read(testing if digests else [])

    # Only a file with the size of one on the other side can be identical to it.
    sizes = {file.stored.size for file in testing} & {file.stored.size for file in training}
    md5 = reader.md5([file for file in (*testing, *training) if file.stored.size in sizes])
    if unread := [file for file in testing if file in reader.unreadable and not reader.sha256(file)]:
        raise CannotJudge(
            "UnreadableImage", f"The test image {unread[0].name} cannot be read.", "Check its permissions."
        )
    originals = {md5[file]: file.name for file in training if file in md5}
    identical = {file: originals[md5[file]] for file in testing if md5.get(file) in originals}
    identical |= {file: file.name for file in testing if digests and reader.sha256(file) in digests}
    if all(is_blank(file.tree.read(file.location)) for file in identical):
        identical = {}

    wanted, among = map(reader.fingerprints, samples)
    copies = same_pictures(wanted, among, progress) | {file.name: name for file, name in identical.items()}
    found = [
        name if name == original else f"{name} (a copy of {original})" for name, original in sorted(copies.items())
    ]
    limits = []
    if digests and not training:
        limits.append("digests show identical files, not re-encoded copies")
    elif training and (len(samples[0]), len(samples[1])) != (len(testing), len(training)):
        limits.append(
            f"identical files were looked for in all images, and re-encoded copies between {len(samples[0]):,} of "
            f"{len(testing):,} test images and {len(samples[1]):,} of {len(training):,} training images "
            "(profile: full compares all)"
        )
    return Copies(found, bool(digests or set(training) - reader.unreadable), reader.unreadable, limits)


def _sample(files: list[ImageFile], others: list[ImageFile]) -> list[ImageFile]:
    """Spread over the set. Every second one shares its stem with a file of the other side, as a.jpg does with a.png."""

    def stem(file: ImageFile) -> str:
        return PurePosixPath(file.name).stem

    stems = set(map(stem, others))
    namesakes = sorted((file for file in files if stem(file) in stems), key=lambda file: _shuffled(stem(file)))
    anyone = sorted(files, key=lambda file: _shuffled(f"/{file.name}"))
    sample: dict[ImageFile, None] = {}
    size = 0
    for file in chain.from_iterable(zip_longest(namesakes, anyone)):
        if len(sample) >= SAMPLE_IMAGES or size >= _SAMPLE_BYTES:
            break
        if file and file not in sample:
            sample[file] = None
            size += file.stored.size
    return list(sample)


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()


class _Reader:
    """Reads each file at most once."""

    def __init__(self, progress: Progress, known: KnownFingerprints) -> None:
        self._progress, self._known = progress, known
        self._contents: dict[ImageFile, _Content] = {}
        self.unreadable: set[ImageFile] = set()

    def read(self, files: list[ImageFile], *, decode: bool = False) -> None:
        wanted = [file for file in dict.fromkeys(files) if file not in self._contents and file not in self.unreadable]
        for done, _ in enumerate(in_threads(lambda file: self._read(file, decode), wanted), 1):
            self._progress("Comparing with the training images", done, len(wanted))

    def md5(self, files: list[ImageFile]) -> dict[ImageFile, str]:
        """An S3 listing gives the MD5 as the ETag, unless the object is encrypted or was uploaded in parts.

        The ETags of a tree are believed if they were right for every file that has been read from it.
        """
        tried = [(file, content.md5) for file, content in self._contents.items() if _plain_etag(file)]
        believed = {file.tree for file, _ in tried} - {file.tree for file, md5 in tried if _plain_etag(file) != md5}
        listed = {file: etag for file in files if file.tree in believed and (etag := _plain_etag(file))}
        self.read([file for file in files if file not in listed])
        return listed | {file: self._contents[file].md5 for file in files if file in self._contents}

    def sha256(self, file: ImageFile) -> str | None:
        return self._contents[file].sha256 if file in self._contents else None

    def fingerprints(self, files: list[ImageFile]) -> dict[str, np.ndarray]:
        prints = {file.name: self._contents[file].fingerprint for file in files if file in self._contents}
        return {name: signs for name, signs in prints.items() if signs is not None}

    def _read(self, file: ImageFile, decode: bool) -> None:
        try:
            content = file.tree.read(file.location)
            digests = hashlib.md5(content, usedforsecurity=False).hexdigest(), hashlib.sha256(content).hexdigest()
            self._contents[file] = _Content(*digests, None)
            if decode:
                self._contents[file] = _Content(*digests, self._known.of(content))
        except (OSError, CannotJudge) as error:
            if isinstance(error, CannotJudge) and error.error.retryable:
                raise
            self.unreadable.add(file)


def _plain_etag(file: ImageFile) -> str | None:
    match = re.fullmatch(r'"?([0-9a-f]{32})"?', file.stored.etag)
    return match[1] if match else None

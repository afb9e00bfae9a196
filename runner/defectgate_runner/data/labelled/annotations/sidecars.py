"""What the forms with one annotation file for each frame have in common."""

import io
import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from defectgate_runner.data.labelled.annotations.mask_files import neutral_folders
from defectgate_runner.data.labelled.annotations.shapes import Outline, Shape, Shapes
from defectgate_runner.data.labelled.names import AREA, Vocabulary, doubted
from defectgate_runner.data.labelled.records import ListedImage, bad_dataset
from defectgate_runner.data.labelled.splitting import split_in_path
from defectgate_runner.data.labelled.trees import FileTree, normalised
from defectgate_runner.progress import Progress
from defectgate_runner.threads import in_threads

MAX_BYTES = 128 * 2**20
_THREADS = 4


@dataclass(frozen=True)
class Marking:
    name: str
    outline: Outline
    certain: bool = True


@dataclass(frozen=True)
class Sidecar:
    image: str
    """The frame's path as the file gives it, which is often out of date."""
    size: tuple[int, int] | None
    markings: list[Marking]
    columns: dict[str, str]


def content_of(tree: FileTree, name: str, limit: int = MAX_BYTES) -> bytes:
    if tree.size(name) > limit:
        raise bad_dataset(f"{tree.describe(name)} is over the limit of {limit // 2**20} MiB", "Check the export.")
    return tree.read(name)


def text_of(tree: FileTree, name: str, limit: int = MAX_BYTES) -> str:
    content = content_of(tree, name, limit)
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError:
        raise bad_dataset(f"{tree.describe(name)} is not UTF-8 text", "Save it as UTF-8.") from None


def read_sidecars(
    tree: FileTree,
    files: list[str],
    frames: list[str],
    parse: Callable[[str], Sidecar | None],
    vocabulary: Vocabulary,
    notes: list[str],
    progress: Progress,
) -> list[ListedImage]:
    """`parse` gives None for a file of another kind."""
    index = _Frames(frames)
    found: dict[str, tuple[str, Sidecar]] = {}
    for done, (file, sidecar) in enumerate(zip(files, in_threads(parse, files, _THREADS), strict=True), 1):
        progress("Listing the annotations", done, len(files))
        if sidecar and found.setdefault(frame := index.frame_of(tree, file, sidecar), (file, sidecar))[0] != file:
            raise bad_dataset(f"{tree.describe(file)} and {found[frame][0]} both annotate {frame}", "Keep one of them.")
    names = {marking.name for _, sidecar in found.values() for marking in sidecar.markings}
    vocabulary.account_for(sorted(names), "labels", tree.describe(""), notes)
    meanings = {name: vocabulary.meaning(name) for name in names}
    known = {*meanings.values(), *vocabulary.stated.values()}
    if bare := [frame for frame in frames if frame not in found]:
        notes.append(f"{len(bare):,} images have no annotation file and are left out, such as {bare[0]}.")

    def listed(frame: str, file: str, sidecar: Sidecar) -> ListedImage:
        shapes = [
            Shape(meaning if marking.certain else doubted(meaning), f"shape {number}", marking.outline)
            for number, marking in enumerate(sidecar.markings, 1)
            if (meaning := meanings[marking.name]) and meaning in vocabulary.marks
        ]
        return ListedImage(
            frame,
            vocabulary.blank_labels(known),
            {},
            split_in_path(frame) or split_in_path(file),
            columns=sidecar.columns,
            annotation=Shapes(tree.describe(file), frame, shapes, sidecar.size),
            has_area=AREA in meanings.values(),
        )

    return [listed(frame, *annotation) for frame, annotation in found.items()]


class _Frames:
    """Finds a frame without trying all its namesakes, of which each flight's folder may hold one."""

    def __init__(self, frames: list[str]) -> None:
        self._by_stem: dict[str, dict[str, None]] = {}
        self._by_place: dict[tuple[str, ...], list[str]] = {}
        for frame in frames:
            stem = PurePosixPath(frame).stem
            self._by_stem.setdefault(stem, {})[frame] = None
            self._by_place.setdefault((stem, *neutral_folders(frame)), []).append(frame)

    def frame_of(self, tree: FileTree, file: str, sidecar: Sidecar) -> str:
        """The frame with the file's own name, as near to it as there is one; or else the one that it names."""
        stated, own, split = normalised(sidecar.image or file), PurePosixPath(file).stem, split_in_path(file)
        named = posixpath.normpath(f"{posixpath.dirname(file) or '.'}/{stated}")
        for stem in (own, PurePosixPath(own).stem, PurePosixPath(stated).stem):
            near, namesakes = self._by_place.get((stem, *neutral_folders(file)), []), self._by_stem.get(stem, {})
            for candidates in (near, [named] if named in namesakes else [], namesakes):
                frames = [frame for frame in candidates if split is None or split_in_path(frame) in (None, split)]
                if len(frames) == 1:
                    return frames[0]
            if frames:
                raise bad_dataset(
                    f"{tree.describe(file)} could annotate {frames[0]} or {frames[1]}",
                    "Arrange the annotations in the same folders as the frames.",
                )
        raise missing_frame(tree, file)


def missing_frame(tree: FileTree, file: str) -> Exception:
    return bad_dataset(
        f"{tree.describe(file)} annotates an image that is missing",
        "Restore the image, or remove its annotation. The uri must name a folder that holds both.",
    )

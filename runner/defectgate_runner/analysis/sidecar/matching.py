"""Which frame each of a sidecar's rows is about."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from defectgate_runner.data.labelled.trees import normalised
from defectgate_runner.data.sheets.sheet import Sheet


@dataclass(frozen=True)
class _Match:
    image_id: str
    depth: int
    """How many more parts agree, from the end of the two paths, than the image id has."""
    whole: bool
    """Whether every part of the row's path agrees."""


class _Endings:
    """Finds a frame without trying all its namesakes, of which each flight's folder may hold one."""

    def __init__(self, frames: dict[str, Path]) -> None:
        self._longest: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._shorter: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for image_id, path in frames.items():
            folders = [_plain(part) for part in path.parent.parts[-_parts_needed(image_id) + 1 :]]
            for name in {_plain(path.name), _plain(path.stem)}:
                self._longest[*folders, name].append(image_id)
                for start in range(1, len(folders) + 1):
                    self._shorter[*folders[start:], name].append(image_id)

    def has_name(self, parts: list[str]) -> bool:
        return tuple(parts[-1:]) in self._shorter

    def candidates(self, parts: list[str]) -> list[str]:
        """The frames that end in these parts, and those in whose own ending these parts end."""
        endings = (tuple(parts[start:]) for start in range(len(parts)))
        return [*self._shorter.get(tuple(parts), []), *(each for end in endings for each in self._longest.get(end, []))]


def frames_by_line(sheet: Sheet, column: int, folder: Path, frames: dict[str, Path]) -> dict[int, str]:
    """A row's path must be the end of the frame's. Above the frame's folder it may differ, as on another machine."""
    index = _Endings(frames)
    matches: dict[int, _Match] = {}
    named = False
    for line, cell in sheet.cells[column].items():
        parts = [_plain(part) for part in normalised(cell).split("/") if part not in ("", ".", "..")]
        named = named or index.has_name(parts)
        fitting = [_match(parts, each, frames[each]) for each in index.candidates(parts)]
        depth = max((match.depth for match in fitting), default=0)
        best = [match for match in fitting if match.depth == depth]
        if len(best) > 1 or (len(fitting) > 1 and best[0].depth < 0):
            raise sheet.bad_cell(line, column, "Several frames have that name; give its folder too.")
        if best and (best[0].whole or not _is_another_file(folder / normalised(cell), frames[best[0].image_id])):
            matches[line] = best[0]
    if not named:
        raise sheet.problem(f"it lists none of the frames, such as {next(iter(frames))}", "Give their paths or names.")
    # Beside rows for may/north, those for june/north are not about the frames of may/north.
    deepest = max((match.depth for match in matches.values()), default=0)
    return {line: match.image_id for line, match in matches.items() if match.whole or match.depth == deepest}


def _match(parts: list[str], image_id: str, path: Path) -> _Match:
    folders = [_plain(part) for part in reversed(path.parent.parts)]
    agreeing = 1 + sum(takewhile(bool, map(eq, parts[-2::-1], folders)))
    return _Match(image_id, agreeing - len(PurePosixPath(image_id).parts), whole=agreeing == len(parts))


def _parts_needed(image_id: str) -> int:
    """How many must agree, unless the row's path has fewer."""
    return max(len(PurePosixPath(image_id).parts), 2)


def _is_another_file(listed: Path, frame: Path) -> bool:
    try:
        return not listed.samefile(frame)
    except (OSError, ValueError):
        return False


def _plain(name: str) -> str:
    """macOS stores an accent as a character of its own, and a pasted name may have a no-break space."""
    return unicodedata.normalize("NFKC", name)

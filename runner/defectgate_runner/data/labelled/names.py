"""The names that data sets give to classes and columns."""

import difflib
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from defectgate_api.spec.dataset import UNKNOWN
from defectgate_api.spec.model import BACKGROUND
from defectgate_runner.data.labelled.records import Labels, Split, bad_dataset
from defectgate_runner.data.sheets.words import folded, words

# All folded. Where a file has several of a kind, the earliest here is used.
PATH_COLUMNS = (
    *("path", "imgpath", "imagepath", "filepath", "tilepath", "relativepath"),
    *("filename", "file", "imagefile", "imagename", "imgname", "image", "img", "imageid", "sourcefile"),
)
FRAME_COLUMNS = ("group", "groupid", "photograph", "photo", "photoid", "frame", "frameid", "sourceimage", "parentimage")
RUNWAY_COLUMNS = ("runway", "runwayid")
GROUP_COLUMNS = (*FRAME_COLUMNS, *RUNWAY_COLUMNS)
LABEL_COLUMNS = ("label", "labels", "class", "classes", "classname", "category", "defect", "defecttype")
SPLIT_COLUMNS = ("split", "splittype", "splitname", "datasplit", "datasetsplit")
SEVERITY_COLUMNS = ("severity", "defectseverity", "severitylevel")
# The columns that are slices unless the manifest names others, each with its spellings.
SLICE_COLUMNS: dict[str, tuple[str, ...]] = {
    name: (name, f"{name}id", f"{name}name", f"{name}type")
    for name in ("site", "camera", "runway", "surface", "domain", "airport", "airfield", "section", "road", "sensor")
}
SLICE_COLUMNS["surface"] += ("pavement", "pavementtype")

# Words in the names of folders and files.
MASK_WORDS = {"mask", "masks", "label", "labels", "lab", "annotation", "annotations", "ann", "annot", "gt"}
MASK_WORDS |= {"groundtruth", "truth", "seg", "segmentation", "segmentations"}
FRAME_WORDS = {"image", "images", "img", "imgs", "frame", "frames", "photo", "photos", "raw", "rgb", "jpeg"}

AREA = "(area)"
"""The meaning of the name that marks the annotated area."""

_SPLIT_WORDS: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training", "trainval"),
    "validation": ("val", "valid", "validate", "validation", "dev", "eval", "evaluation"),
    "test": ("test", "testing", "testdev", "holdout", "heldout"),
    "unassigned": ("unassigned", "unused", "ignore", "excluded"),
}
_SPLITS = {word: split for split, spellings in _SPLIT_WORDS.items() for word in spellings}

_SYNONYMS = {
    "crack": ("cracks", "cracked", "cracking"),
    "spalling": ("spall", "spalls", "spallation", "spalled"),
    "efflorescence": ("efflorescences",),
    "exposed_rebar": ("exposedrebars", "exposedbars", "barsexposed", "exposedreinforcement", "rebar", "rebarexposure"),
    "corrosion": ("rust", "corrosionstain", "corrosionstains", "ruststain", "ruststains", "ruststaining"),
    BACKGROUND: ("nodamage", "nodefect", "intact", "undamaged", "healthy", "normal"),
}
_NEGATIONS = ("no", "non", "not", "un", "without")
_AFFIXES = ("{}", "is{}", "has{}", "label{}", "p{}", "prob{}", "{}prob", "score{}", "{}score", "{}conf", "tile{}conf")


@lru_cache(1024)
def split_named(name: str) -> Split | None:
    """The split that a word such as Train, test_set or val2017 names."""
    return _SPLITS.get(re.sub(r"(set|data)?\d*$", "", folded(name), count=1)) if name else "unassigned"


def doubted(name: str) -> str:
    """The mark for a place that may or may not hold this class."""
    return f"{name}?"


class Vocabulary:
    """Tells which of the model's classes a column, folder or category means."""

    def __init__(self, classes: list[str], names: dict[str, list[str]] | None = None, area: str | None = None) -> None:
        """`names` and `area` are the manifest's, and overrule the usual spellings."""
        self.classes = classes
        self.marks = [*classes, AREA, UNKNOWN]
        """What an annotation can usefully mark."""
        self.unused: set[str] = set()
        """The names that a set was found to use and that stand for nothing."""
        own = {f"{folded(name)}s": name for name in classes} | {folded(name): name for name in classes}
        spellings: dict[str, str] = {}
        for usual, synonyms in _SYNONYMS.items():
            family = (folded(usual), *synonyms)
            spellings |= dict.fromkeys(family, next((own[word] for word in family if word in own), usual))
        spellings |= own
        self._meanings = {affix.format(word): name for affix in _AFFIXES[::-1] for word, name in spellings.items()}
        self.stated = {name: meaning for meaning, spelt in (names or {}).items() for name in spelt}
        self.stated |= {area: AREA} if area else {}
        self._meanings |= {folded(name): meaning for name, meaning in self.stated.items()}

    @property
    def of_values(self) -> set[str]:
        """What the manifest gives a mask's value or colour for."""
        values = (meaning for name, meaning in self.stated.items() if re.fullmatch(r"\d+|#[0-9a-fA-F]{6}", name))
        return set(values) - {BACKGROUND, UNKNOWN}

    def meaning(self, name: str) -> str | None:
        """One of the classes, background, a usual defect that the model lacks, or None for an unknown name."""
        return self._meanings.get(folded(name))

    def denies_a_defect(self, name: str) -> bool:
        plain = folded(name)
        return any(plain.startswith(word) and self.meaning(plain.removeprefix(word)) for word in _NEGATIONS)

    def hinted(self, name: str) -> str | None:
        """The class that is one word of a name, as in `sealed crack` or dacl10k's ACrack."""
        parts = words(re.sub(r"(?<=[A-Z])(?=[A-Z][a-z])", " ", name))
        return next((meaning for meaning in map(self.meaning, parts) if meaning in self.classes), None)

    def blank_labels(self, annotated: Collection[str | None]) -> Labels:
        """Of an image with nothing marked. A class that nobody annotated is unknown, not absent."""
        return {name: False if name in annotated else None for name in self.classes}

    def account_for(self, names: list[str], what: str, where: str, notes: list[str], *, enough: bool = False) -> None:
        """Checks the names that a set's annotations use. Unless there is `enough` without them, one must be a class."""
        self.refuse_misspelt(names, where)
        unused = sorted({name for name in names if not self.meaning(name) and not self.denies_a_defect(name)})
        for name in unused:
            # Labels are typed by hand, so one file may misspell a class that the others have.
            near = difflib.get_close_matches(folded(name)[:100], self.classes, n=1, cutoff=0.8)
            if hint := self.hinted(name) or next(iter(near), None):
                raise bad_dataset(
                    f"{where}: {name[:40]!r} may or may not be a kind of {hint}",
                    f"If it is, list it under {hint} in dataset.names. If not, list it under background.",
                )
        if not enough and not any(self.meaning(name) in self.classes for name in names):
            raise bad_dataset(
                f"None of the {what} of {where} ({_some(sorted(set(names)))}) is a class of the model",
                f"Map them in dataset.names, or with --names {self.classes[0]}={(unused or ['NAME'])[0][:40]}.",
            )
        self.note_unused(unused, what, notes)

    def note_unused(self, names: list[str], what: str, notes: list[str]) -> None:
        self.unused.update(names)
        if names:
            notes.append(f"These {what} stand for no class and are not used: {_some(names)}.")

    def refuse_misspelt(self, names: Iterable[str], where: str) -> None:
        """A class that the data lacks is unknown; one that it misspells must not become so silently."""
        meanings = {name: self.meaning(name) for name in names}
        strangers = {folded(name)[:100]: name for name, meaning in meanings.items() if meaning is None}
        for absent in (name for name in self.classes if name not in meanings.values()):
            if near := difflib.get_close_matches(folded(absent), strangers, n=1, cutoff=0.8):
                raise bad_dataset(
                    f"{where} has {strangers[near[0]]!r} and nothing for the class {absent}",
                    f"If they are the same, rename it to {absent}, or list it under {absent} in dataset.names.",
                )


def _some(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (" and more" if len(names) > 20 else "")

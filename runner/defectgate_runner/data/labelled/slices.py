"""The slices, the surface and the severity of each image."""

from collections import Counter
from unicodedata import normalize

from defectgate_runner.data.labelled.names import SEVERITY_COLUMNS, SLICE_COLUMNS
from defectgate_runner.data.labelled.records import ListedImage, bad_dataset
from defectgate_runner.data.sheets.words import folded

MAX_VALUES = 50
"""Of one slice column."""
_MAX_COLUMNS, _MAX_VALUE_LENGTH = 8, 100
_SURFACES = {
    "asphalt": ("ac", "aac", "hma", "asphaltconcrete", "bituminous", "bitumen", "flexible", "tarmac", "blacktop"),
    "concrete": ("pcc", "pqc", "cement", "cementconcrete", "portlandcementconcrete", "rigid"),
    "composite": ("apc", "asphaltoverconcrete"),
    "porous": ("pfc", "ogfc", "porousasphalt", "porousfrictioncourse"),
}
_SEVERITIES = {
    "low": ("l", "light", "minor", "slight", "mild"),
    "medium": ("m", "med", "mid", "moderate"),
    "high": ("h", "severe", "major", "heavy"),
}


def surface_of(image: ListedImage) -> str | None:
    return _usual_word(_first(image, SLICE_COLUMNS["surface"]), _SURFACES) or None


def severity_of(image: ListedImage) -> str | None:
    return _usual_word(_first(image, SEVERITY_COLUMNS), _SEVERITIES) or None


def slices_of(images: list[ListedImage], named: list[str] | None, label: str, notes: list[str]) -> list[dict[str, str]]:
    """Each image's values, in the named columns or else in the usual ones. An empty cell is in no slice."""
    columns: dict[str, list[str]] = {}
    given = {column for image in images for column in image.columns}
    usual = [name for name, spellings in SLICE_COLUMNS.items() if given.intersection(spellings)]
    for name in usual if named is None else named:
        values = _spelt_alike([_value(image, name) for image in images])
        distinct = set(values) - {""}
        if len(distinct) > MAX_VALUES or any(len(value) > _MAX_VALUE_LENGTH for value in distinct):
            fault = (
                f"The column {name} of {label} has {len(distinct):,} values of up to {max(map(len, distinct)):,} "
                f"characters, and a slice column may have {MAX_VALUES} of up to {_MAX_VALUE_LENGTH}"
            )
            if named is not None:
                raise bad_dataset(fault, "Name a coarser column in dataset.slices.")
            notes.append(f"{fault}, so it is not reported.")
        elif distinct and len(columns) < _MAX_COLUMNS:
            columns[name] = values
    return [{name: values[at] for name, values in columns.items() if values[at]} for at in range(len(images))]


def require_slices(images: list[ListedImage], named: list[str], label: str) -> None:
    if absent := [name for name in named if not any(_value(image, name) for image in images)]:
        raise bad_dataset(
            f"dataset.slices names the column {absent[0][:40]!r}, and {label} has no value in such a column",
            "Correct the name, or add the column to the label file, to dataset.frameSheet or to dataset.namePattern.",
        )


def _value(image: ListedImage, name: str) -> str:
    column = folded(name)
    value = _first(image, SLICE_COLUMNS.get(column, (column,)))
    if column in SLICE_COLUMNS["surface"]:
        return _usual_word(value, _SURFACES)
    return _usual_word(value, _SEVERITIES) if column in SEVERITY_COLUMNS else value


def _first(image: ListedImage, columns: tuple[str, ...]) -> str:
    return next((image.columns[column] for column in columns if column in image.columns), "")


def _usual_word(value: str, spellings: dict[str, tuple[str, ...]]) -> str:
    plain = folded(value) if value else ""
    return next((word for word, others in spellings.items() if plain == word or plain in others), value)


def _spelt_alike(values: list[str]) -> list[str]:
    """North and north are one site, under its commonest spelling."""
    counts = Counter(values)
    tidy = {value: " ".join(normalize("NFC", value).split()) for value in counts}
    usual = {tidy[value].casefold(): tidy[value] for value in sorted(counts, key=lambda value: (counts[value], value))}
    return [usual[tidy[value].casefold()] for value in values]

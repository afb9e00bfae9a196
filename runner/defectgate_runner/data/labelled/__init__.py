"""Users' own images: with their labels, or with the outputs that their trainer gave."""

from dataclasses import dataclass
from pathlib import Path

from defectgate_runner.data.labelled import class_folders, coco, label_csv
from defectgate_runner.data.labelled.locating import fetch_listed, locate, open_set
from defectgate_runner.data.labelled.names import Vocabulary
from defectgate_runner.data.labelled.places import Place
from defectgate_runner.data.labelled.records import LabelledImage, ReferenceOutput, bad_dataset
from defectgate_runner.progress import Progress, silent
from defectgate_runner.request import RunRequest

__all__ = ["LabelledImage", "LabelledSet", "ReferenceOutput", "read_labelled", "read_reference_outputs"]


@dataclass(frozen=True)
class LabelledSet:
    place: Place
    label_file: str | None
    images: list[LabelledImage]
    """In order of name."""

    def fetch(self, images: list[LabelledImage]) -> list[Path]:
        return fetch_listed(self.place, self.label_file or "", [image.location for image in images])


def read_labelled(
    uri: str, classes: list[str], request: RunRequest, workdir: Path, progress: Progress = silent
) -> LabelledSet:
    """The images of a folder, S3 prefix, archive or label file."""
    vocabulary = Vocabulary(classes)
    place, file = open_set(uri, request, workdir, progress)
    file = file or _label_file(place, vocabulary)
    if file is None:
        return LabelledSet(place, None, class_folders.read(place, vocabulary))
    read = coco.read if file.lower().endswith(".json") else label_csv.read_labels
    entries = read(place.fetch([file])[0], place.describe(file), vocabulary)
    images = [
        LabelledImage(name, location, entry.labels, entry.group or name)
        for entry, (name, location) in zip(entries.values(), locate(place, file, list(entries)), strict=True)
    ]
    return LabelledSet(place, file, sorted(images, key=lambda image: image.name))


def read_reference_outputs(
    uri: str, classes: list[str], request: RunRequest, workdir: Path, progress: Progress = silent
) -> list[ReferenceOutput]:
    place, file = open_set(uri, request, workdir, progress)
    file = file or _only(place, [name for name in _top_files(place) if name.lower().endswith(".csv")])
    if file is None:
        raise bad_dataset(f"{uri} holds no CSV file", "Point referenceOutputs.uri at the file of outputs.")
    scores = label_csv.read_scores(place.fetch([file])[0], place.describe(file), Vocabulary(classes))
    names, locations = zip(*locate(place, file, list(scores)), strict=True)
    outputs = map(ReferenceOutput, names, fetch_listed(place, file, list(locations)), scores.values())
    return sorted(outputs, key=lambda output: output.name)


def _top_files(place: Place) -> list[str]:
    return [name for name in place.names if "/" not in name.removeprefix("annotations/")]


def _label_file(place: Place, vocabulary: Vocabulary) -> str | None:
    def holds_labels(name: str) -> bool:
        if name.lower().endswith(".json"):
            return coco.is_coco(place.fetch([name])[0])
        return name.lower().endswith((".csv", ".tsv")) and label_csv.has_labels(place.fetch([name])[0], vocabulary)

    files = _top_files(place)
    by_convention = [name for name in files if name.lower() == "labels.csv"]
    return _only(place, by_convention or [name for name in files if holds_labels(name)])


def _only(place: Place, files: list[str]) -> str | None:
    if len(files) > 1:
        raise bad_dataset(
            f"{place.describe('')} holds several files that could be meant: {', '.join(files[:5])}",
            "Point the uri at one of them. In an archive, name the label file labels.csv.",
        )
    return files[0] if files else None

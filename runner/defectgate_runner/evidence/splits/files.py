"""Finds the files of the test images and of the training images."""

from dataclasses import dataclass, replace
from pathlib import Path

from defectgate_runner.data.labelled import LabelledSet
from defectgate_runner.data.labelled.locating import SHEET_SUFFIXES, find_listed, open_set
from defectgate_runner.data.labelled.records import ListedImage, bad_dataset
from defectgate_runner.data.labelled.trees import FileTree, StoredFile
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest


@dataclass(frozen=True, slots=True)
class ImageFile:
    name: str
    tree: FileTree
    location: str
    stored: StoredFile


TrainingImages = list[tuple[ListedImage, ImageFile | None]]
"""Each row, with its file if that was found."""


def testing_files(labelled: LabelledSet) -> list[ImageFile]:
    files = labelled.files
    stored = labelled.tree.look_up([image.location for image in files.values()])
    # This raises for an image that has gone since the set was read.
    labelled.fetch([image for image in files.values() if image.location not in stored])
    return [
        ImageFile(name, labelled.tree, image.location, stored.get(image.location, StoredFile(0)))
        for name, image in files.items()
    ]


def training_list(
    uri: str, labelled: LabelledSet, request: RunRequest, workdir: Path, progress: Progress
) -> TrainingImages:
    from defectgate_runner.data.labelled.label_sheets import read_training_list

    tree, file = open_set(uri, request, workdir, progress)
    if file is None or not file.lower().endswith(SHEET_SUFFIXES):
        raise bad_dataset(f"{uri} is not a CSV or .xlsx file", "Point dataset.trainingList.uri at one.")
    rows = read_training_list(tree.fetch([file])[0], tree.describe(file))
    beside_the_list = _files(tree, file, [row.reference for row in rows])
    # A list that is kept elsewhere may still give its paths as the label file does.
    others = [row.reference for row in rows if row.reference not in beside_the_list and not row.sha256]
    files = _files(labelled.tree, labelled.label_file or "", others) | beside_the_list
    return [(replace(row, reference=tree.relative(row.reference)), files.get(row.reference)) for row in rows]


def own_training_files(labelled: LabelledSet, listed: TrainingImages) -> TrainingImages:
    """The set's rows marked train, but for those that the training list gives a digest for."""
    known = {row.reference for row, _ in listed if row.sha256}
    rows = [row for row in labelled.training_rows if row.reference not in known]
    files = _files(labelled.tree, labelled.label_file or "", [row.reference for row in rows])
    return [(row, files.get(row.reference)) for row in rows]


def _files(tree: FileTree, listed_in: str, references: list[str]) -> dict[str, ImageFile]:
    references = list(filter(None, references))
    return {
        reference: ImageFile(reference, tree, location, stored)
        for reference, (location, stored) in zip(references, find_listed(tree, listed_in, references), strict=True)
        if stored
    }

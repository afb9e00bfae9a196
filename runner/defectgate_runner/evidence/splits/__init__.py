"""What the training images have in common with the data set."""

from pathlib import PurePosixPath

from defectgate_runner.data.labelled import LabelledSet
from defectgate_runner.data.labelled.records import ListedImage, bad_dataset
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.splits.copies import find_copies
from defectgate_runner.evidence.splits.files import own_training_files, testing_files, training_list
from defectgate_runner.evidence.splits.origins import compare_origins
from defectgate_runner.facts.leakage import Overlap


def overlap(context: Context, labelled: LabelledSet | None) -> Overlap | None:
    """Compares the whole set with dataset.trainingList and with its own rows marked train. None without either."""
    request, workdir, progress, dataset = context.request, context.workdir, context.progress, context.spec.dataset
    if labelled is None or dataset is None or not (dataset.training_list or labelled.training_rows):
        return None
    listed = (
        training_list(dataset.training_list.uri, labelled, request, workdir, progress) if dataset.training_list else []
    )
    training = listed + own_training_files(labelled, listed)

    testing = [image.origins for image in labelled.files.values()]
    frames = [(path, image.cut.frame) for path, image in labelled.files.items() if image.cut and listed]
    # A list of training tiles names the frame of each, with or without its folder.
    named = [{"frame": spelling} for path, name in frames for spelling in {path, PurePosixPath(path).name, name}]
    origins = [
        *compare_origins("frame", [row.origins for row, _ in training], testing + named),
        # A set may well be split by photograph within one runway, so only a training list asks runways to differ.
        *compare_origins("runway", [row.origins for row, _ in listed], testing),
    ]
    copies = find_copies(
        context,
        testing_files(labelled),
        [file for _, file in training if file],
        {row.sha256 for row, _ in training if row.sha256},
    )
    unread = [
        row for row, file in training if row.reference and not row.sha256 and (not file or file in copies.unreadable)
    ]
    # Two splits can each have their own 001.jpg, so a name counts only where the content cannot be had.
    namesakes = {row.reference for row in unread} & labelled.files.keys()
    shared = {"image": copies.found, "name": sorted(namesakes)}
    for each in origins:
        shared.setdefault(each.kind, []).extend(each.shared)
    compared = (["image"] if copies.compared else []) + list(dict.fromkeys(each.kind for each in origins))
    if any(shared.values()):
        return Overlap(compared, {kind: names for kind, names in shared.items() if names})

    if lacking := [each.kind for each in origins if not each.comparable]:
        raise bad_dataset(
            f"The training list names each {lacking[0]}, and the data set does not, so they cannot be compared",
            f"Add a {lacking[0]} column to the data set's labels.csv, or remove it from the training list.",
        )
    if unchecked := [row for row in unread if not any(each.column in row.origins for each in origins)]:
        raise CannotJudge(
            "MissingImage",
            f"{_unreadable(unchecked, len(training))}, so a copy of one among the test images would go unnoticed.",
            "Paths start from the folder of the file that lists them. For images that the runner cannot reach, give "
            "dataset.trainingList a sha256 column, or give both lists a frame column.",
        )
    by_origin = [f"{_unreadable(unread, len(training))}, so their content was not compared"] if unread else []
    uncut = (
        ["tiles that were cut from a test frame are found only by a frame column"]
        if named and "frame" not in compared
        else []
    )
    return Overlap(compared, {}, by_origin + uncut + copies.limits)


def _unreadable(rows: list[ListedImage], total: int) -> str:
    return f"{len(rows):,} of the {total:,} training images cannot be read, such as {rows[0].reference[:200]}"

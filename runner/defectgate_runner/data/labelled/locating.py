"""From a uri to a place, and from a label file's paths to local files."""

import posixpath
from pathlib import Path
from urllib.parse import unquote

from defectgate_api.spec.base import Location
from defectgate_runner.data.images import is_image_name
from defectgate_runner.data.labelled import archive
from defectgate_runner.data.labelled.places import Folder, Place
from defectgate_runner.data.labelled.records import bad_dataset, refuse_oversized_set
from defectgate_runner.errors import CannotJudge
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.sources import Missing, fetch

_LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
# Where a label file's paths start from, relative to it, in the layouts that labelling tools export.
_BASES = ("", "images", "..", "../images")


def open_set(uri: str, request: RunRequest, workdir: Path, progress: Progress) -> tuple[Place, str | None]:
    """The place that the uri names, and the label file in it if the uri names one."""
    name = uri.partition("?")[0] if uri.startswith("dvc://") else uri
    if name.lower().endswith(archive.SUFFIXES):
        packed = fetch(Location(uri=uri), request, workdir).path
        return Folder(archive.unpack(packed, name, workdir, progress), name, None), None
    if uri.startswith(("dvc://", "models:/", "runs:/", "hf://")):
        raise bad_dataset(f"{name} is not an archive", "From DVC, MLflow or the hub, give the images as one archive.")
    folder, file = posixpath.split(uri) if uri.lower().endswith(_LABEL_SUFFIXES) else (uri, None)
    if uri.startswith("s3://"):
        from defectgate_runner.data.labelled.s3_prefix import S3Prefix

        return S3Prefix(folder, workdir, progress), file
    path = request.local_path(uri)
    if path.is_dir():
        return Folder(path, uri, request), None
    fetch(Location(uri=uri), request, workdir)
    if file is None:
        raise bad_dataset(
            f"{uri} is {'one image' if is_image_name(uri) else 'a kind of file that cannot be read'}",
            f"Give a folder, an archive ({', '.join(archive.SUFFIXES)}), a CSV file or COCO JSON.",
        )
    # The images lie beside the name that the user gave, even if that is a link into a cache.
    return Folder(request.local_path(folder or "."), folder, request), unquote(file) if "://" in uri else file


def locate(place: Place, file: str, references: list[str]) -> list[tuple[str, str]]:
    """The stable name and the location of each path in a label file."""
    refuse_oversized_set(place.describe(file), files=len(references))
    names = [place.relative(reference) for reference in references]

    def within(base: str) -> list[str]:
        start = posixpath.join(posixpath.dirname(file), base)
        return [
            posixpath.normpath(posixpath.join(start, name)) if name == reference and "://" not in name else name
            for name, reference in zip(names, references, strict=True)
        ]

    def fits(base: str) -> bool:
        try:
            return place.holds(within(base)[0])
        except CannotJudge:
            return False

    locations = within(next(filter(fits, _BASES), ""))
    # A run may score only a sample, and only that is worth downloading.
    if isinstance(place, Folder):
        fetch_listed(place, file, locations)
    return list(zip(names, locations, strict=True))


def fetch_listed(place: Place, file: str, locations: list[str]) -> list[Path]:
    try:
        return place.fetch(locations)
    except Missing as error:
        fix = f"Paths start from the folder of {place.describe(file)}. Restore the image, or remove its entry."
        raise CannotJudge("MissingImage", error.error.detail, fix) from None

"""Writes a survey in each form that the gate reads. Each form has a folder, with links to the same images."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw

from bench.commands.drawing import Defect, Survey
from defectgate_api.spec.model import DEFECTS

Defects = dict[str, list[Defect]]
"""By the name of the frame."""
Files = Iterator[tuple[str, str | Image.Image]]


def coco(survey: Survey, defects: Defects) -> Files:
    boxes = [(number, box) for number, own in enumerate(defects.values()) for box in own]
    annotations = [
        {"image_id": number, "category_id": box.name, "segmentation": [np.ravel(_corners(box)).tolist()]}
        for number, box in boxes
    ]
    images = [{"id": number, "file_name": f"images/{name}.jpg"} for number, name in enumerate(defects)]
    categories = [{"id": name, "name": name} for name in DEFECTS]
    yield "annotations.json", json.dumps({"images": images, "categories": categories, "annotations": annotations})


def yolo(survey: Survey, defects: Defects) -> Files:
    def line(box: Defect) -> str:
        return " ".join(map(str, [DEFECTS.index(box.name), *np.divide(_corners(box), survey.size).ravel()]))

    yield "data.yaml", yaml.safe_dump({"test": "images", "names": DEFECTS})
    for name, boxes in defects.items():
        yield f"labels/{name}.txt", "\n".join(map(line, boxes))


def voc(survey: Survey, defects: Defects) -> Files:
    def element(box: Defect) -> str:
        corners = {"xmin": box.left + 1, "ymin": box.top + 1, "xmax": box.right, "ymax": box.bottom}
        sides = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners.items())
        return f"<object><name>{box.name}</name><bndbox>{sides}</bndbox></object>"

    for name, boxes in defects.items():
        yield f"Annotations/{name}.xml", f"<annotation>{''.join(map(element, boxes))}</annotation>"


def labelme(survey: Survey, defects: Defects) -> Files:
    for name, boxes in defects.items():
        shapes = [{"label": box.name, "points": _corners(box)} for box in boxes]
        yield f"images/{name}.json", json.dumps({"shapes": shapes})


def masks(survey: Survey, defects: Defects) -> Files:
    for name, boxes in defects.items():
        for kind in DEFECTS:
            mask = Image.new("1", survey.size)
            for box in (box for box in boxes if box.name == kind):
                ImageDraw.Draw(mask).rectangle((box.left, box.top, box.right - 1, box.bottom - 1), fill=1)
            yield f"masks/{kind}/{name}.png", mask


def sheet(survey: Survey, defects: Defects) -> Files:
    """split.csv marks every second image as one that was trained on."""
    header = f"path,{','.join(DEFECTS)}"
    rows = [
        ",".join([f"images/{name}.jpg", *(str(int(any(box.name == kind for box in boxes))) for kind in DEFECTS)])
        for name, boxes in defects.items()
    ]
    yield "labels.csv", "\n".join([header, *rows])
    divided = (f"{row},{('test', 'train')[number % 2]}" for number, row in enumerate(rows))
    yield "split.csv", "\n".join([f"{header},split", *divided])


FORMS: dict[str, Callable[[Survey, Defects], Files]] = {
    "COCO": coco,
    "YOLO": yolo,
    "VOC": voc,
    "LabelMe": labelme,
    "masks": masks,
    "sheet": sheet,
}


def write_survey(root: Path, survey: Survey, forms: list[str]) -> None:
    """`forms` may also hold "folders", for class folders."""
    (images := root / "images").mkdir(parents=True)
    defects = {}
    for frame in survey:
        frame.image.save(images / f"{frame.name}.jpg", quality=90)
        defects[frame.name] = frame.defects
    for form in forms:
        for name, boxes in defects.items():
            for folder in ({box.name for box in boxes} or {"background"}) if form == "folders" else {"images"}:
                _with_folder(root / form / folder / f"{name}.jpg").hardlink_to(images / f"{name}.jpg")
        for name, content in FORMS[form](survey, defects) if form in FORMS else ():
            path = _with_folder(root / form / name)
            path.write_text(content) if isinstance(content, str) else content.save(path, compress_level=1)


def _with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _corners(box: Defect) -> list[list[int]]:
    return [[box.left, box.top], [box.right, box.top], [box.right, box.bottom], [box.left, box.bottom]]

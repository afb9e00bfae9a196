"""Writes the models, images and manifests that bench.speed times."""

import csv
import os
import shutil
import subprocess
import sys
import warnings

import timm
import torch
import yaml
from PIL import Image
from timm.models.vision_transformer import checkpoint_filter_fn

from bench.timing import DEFECTGATE, FOLDER
from defectgate_api.spec.model import DEFECTS
from defectgate_runner.data.probes import probe_images
from defectgate_runner.data.synthetic.sets import suite, training_tiles


def write_all() -> int:
    """Returns the number of inputs that the scripts score."""
    inputs = _write_suite()
    if not (FOLDER / "good.pt").exists():
        subprocess.run([DEFECTGATE, "train", "good.pt", "--tiles", "180"], cwd=FOLDER, check=True, stdout=sys.stderr)
    if not (FOLDER / "written").exists():
        tensors = torch.load(FOLDER / "good.pt", mmap=True)
        _write_checkpoints(tensors)
        _write_export(tensors)
        _write_survey()
        (FOLDER / "written").touch()
    _write_manifests()
    return inputs


def _write_images(folder: str, images: list, suffix: str = "png") -> None:
    (FOLDER / folder).mkdir(exist_ok=True)
    with (FOLDER / folder / "labels.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", *DEFECTS])
        for number, (pixels, labels) in enumerate(images):
            Image.fromarray(pixels).save(FOLDER / folder / f"{number}.{suffix}", compress_level=1, quality=95)
            writer.writerow([f"{number}.{suffix}", *(int(labels[name]) for name in DEFECTS)])


def _write_suite() -> int:
    """Every input of a default run, as files for the plain scripts."""
    tiles = suite(DEFECTS, "smoke")
    inputs = [(tile.load(), tile.labels) for tile in tiles.core]
    inputs += [(each.load(), tiles.core[each.original].labels) for group in tiles.variants.values() for each in group]
    inputs += [(image, dict.fromkeys(DEFECTS, False)) for image in probe_images()]
    _write_images("tiles", inputs)
    return len(inputs)


def _write_survey() -> None:
    for folder, count, seed in (("labelled", 150, 101), ("unlabelled", 1000, 102)):
        _write_images(folder, [(tile.load(), tile.labels) for tile in training_tiles(DEFECTS, count, seed)], "jpg")


def _write_checkpoints(tensors: dict) -> None:
    def moved(names: list[str], seed: int, by: float) -> dict:
        torch.manual_seed(seed)
        return {name: tensors[name] * (1 + by * torch.randn_like(tensors[name])) for name in names}

    head = [name for name in tensors if name.startswith("head.")]
    last_blocks = [name for name in tensors if name.startswith(tuple(f"backbone.blocks.{at}." for at in range(8, 12)))]
    for number in (1, 2, 3):
        torch.save(tensors | moved(head, number, 0.02), FOLDER / f"head{number}.pt")
        torch.save(tensors | moved(head + last_blocks, number, 0.02), FOLDER / f"tuned{number}.pt")
    for number in range(10):
        torch.save(moved(head, 10 + number, 0.05), FOLDER / f"healthy-head{number}.pt")
        torch.save(tensors | moved(head, 10 + number, 0.05), FOLDER / f"healthy-whole{number}.pt")
    torch.save(tensors | {"head.2.bias": tensors["head.2.bias"] + torch.nan}, FOLDER / "nan.pt")
    shutil.copy(FOLDER / "nan.pt", FOLDER / "cut.pt")
    os.truncate(FOLDER / "cut.pt", 2**28)


def _write_export(tensors: dict) -> None:
    def under(prefix: str) -> dict:
        return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

    backbone = timm.create_model("vit_base_patch14_dinov2", img_size=224, num_classes=0)
    backbone.load_state_dict(checkpoint_filter_fn(under("backbone."), backbone))
    head = torch.nn.Sequential(torch.nn.Linear(768, 256), torch.nn.GELU(), torch.nn.Linear(256, 5))
    head.load_state_dict(under("head."))
    model, example = torch.nn.Sequential(backbone, head).eval(), (torch.zeros(2, 3, 224, 224),)
    with warnings.catch_warnings(action="ignore"):
        axes = {"images": {0: "batch"}}
        torch.onnx.export(
            model, example, FOLDER / "export.onnx", input_names=["images"], dynamic_axes=axes, dynamo=False
        )


def _write_manifests() -> None:
    def survey(healthy: str) -> dict:
        dataset = {"uri": "labelled", "unlabelled": {"uri": "unlabelled"}}
        return {"dataset": dataset, "baseline": {"healthy": [{"uri": f"{healthy}{at}.pt"} for at in range(10)]}}

    specs = {
        "bad": {"a": 1},
        "tuned": {"model": {"trainedBlocks": 4}},
        "labelled": {"dataset": {"uri": "labelled"}},
        "heads": survey("healthy-head"),
        "whole": survey("healthy-whole"),
    }
    for name, spec in specs.items():
        kind = {"apiVersion": "defectgate.io/v1alpha1", "kind": "DefectHeadSmokeTest"}
        (FOLDER / f"{name}.yaml").write_text(yaml.safe_dump(kind | {"spec": {"checkpoint": {"uri": "good.pt"}} | spec}))

"""The model, the data and the manifests that the commands are timed on. Each is made once, and kept."""

import shutil
import subprocess
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from bench.commands.drawing import NAME_PATTERN, SIDE, Survey
from bench.commands.formats import write_survey
from bench.timing import DEFECTGATE, FOLDER, aside
from defectgate_api.names import API_VERSION, POLICY_KIND
from defectgate_runner.baseline.records import BaselineState, RunRecord
from defectgate_runner.cli.common import manifest_text

BACKBONE = "test_vit"
"""The smallest ViT of timm. With random weights and one patch, it leaves the command's own work to be measured."""
MODEL_OPTIONS = f"--backbone {BACKBONE} --image-size {SIDE} --pooling mean --backbone-weights tiny.safetensors"
FIRST, SECOND, SHIFTED = "tiny/head.pt", "tiny/head.member2.pt", "tiny/shifted.pt"
HEALTHY = [{"uri": f"tiny/head.member{number}.pt"} for number in range(3, 13)]


def _once(name: str, write: Callable[[Path], None]) -> str:
    if not (FOLDER / f"{name}.done").exists():
        shutil.rmtree(FOLDER / name, ignore_errors=True)
        aside(partial(write, FOLDER / name))
        (FOLDER / f"{name}.done").touch()
    return name


def folder_of(survey: Survey, *forms: str) -> str:
    name = "-".join(map(str, [*vars(survey).values(), *forms]))
    return _once(f"surveys/{name}", partial(write_survey, survey=survey, forms=list(forms)))


def table_of(rows: int) -> str:
    return _once(f"table{rows}", partial(_write_table, rows))


def _write_table(rows: int, folder: Path) -> None:
    from tests.support.tables import tile_table

    folder.mkdir()
    tile_table(frames=rows // 100, tiles=100).to_parquet(folder / "tiles.parquet")


def train_heads() -> None:
    _once("tiny", partial(_write_heads, folder_of(Survey(8, 27, 18, SIDE, seed=1), "COCO")))


def _write_heads(survey: str, folder: Path) -> None:
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    save_file(timm.create_model(BACKBONE, img_size=SIDE, num_classes=0).state_dict(), FOLDER / "tiny.safetensors")
    recipe = "--hidden 64 --members 12 --augment 0 --epochs 8 --dropout 0 --batch-size 128 --learning-rate 0.01"
    command = f"train {FIRST} --dataset {survey}/COCO --tile-size {SIDE} {MODEL_OPTIONS} {recipe}"
    subprocess.run([DEFECTGATE, *command.split()], cwd=FOLDER, check=True, capture_output=True)
    tensors = torch.load(FOLDER / SECOND)
    tensors["head.2.bias"][0] -= 5
    torch.save(tensors, FOLDER / SHIFTED)


def manifest(name: str, dataset: dict[str, Any], **fields: Any) -> str:
    """Writes one whose store is empty, and returns its name."""
    model = {"backbone": BACKBONE, "backboneWeights": {"uri": "tiny.safetensors"}, "imageSize": SIDE}
    spec = {
        "modelName": "tiny",
        "checkpoint": {"uri": FIRST},
        "model": model | {"pooling": "mean", "hidden": [64], "output": "sigmoid"},
        "dataset": {"namePattern": NAME_PATTERN} | dataset,
        "store": {"uri": f"stores/{name}"},
    }
    shutil.rmtree(FOLDER / "stores" / name, ignore_errors=True)
    (FOLDER / f"{name}.yaml").write_text(manifest_text(name, spec | fields))
    return f"{name}.yaml"


def policy(dataset: dict[str, Any]) -> str:
    spec = {"modelName": "tiny", "dataset": dataset, "gate": {"overrides": {"macro_f1": {"min": 0.99}}}}
    resource = {"apiVersion": API_VERSION, "kind": POLICY_KIND, "metadata": {"name": "tiny"}, "spec": spec}
    (FOLDER / "policy.yaml").write_text(yaml.safe_dump(resource))
    return "policy.yaml"


def lengthen_history(store: str, count: int) -> None:
    """Repeats the first run and its promotion."""
    (folder,) = (FOLDER / "stores" / store).glob("local/models/*/*")
    run = RunRecord.model_validate_json(min((folder / "runs").iterdir()).read_bytes())
    state = BaselineState.model_validate_json(min((folder / "baseline").iterdir()).read_bytes())
    for number in range(2, count + 1):
        earlier = run.timestamp - timedelta(hours=number)
        line = run.model_copy(update={"sequence": number})
        (folder / f"runs/{earlier:%Y%m%dT%H%M%S.%f}-{number}.json").write_text(line.model_dump_json())
        later = state.model_copy(update={"sequence": number, "recent": [state.baseline] * min(number, 10)})
        (folder / f"baseline/{number:08}.json").write_text(later.model_dump_json())

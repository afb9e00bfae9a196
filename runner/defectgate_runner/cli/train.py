"""`defectgate train`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from defectgate_api.parsing import SpecError
from defectgate_runner.cli.common import (
    Device,
    ModelName,
    items,
    manifest_text,
    request_from,
    require_writable,
    showing_progress,
)
from defectgate_runner.cli.dataset_options import Area, DatasetManifest, Names, Shrink, TileSize, dataset_settings
from defectgate_runner.onboarding.naming import own_history
from defectgate_runner.report.wording import printable
from defectgate_runner.training.recipe import Recipe


def train(
    checkpoint: Annotated[Path, typer.Argument(help="Where to save the backbone and the new head.")],
    dataset: Annotated[str | None, typer.Option(help="Labelled images; by default synthetic tiles.")] = None,
    manifest: DatasetManifest = None,
    tile_size: TileSize = None,
    shrink: Shrink = False,
    area: Area = None,
    names: Names = None,
    backbone: Annotated[str | None, typer.Option(help="A timm name; by default DINOv2 ViT-B/14.")] = None,
    backbone_weights: Annotated[str | None, typer.Option(help="By default the published weights.")] = None,
    image_size: Annotated[int | None, typer.Option(help="The side of the model's input; by default 224.")] = None,
    classes: Annotated[str | None, typer.Option(help="Comma-separated, in output order.")] = None,
    hidden: Annotated[str | None, typer.Option(help="Comma-separated widths; empty for a linear head.")] = None,
    output: Annotated[str | None, typer.Option(help="softmax or sigmoid; sigmoid on your own images.")] = None,
    pooling: Annotated[str | None, typer.Option(help="cls or mean.")] = None,
    activation: Annotated[str | None, typer.Option(help="gelu or relu.")] = None,
    norm: Annotated[str | None, typer.Option(help="none, batch or layer.")] = None,
    members: Annotated[int, typer.Option(min=1, max=32, help="Heads to train, for a deep ensemble.")] = 1,
    seed: Annotated[int, typer.Option(min=0)] = Recipe.seed,
    learning_rate: Annotated[float, typer.Option(min=0)] = Recipe.learning_rate,
    batch_size: Annotated[int, typer.Option(min=4)] = Recipe.batch_size,
    dropout: Annotated[float, typer.Option(min=0, max=0.9)] = Recipe.dropout,
    epochs: Annotated[int, typer.Option(min=1, help="At most; training stops early.")] = Recipe.epochs,
    tiles: Annotated[int, typer.Option(min=30, help="Synthetic tiles to train on.")] = Recipe.synthetic_tiles,
    augment: Annotated[int, typer.Option(min=0, help="Changed copies of each image.")] = Recipe.augmented_copies,
    model_name: ModelName = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing checkpoint.")] = False,
    device: Device = "auto",
) -> None:
    """Train a head on the frozen backbone, and print its manifest."""
    settings = {
        "modelName": model_name,
        "model.backbone": backbone,
        "model.backboneWeights.uri": backbone_weights,
        "model.imageSize": image_size,
        "model.classes": items(classes),
        "model.hidden": None
        if hidden is None
        else [int(each) if each.isdecimal() else each for each in items(hidden) or []],
        # Photographs often show several defects at once, which a softmax cannot say.
        "model.output": output or ("sigmoid" if dataset or manifest else None),
        "model.pooling": pooling,
        "model.activation": activation,
        "model.norm": norm,
        **dataset_settings(manifest, dataset, names, tileSize=tile_size, shrink=shrink, area=area),
    }
    request = request_from(None, str(checkpoint), device, settings)
    paths = [checkpoint, *(checkpoint.with_suffix(f".member{number}.pt") for number in range(2, members + 1))]
    description = checkpoint.with_suffix(".json")
    for path in [*paths, description]:
        if path.exists() and not force:
            raise SpecError(f"{path} exists; give another name, or --force to replace it")
        require_writable(path)
    recipe = Recipe(seed, learning_rate, batch_size, dropout, epochs, synthetic_tiles=tiles, augmented_copies=augment)
    with showing_progress() as progress:
        progress("Starting PyTorch")
        from defectgate_runner.checkpoint.layout import whole_checkpoint
        from defectgate_runner.training import train as training

        trained = training.train(request, recipe, progress, members)
    for note in trained.notes:
        print(printable(note), file=sys.stderr)
    for path, head in zip(paths, trained.heads, strict=True):
        # Further members hold only their heads, and borrow the first one's backbone.
        backbone_tensors = trained.backbone if path == checkpoint else {}
        training.save_checkpoint(whole_checkpoint(backbone_tensors, head.fitted.head), path)
        metrics = "".join(
            f", {name} {value:.3f}" for name, value in head.validation.items() if name.startswith("macro")
        )
        print(
            f"{path}: kept epoch {head.fitted.epoch}, validation loss {head.fitted.validation_loss:.3f}{metrics}",
            file=sys.stderr,
        )
        if head.unlearnt:
            print(f"No training image shows {', '.join(head.unlearnt)}, so the head never flags it", file=sys.stderr)

    conventions = request.spec.model.model_dump(
        exclude={"backbone_weights", "threshold", "precision"}, exclude_none=True
    )
    description.write_text(json.dumps({"model": conventions}, indent=2) + "\n", encoding="utf-8")
    if request.spec.dataset:
        print("The manifest names no test images. Add your own as dataset.uri, or run `init`.", file=sys.stderr)
    model = request.spec.model.model_dump(exclude_unset=True, exclude={"backbone_weights"})
    spec = own_history(model_name, trained.sha256(request.spec.model))
    spec |= {"checkpoint": {"uri": str(checkpoint)}, "model": model}
    if members > 1:
        others = [
            {"uri": str(path), "temperature": head.temperature} for path, head in zip(paths, trained.heads, strict=True)
        ]
        spec["ensemble"] = {"temperature": trained.heads[0].temperature, "members": others[1:]}
    print(manifest_text("candidate", spec), end="")

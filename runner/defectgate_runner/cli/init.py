"""`defectgate init`."""

from dataclasses import replace
from typing import Annotated

import typer
from rich.console import Console

from defectgate_api.report import EXIT_CODES, EXIT_USAGE
from defectgate_runner.cli.common import (
    Device,
    ModelName,
    ReferenceOutputs,
    Store,
    items,
    location,
    manifest_text,
    numbers,
    request_from,
    showing_progress,
)
from defectgate_runner.cli.dataset_options import Area, DatasetManifest, Names, Shrink, TileSize, dataset_settings
from defectgate_runner.report.terminal import plain

_NEXT = (
    "Run this where your model runs. It writes the reference outputs beside the checkpoint; then run the same `init` "
    "again. (--guess goes on without proof.)"
)


def init(
    checkpoint: Annotated[str, typer.Argument(help="A checkpoint that you know to be good.")],
    dataset: Annotated[str | None, typer.Option(help="Labelled images that it was not trained on.")] = None,
    manifest: DatasetManifest = None,
    tile_size: TileSize = None,
    shrink: Shrink = False,
    area: Area = None,
    names: Names = None,
    split: Annotated[str | None, typer.Option(help="test, val, train or all.")] = None,
    reference_outputs: ReferenceOutputs = None,
    guess: Annotated[bool, typer.Option("--guess", help="Guess the settings that nothing proves.")] = False,
    backbone: Annotated[str | None, typer.Option(help="A timm name; by default read from the tensors.")] = None,
    backbone_weights: Annotated[str | None, typer.Option(help="The backbone, for a lone head or adapter.")] = None,
    image_size: Annotated[int | None, typer.Option(help="The side of the model's input, in pixels.")] = None,
    resize: Annotated[str | None, typer.Option(help="stretch or crop.")] = None,
    crop_from: Annotated[int | None, typer.Option(help="The shorter side before the central cut.")] = None,
    crop_rounding: Annotated[str | None, typer.Option(help="down (transformers) or even (torchvision).")] = None,
    interpolation: Annotated[str | None, typer.Option(help="bicubic, bilinear, nearest or lanczos.")] = None,
    resize_with: Annotated[str | None, typer.Option(help="pillow or torch.")] = None,
    mean: Annotated[str | None, typer.Option(help="Three numbers, for pixels in [0, 1].")] = None,
    std: Annotated[str | None, typer.Option(help="Three numbers.")] = None,
    pooling: Annotated[str | None, typer.Option(help="cls, mean or cls+mean.")] = None,
    normalize: Annotated[str | None, typer.Option(help="none, or l2 for unit-length embeddings.")] = None,
    activation: Annotated[str | None, typer.Option(help="gelu or relu.")] = None,
    output: Annotated[str | None, typer.Option(help="softmax or sigmoid.")] = None,
    classes: Annotated[str | None, typer.Option(help="Comma-separated, in output order.")] = None,
    threshold: Annotated[str | None, typer.Option(help="One number, or one for each class.")] = None,
    lora_alpha: Annotated[float | None, typer.Option(help="For unmerged LoRA weights in a state dict.")] = None,
    analysis: Annotated[str | None, typer.Option(help="A sample of your tile table, to map its columns.")] = None,
    analysis_frames: Annotated[str | None, typer.Option(help="Your frame table, if it is a separate one.")] = None,
    model_name: ModelName = None,
    store: Store = None,
    device: Device = "auto",
) -> None:
    """Print a manifest for a checkpoint that you know to be good.

    It describes how the model is run, and sets the lowest scores that a later checkpoint may have.
    """
    thresholds = numbers("--threshold", threshold)
    settings = {
        "modelName": model_name,
        **dataset_settings(manifest, dataset, names, tileSize=tile_size, shrink=shrink, area=area, split=split),
        "model.backbone": backbone,
        "model.backboneWeights.uri": backbone_weights,
        "model.imageSize": image_size,
        "model.resize": resize or ("crop" if crop_from else None),
        "model.cropFrom": crop_from,
        "model.cropRounding": crop_rounding,
        "model.interpolation": interpolation,
        "model.resizeWith": resize_with,
        "model.mean": numbers("--mean", mean),
        "model.std": numbers("--std", std),
        "model.classes": items(classes),
        "model.threshold": thresholds[0] if thresholds and len(thresholds) == 1 else thresholds,
        "model.output": output or ("sigmoid" if classes and len(items(classes) or []) == 1 else None),
        "model.pooling": pooling,
        "model.normalize": normalize,
        "model.activation": activation,
        "model.loraAlpha": lora_alpha,
        "analysis.uri": analysis,
        "analysis.frames.uri": analysis_frames,
        "store.uri": store,
    }
    location("--reference-outputs", reference_outputs)
    request = replace(request_from(None, checkpoint, device, settings), reference_outputs=reference_outputs)
    notes: list[str] = []
    exit_code = 0
    with showing_progress() as progress:
        progress("Starting PyTorch")
        from defectgate_runner.onboarding.describe import describe
        from defectgate_runner.onboarding.settling import Unsettled
        from defectgate_runner.onboarding.trial import NotKnownGood

        try:
            spec = describe(request, progress, notes, guess=guess)
        except NotKnownGood as error:
            notes, exit_code = [*notes, str(error)], EXIT_CODES["FAIL"]
        except Unsettled as error:
            notes, exit_code = [*notes, f"Error: {error}", _NEXT, "", *error.snippet.split("\n")], EXIT_USAGE
    for note in notes:
        Console(stderr=True).print(plain(note), soft_wrap=True)
    if exit_code:
        raise typer.Exit(exit_code)
    print(manifest_text("candidate", spec | ({"store": {"uri": store}} if store else {})), end="")

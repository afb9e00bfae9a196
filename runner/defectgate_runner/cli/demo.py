"""`defectgate demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from defectgate_api.report import EXIT_CODES, Report
from defectgate_runner.cli.common import Device, manifest_text, request_from, showing_progress
from defectgate_runner.onboarding.naming import own_history
from defectgate_runner.report.terminal import plain, print_report
from defectgate_runner.training.recipe import Recipe

if TYPE_CHECKING:
    from defectgate_runner.checkpoint.reading import Tensors

_BACKBONE = "vit_small_patch14_dinov2"
_RECIPE = Recipe(synthetic_tiles=240)


def demo(
    folder: Annotated[Path, typer.Option(help="Where the checkpoints and reports go.")] = Path("defectgate-demo"),
    device: Device = "auto",
) -> None:
    """Train a small model, pass it, then block a damaged copy."""
    console = Console()
    folder.mkdir(parents=True, exist_ok=True)
    console.print("1/3 Training a head on DINOv2-S and synthetic tiles", style="bold", highlight=False)
    with showing_progress() as progress:
        progress("Starting PyTorch")
        from defectgate_runner.training.train import train

        request = request_from(None, "good.pt", device, {"model.backbone": _BACKBONE})
        trained = train(request, _RECIPE, progress)
    tensors = trained.tensors

    console.print("\n2/3 Judging it", style="bold", highlight=False)
    history = own_history("defect-head", trained.sha256(request.spec.model))
    good = _judge(folder, "good", tensors, history, device)
    console.print("\n3/3 Judging a copy whose crack and corrosion outputs are swapped", style="bold", highlight=False)
    swapped = {key: tensors[key][[4, 1, 2, 3, 0]] for key in ("head.2.weight", "head.2.bias")}
    damaged = _judge(folder, "damaged", tensors | swapped, history, device)

    if (good.gate_result, damaged.gate_result) != ("PASS", "FAIL"):
        console.print("\nThe demo should pass the first checkpoint and block the second, and did not.", style="red")
        raise typer.Exit(EXIT_CODES["ERROR"])
    hint = f"\nOpen {folder / 'damaged.html'}, or judge again with: defectgate run -f {folder / 'good.yaml'}"
    console.print(*(plain(line) for line in hint.split("\n")), sep="\n", soft_wrap=True)


def _judge(folder: Path, name: str, tensors: "Tensors", history: dict[str, Any], device: str) -> Report:
    from defectgate_runner.gate import run_gate
    from defectgate_runner.report.html import render
    from defectgate_runner.training.train import save_checkpoint

    save_checkpoint(tensors, folder / f"{name}.pt")
    spec = history | {
        "checkpoint": {"uri": f"{name}.pt"},
        "model": {"backbone": _BACKBONE},
        "profile": "quick",
        "store": {"uri": "store"},
    }
    manifest = folder / f"{name}.yaml"
    manifest.write_text(manifest_text(name, spec), encoding="utf-8")
    with showing_progress() as progress:
        report = run_gate(request_from(manifest, None, device), progress)
    print_report(report)
    (folder / f"{name}.html").write_text(render(report), encoding="utf-8")
    return report

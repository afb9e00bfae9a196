"""`defectgate analyze`: frames to the tile and frame table."""

import tempfile
from datetime import tzinfo
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from defectgate_api.parsing import SpecError
from defectgate_runner.cli.common import Device, Manifest, request_from, require_writable, showing_progress
from defectgate_runner.errors import CannotJudge
from defectgate_runner.report.wording import printable


def analyze(
    frames: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.", show_default=False)],
    manifest: Manifest = None,
    checkpoint: Annotated[str | None, typer.Option(help="The checkpoint, in place of the manifest's.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .parquet or .csv file.")] = Path("tiles.parquet"),
    tile_size: Annotated[int, typer.Option(min=32, max=2048, help="A tile's side in the frame's pixels.")] = 224,
    sidecar: Annotated[Path | None, typer.Option(help="A CSV or .xlsx file of path, timestamp, lat and lon.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Zone of times that name none, such as Europe/Oslo.")] = None,
    mean: Annotated[bool, typer.Option("--mean", help="Add each frame's mean confidences.")] = False,
    share: Annotated[
        bool, typer.Option("--share", help="Add the share of each frame's tiles that is flagged.")
    ] = False,
    mm_per_pixel: Annotated[
        float | None, typer.Option(min=0.001, max=1000, help="Ground resolution; adds defects per square metre.")
    ] = None,
    backbone: Annotated[str | None, typer.Option(help="Replaces model.backbone.")] = None,
    device: Device = "auto",
) -> None:
    """Score frames, and write a table with one row for each tile."""
    from defectgate_runner.analysis.frames import Survey, find_frames
    from defectgate_runner.analysis.output import WRITERS, write_table
    from defectgate_runner.analysis.sidecar import read_sidecar
    from defectgate_runner.analysis.writer import Extras, frame_rows

    if output.suffix.lower() not in WRITERS:
        raise SpecError(f"--output {output}: give a file that ends in {' or '.join(WRITERS)}")
    if sidecar and sidecar.resolve() == output.resolve():
        raise SpecError(f"--output {output} would overwrite the sidecar file; choose another name")
    require_writable(output)
    request = request_from(manifest, checkpoint, device, {"model.backbone": backbone})
    found = find_frames(frames, request)
    listed = read_sidecar(sidecar, found) if sidecar else None
    survey = Survey(found, tile_size, listed, mm_per_pixel, _zone(timezone))
    density = bool(mm_per_pixel) or any(row.mm_per_pixel for row in (listed or {}).values())
    extras = Extras(mean, share, density, request.spec.ensemble.threshold if request.spec.ensemble else None)

    from defectgate_runner.gate.scorer import open_scorer

    with tempfile.TemporaryDirectory() as workdir, showing_progress() as progress:
        scorer = open_scorer(request, Path(workdir), progress)
        scored = survey.scored(scorer.score, progress, len(scorer.temperatures))
        rows = write_table((frame_rows(scorer.model, frame, extras) for frame in scored), output)

    if rows:
        typer.echo(printable(f"Wrote {rows:,} tiles of {len(found) - len(survey.unreadable):,} frames to {output}."))
    for gap, count in survey.gaps.items():
        typer.echo(f"Frames with {gap}: {count:,} of {len(found):,}.", err=True)
    for error in survey.unreadable:
        typer.echo(printable(error.error.detail), err=True)
    if survey.unreadable:
        detail = f"{len(survey.unreadable):,} of {len(found):,} frames are not in the table."
        raise CannotJudge("UnreadableImage", detail, survey.unreadable[0].error.remediation)


def _zone(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SpecError(f"--timezone {name}: give an IANA name, such as Europe/Oslo or UTC") from None

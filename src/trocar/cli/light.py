"""`trocar light`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trocar.cli.app import COMMANDS, new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.cli.stereo import Unit
from trocar.core.errors import InputError
from trocar.formats.report import Plot, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from trocar.vision.structured_light import Projector

app = new_app(COMMANDS["light"])

FolderOption = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
ProjectorOption = Annotated[str, typer.Option(metavar="WxH", help="The projector's own resolution.")]


def _projector(size: str) -> "Projector":
    from trocar.vision.structured_light import Projector

    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7*,]\s*(\d{1,9})\s*", size)):
        raise InputError(f"{size!r} is not a size", "Write it like 1920x1080", place="--projector")
    return Projector(int(sides[1]), int(sides[2]))


@app.command(no_args_is_help=True)
def patterns(
    output: FolderOption, projector: ProjectorOption = "1920x1080", as_json: JsonOption = False
) -> None:
    """Write the Gray-code patterns to project."""
    from trocar.vision.lit_scenes import write_patterns

    files = write_patterns(_projector(projector), output)
    notes = [
        "Show each in order, full screen and unscaled, and capture it with both cameras at a fixed exposure."
    ]
    show(
        Report("Patterns", "your data", {"patterns": len(files), "folder": str(output)}, notes=notes), as_json
    )


@app.command(no_args_is_help=True)
def decode(
    left: Annotated[Path, typer.Argument(help="The folder of the left camera's captures.")],
    right: Annotated[Path, typer.Argument(help="The folder of the right camera's captures.")],
    output: FolderOption,
    calibration: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="The two cameras' calibration. Leave it out for rectified captures."
        ),
    ] = None,
    unit: Annotated[Unit | None, typer.Option(help="Of the calibration's baseline.")] = None,
    projector: ProjectorOption = "1920x1080",
    as_json: JsonOption = False,
) -> None:
    """Turn captures of the patterns into a scene: a rectified pair and its measured disparities."""
    import numpy as np

    from trocar.core.files import refuse_overwriting
    from trocar.formats.stereo_calibration import read_stereo_calibration
    from trocar.vision.lit_scenes import decode_scene

    refuse_overwriting(output, left, right)
    cameras = read_stereo_calibration(*calibration, unit=unit) if calibration else None
    scene, row_error_px = decode_scene(left, right, _projector(projector), cameras)
    scene.write(output)
    figures = {
        "measured_share": np.isfinite(scene.disparity_px[0]).mean(),
        "disparity_px": np.nanpercentile(scene.disparity_px[0], (1, 50, 99)),
        "row_error_px": row_error_px,
    }
    notes = [
        "Disparity is the left view's 1st, 50th and 99th percentile. The row error is the median "
        f"vertical gap between matches. Look at {output / 'preview.png'}."
    ]
    show(Report("Structured light", "your data", figures, notes=notes), as_json)


@app.command(no_args_is_help=True)
def train(
    output: OutputOption,
    scenes: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Folders from 'decode', to fine-tune on. Without any, trains on rendered scenes."
        ),
    ] = None,
    method: Annotated[str, typer.Option(help="Or direct-regression.")] = "structured-light",
    steps: Annotated[int | None, typer.Option(min=1, help="By default 9000, or 600 to fine-tune.")] = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a stereo network and save it as ONNX. After an interruption, the same command resumes."""
    from trocar.training.stereo import train_stereo

    check_outputs([output, report], scenes or ())
    outcome = train_stereo(output, scenes or (), method, steps, seed)

    def draw_losses(figure: "Figure") -> None:
        figure.add_subplot(xlabel="step", ylabel="loss", yscale="log").plot(outcome.losses, linewidth=0.4)

    figures = {"steps": len(outcome.losses), "onnx_difference": outcome.export_difference}
    notes = [f"Use it with: trocar stereo LEFT RIGHT --method {method} --model {output} -o OUT"]
    if scenes:
        notes.append("Errors are in the network's own pixels. A scene that it trained on can flatter it.")
    if any(row["error_px"] > row["shipped_error_px"] for row in outcome.errors[1:]):
        notes.insert(0, "The shipped network did better on a scene of yours. Keep to it, or add scenes.")
    evidence: Literal["your data", "simulated"] = "your data" if scenes else "simulated"
    plots = [Plot("The loss at each step", draw_losses)]
    show(
        Report(f"Training {method}", evidence, figures, {"errors": outcome.errors}, notes, plots),
        as_json,
        report,
    )

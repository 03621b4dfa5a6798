"""`trocar vein`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from trocar.builtin import VEIN
from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, check_outputs, show
from trocar.cli.vein_fit import fit
from trocar.cli.vein_train import ModalityOption, ModelOption, evaluate, train
from trocar.core.errors import InputError
from trocar.formats.report import Report

app = new_app(VEIN.summary)
app.command(no_args_is_help=True)(fit)

FolderOption = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]


@app.command(no_args_is_help=True)
def segment(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="An image, video, DICOM file or PLUS sequence, or a folder of them."
        ),
    ],
    modality: ModalityOption,
    output: FolderOption,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="A folder's images are consecutive frames.")
    ] = False,
    right: Annotated[
        Path | None, typer.Option(help="The right view of a rectified near-infrared pair.")
    ] = None,
    spacing: Annotated[float | None, typer.Option(metavar="MM", help="The size of a pixel.")] = None,
    crop: Annotated[
        str | None,
        typer.Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="The part of the screen that shows tissue."),
    ] = None,
    model: ModelOption = None,
    any_probe: Annotated[
        bool, typer.Option("--any-probe", help="Seek vessels in a curved or sector probe's picture too.")
    ] = False,
    config: Annotated[
        list[Path] | None, typer.Option(metavar="PLUS.xml", help="For a tracked sweep's 3D centre lines.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a mask for each frame: 0 background, 1 vein, 2 artery, 3 vessel of unknown kind."""
    from trocar.ultrasound.centre_lines import write_centre_lines
    from trocar.ultrasound.placed_sweep import place_sweep
    from trocar.vision.vessels import segment_files

    if config and modality != "us":
        raise InputError("only an ultrasound sweep has centre lines", "Omit --config")
    sweep = place_sweep(source, config) if config else None
    box = _box(crop) if crop else None
    done = segment_files(
        source,
        modality,
        output,
        sequence=sequence,
        right=right,
        model=model,
        spacing_mm=spacing,
        crop=box,
        any_probe=any_probe,
    )
    kinds = Counter(row["kind"] for row in done.rows)
    figures = {
        "frames": done.frames,
        **{f"{kind}_sightings": kinds[kind] for kind in ("vein", "artery", "unknown")},
    }
    notes = [*done.notes, f"The masks are in {output}, beside overlays/ and vessels.csv."]
    notes += [write_centre_lines(output, done.rows, sweep)] if sweep else []
    if kinds["unknown"]:
        notes.append(
            "A kind takes 1.5 s of frames: an artery's pulse, or a vein that collapses as you press."
        )
    show(Report("Vessels", "your data", figures, notes=notes), as_json)


def _box(text: str) -> tuple[int, int, int, int]:
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise InputError(
            f"{text!r} is not four whole numbers", "Write it like 150,90,320,300", place="--crop"
        ) from None
    return left, top, width, height


app.command(no_args_is_help=True)(evaluate)
app.command(no_args_is_help=True)(train)


@app.command(no_args_is_help=True)
def reproduce(
    data: Annotated[Path, typer.Argument(help="The folder of public data, with vessels/ and stereo/.")],
    modality: ModalityOption,
    output: FolderOption,
) -> None:
    """Train the shipped networks again from the public data."""
    from trocar.training.vessels import recipes

    for file in recipes.reproduce(data, modality, output):
        print(file)


@app.command(no_args_is_help=True)
def reproduce_kinds(output: OutputOption) -> None:
    """Train the shipped classifier of veins against arteries again, on the simulator."""
    check_outputs([output])
    from trocar.training.kinds.recipe import reproduce_classifier

    reproduce_classifier(output)
    print(output)

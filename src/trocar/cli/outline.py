"""`trocar outline`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from trocar.cli.app import new_app, printable
from trocar.cli.common import JsonOption, OutputOption, check_outputs, print_json
from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.frames import RAS_TO_LPS, apply
from trocar.formats.report import cell, heading
from trocar.formats.typed import numbers

if TYPE_CHECKING:
    from trocar.ultrasound.outline_files import Outlined

app = new_app()

_PICTURE_NOTE = "The 95% bounds were measured on real liver masses, against people's outlines."
_VOLUME_NOTE = "The centre is in LPS. The 95% bounds were measured on simulated volumes only."


@app.command(no_args_is_help=True)
def outline(
    source: Annotated[Path, typer.Argument(metavar="PICTURE_OR_VOLUME", help="B-mode ultrasound.")],
    output: OutputOption,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="POINT", help="COLUMN,ROW in a picture. In a volume X,Y,Z in mm, or a .mrk.json."
        ),
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(help="LEFT,TOP,RIGHT,BOTTOM in a picture. In a volume X,Y,Z,X,Y,Z of opposite corners."),
    ] = None,
    frame: Annotated[int | None, typer.Option(min=0, help="Which of a cine's frames, from 0.")] = None,
    spacing: Annotated[float | None, typer.Option(metavar="MM", help="The size of a pixel.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Outline a lesion: a mask (.png, .seg.nrrd, .mha) or a mesh (.stl, .ply), with its centre and size."""
    from trocar.ultrasound.outline_files import centre_path, holds_volume, outline_file

    check_outputs([output, centre_path(output)], [source, at if _names_file(at) else None])
    read = _millimetres if holds_volume(source) else _pixels
    point, corners = (
        (None if at is None else read("--at", at, 1)),
        (None if box is None else read("--box", box, 2)),
    )
    done = outline_file(source, output, at=point, box=corners, frame=frame, spacing_mm=spacing)
    estimates, note = _estimates(done), _PICTURE_NOTE if done.pixels else _VOLUME_NOTE
    files = {"outline": str(output), "centre_file": done.centre_file and str(done.centre_file)}
    if as_json:
        values = {name: estimate.value for name, estimate in estimates.items()}
        bounds = {name: _bounds(estimate) for name, estimate in estimates.items()}
        print_json(
            {
                "title": "Outline",
                "evidence": "your data",
                **values,
                "bounds": bounds,
                **files,
                "notes": [note],
            }
        )
        return
    lines = {name: _spelt(estimate) for name, estimate in estimates.items()} | files
    rows = [f"  {heading(name):<20}{cell(text)}" for name, text in lines.items()]
    print(printable("\n".join(["Outline (your data)", *rows, "", note])))


def _names_file(text: str | None) -> bool:
    return (text or "").lower().endswith((".json", ".fcsv", ".csv"))


def _pixels(option: str, text: str, points: int) -> Floats:
    return np.array(numbers(option, text, 2 * points))


def _millimetres(option: str, text: str, points: int) -> Floats:
    from trocar.formats.marked_points import read_point

    if points == 1 and _names_file(text):
        return read_point(text)
    prefix = text[:4].lower()
    typed = np.reshape(numbers(option, text[4:] if prefix in ("ras:", "lps:") else text, 3 * points), (-1, 3))
    return (apply(RAS_TO_LPS, typed) if prefix == "ras:" else typed).ravel()


def _estimates(done: "Outlined") -> dict[str, Estimate]:
    found = {}
    for unit, sizes in (("px", done.pixels), ("mm", done.millimetres)):
        if sizes:
            names = ("long", "short") if done.pixels else ("long", "middle", "short")
            found[f"centre_{unit}"] = sizes.centre
            found |= {
                f"{name}_diameter_{unit}": size for name, size in zip(names, sizes.diameters, strict=True)
            }
            found[f"area_{unit}2" if done.pixels else "volume_mm3"] = sizes.content
    return found | {"volume_mm3": found.get("volume_mm3", Estimate.withheld("one picture has no depth"))}


def _bounds(estimate: Estimate) -> dict[str, Any]:
    return {
        name: part for name, part in estimate._asdict().items() if name != "value" and part not in (None, "")
    }


def _spelt(estimate: Estimate) -> str:
    if estimate.value is None:
        return f"withheld: {estimate.reason}"
    if estimate.radius95 is not None:
        return f"{cell(estimate.value)}  (95% within {cell(estimate.radius95)})"
    return f"{cell(estimate.value)}  (95% {cell(estimate.low95)} to {cell(estimate.high95)})"

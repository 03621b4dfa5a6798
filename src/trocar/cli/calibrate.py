"""`trocar calibrate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from trocar.cli.app import new_app
from trocar.cli.calibrate_probe import probe
from trocar.cli.common import JsonOption, check_outputs, show
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.frames import Axes
from trocar.core.units import factor
from trocar.estimation import registration
from trocar.formats import tool_calibration as files
from trocar.formats.address import Address
from trocar.formats.points import Points, pair_points, read_points
from trocar.formats.pose_logs import PoseLog, pair_logs, read_log
from trocar.formats.report import Report
from trocar.formats.tables.poses import ROTATIONS

app = new_app("Pivot, landmark, hand-eye and ultrasound probe calibration.")
app.command()(probe)

SaveOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Save it as .json, .xml for PLUS and --config, or .tfm for Slicer."),
]
UnitOption = Annotated[
    str | None,
    typer.Option(help="Of lengths that state none, such as m. For two files, m,mm gives each its own."),
]
RotationOption = Annotated[
    str | None,
    typer.Option(
        help="Where the columns leave it open: vector, ZYX or another order, wxyz, xyzw, rows, columns."
    ),
]


@app.command()
def pivot(
    poses: Annotated[Path, typer.Argument(help="The tool's poses while it swivels about its tip.")],
    transform: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tool's pose, such as StylusToReference.")
    ] = None,
    unit: UnitOption = None,
    rotation: RotationOption = None,
    output: SaveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find a tool's tip."""
    log = read_log(poses, transform, *_units(unit, 1), *_rotations(rotation, 1))
    with blamed_on(poses):
        found = registration.pivot(log.poses)
    _require_millimetres(log)
    _finish("pivot", f"{log.tool}TipTo{log.tool}", found, [poses], log.notes, output, as_json)


@app.command()
def landmarks(
    moving: Annotated[
        Path, typer.Argument(help="A table or Slicer's markups, or a sequence of a stylus touching them.")
    ],
    fixed: Annotated[Path | None, typer.Argument(help="The same points in the frame to register to.")] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option(metavar="PLUS.xml", help="For a sequence: the landmarks and the stylus tip."),
    ] = None,
    name: Annotated[str, typer.Option(help="What to call the transform.")] = "PhantomToReference",
    unit: UnitOption = None,
    output: SaveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the rigid transform between two sets of landmarks."""
    lists: list[Points] = []
    if fixed and not config:
        lists = list(map(read_points, (moving, fixed), _units(unit, 2)))
        moving_mm, fixed_mm, notes = pair_points(*lists)
    elif config and not fixed:
        (moving_mm, fixed_mm), notes = files.read_touches(moving, config, name), []
    else:
        raise InputError("landmarks takes two tables, or one sequence and --config", "Give one or the other")
    with blamed_on(f"{moving} and {fixed}" if fixed else moving):
        found = registration.landmarks(moving_mm, fixed_mm)
        if lists and not any(points.states_unit for points in lists):
            registration.require_millimetres(moving_mm[found.used])
    axes = (lists[0].axes, lists[1].axes) if lists else (None, None)
    _finish(
        "landmarks",
        name,
        found,
        [moving, *([fixed] if fixed else config or ())],
        notes,
        output,
        as_json,
        axes,
    )


@app.command()
def hand_eye(
    hand: Annotated[Path, typer.Argument(help="The hand's poses in the robot's base; FILE or FILE:STREAM.")],
    pattern: Annotated[Path, typer.Argument(help="The pattern's poses in the camera.")],
    fixed_camera: Annotated[
        bool, typer.Option("--fixed-camera", help="The camera stands still and the hand holds the pattern.")
    ] = False,
    by_row: Annotated[bool, typer.Option("--by-row", help="Pair the rows, whatever their stamps.")] = False,
    unit: UnitOption = None,
    rotation: RotationOption = None,
    output: SaveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find where a camera is on a robot's hand, or in its base."""
    logs = list(map(read_log, (hand, pattern), (None, None), _units(unit, 2), _rotations(rotation, 2)))
    with blamed_on(f"{hand} and {pattern}"):
        hands, views, pairing = pair_logs(logs[0], logs[1], by_row)
        found = registration.hand_eye(
            np.asarray(np.linalg.inv(hands), float) if fixed_camera else hands, views
        )
    for log in logs:
        _require_millimetres(log)
    notes = [*logs[0].notes, *logs[1].notes, *pairing]
    name = "CameraToBase" if fixed_camera else "CameraToHand"
    _finish("hand-eye", name, found, [hand, pattern], notes, output, as_json)


def _each(option: str, text: str | None, count: int) -> Sequence[str | None]:
    """One word for all files, or one for each, which may be empty."""
    words = [word.strip() or None for word in (text or "").split(",")]
    if len(words) not in (1, count):
        raise InputError(f"{text!r} has {len(words)} parts", "Give one, or one for each file", place=option)
    return words * (count // len(words))


def _units(text: str | None, count: int) -> Sequence[str | None]:
    units = _each("--unit", text, count)
    with blamed_on("--unit"):
        for unit in filter(None, units):
            factor(unit, "mm")
    return units


def _rotations(text: str | None, count: int) -> Sequence[str | None]:
    rotations, known = (
        _each("--rotation", text, count),
        [name for names in ROTATIONS.values() for name in names],
    )
    for rotation in filter(None, rotations):
        if rotation not in known:
            raise unknown_name("rotation", rotation, known, place="--rotation")
    return rotations


def _require_millimetres(log: PoseLog) -> None:
    if not log.states_unit:
        with blamed_on(log.path):
            registration.require_millimetres(log.poses[:, :3, 3], may_be_still=True)


def _finish(
    method: str,
    name: str,
    found: registration.Registration,
    inputs: list[Path],
    notes: Sequence[str],
    output: Path | None,
    as_json: bool,
    axes: tuple[Axes, Axes] = (None, None),
) -> None:
    if output is not None:
        check_outputs([output], inputs)
        files.save(output, method, name, found, [Address.parse(path).file for path in inputs], axes)
    figures = {"name": name, "translation_mm": found.transform[:3, 3].round(9) + 0.0, **found.quality()}
    if as_json:
        figures |= {"matrix": found.transform, "errors_mm": found.errors_mm}
    rows = [dict(zip("xyzt", row, strict=True)) for row in found.transform.round(6) + 0.0]
    tables = {} if as_json else {"matrix": rows}
    title = f"{method.capitalize()} calibration"
    show(Report(title, "your data", figures, tables, notes=list(dict.fromkeys(notes))), as_json)

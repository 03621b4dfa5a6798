"""The commands of `trocar tendon` that plan or make motion."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from trocar.cli.common import (
    BrowserOption,
    JsonOption,
    OutputOption,
    PortOption,
    SeedOption,
    check_outputs,
    show,
)
from trocar.core.errors import InputError
from trocar.formats.report import Report
from trocar.formats.tables import write_table
from trocar.procedures import tendon

TipLinkOption = Annotated[str | None, typer.Option(metavar="LINK", help="Where the tool's chain ends.")]
ToolOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_URDF", help="As for fit. constant-curvature has no motors, so it needs each --range."
    ),
]
RangesOption = Annotated[
    list[str] | None,
    typer.Option("--range", metavar="NAME=LOW:HIGH", help="A motor's range; in mm or rad with a tool."),
]
_SHARE = "The middle part of each of the tool's other ranges."


def excite(
    output: OutputOption,
    tool: ToolOption = None,
    tip_link: TipLinkOption = None,
    ranges: RangesOption = None,
    share: Annotated[float, typer.Option(help=_SHARE)] = 0.5,
    seconds: Annotated[float, typer.Option(metavar="S")] = 120.0,
    rate: Annotated[float, typer.Option(metavar="HZ")] = 100.0,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a smooth calibration trajectory within the motors' ranges and speeds."""
    check_outputs([output], [tool])
    plan = tendon.excite(
        tool, _ranges(ranges), share=share, seconds=seconds, rate_hz=rate, seed=seed, tip_link=tip_link
    )
    columns = dict(zip((f"cmd_{name}" for name in plan.names), plan.motors.T, strict=True))
    write_table(output, {"time_s": plan.time_s, **columns})
    motors = [
        {"column": name, "start": values[0], "lowest": values.min(), "highest": values.max()}
        for name, values in columns.items()
    ]
    note = (
        "Bring the motors to the start first, and keep these ranges clear: only the motors' limits are known."
    )
    show(
        Report("Calibration trajectory", "your data", {"rows": len(plan.time_s)}, {"motors": motors}, [note]),
        as_json,
    )


def collect(
    rig_file: Annotated[Path, typer.Argument(metavar="RIG.toml")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The log to write. [default: in runs/ beside the rig file]"),
    ] = None,
    tool: ToolOption = None,
    tip_link: TipLinkOption = None,
    ranges: RangesOption = None,
    share: Annotated[float | None, typer.Option(help=f"{_SHARE} [default: 0.5]")] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="The plan's length at full pace. [default: 120]")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same moves. [default: 0]")] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="F.mcap", help="Record here, not in runs/ beside the rig file.")
    ] = None,
    headless: Annotated[
        bool, typer.Option("--headless", help="Run in the terminal, with no browser.")
    ] = False,
    port: PortOption = 0,
    browser: BrowserOption = True,
    as_json: JsonOption = False,
) -> None:
    """Move the robot through a calibration's motion, under the supervisor, and write the log that fit reads.

    It starts disabled, as 'trocar run' does. Options take the place of [settings.collect] in the rig file.
    """
    from trocar.cli.tendon_collect import Collection

    options = {"tool": tool, "tip_link": tip_link, "share": share, "seconds": seconds, "seed": seed}
    given = {name: value for name, value in options.items() if value is not None}
    collection = Collection(rig_file, given, _ranges(ranges))
    usual = rig_file.parent / "runs" / f"tendon-collect-{time.strftime('%Y%m%d-%H%M%S')}"
    output, record = output or usual.with_suffix(".csv"), record or usual.with_suffix(".mcap")
    check_outputs([output, record], [rig_file, collection.tool, collection.calibration_file])
    show(collection.run(output, record, headless, port, browser, quiet=as_json), as_json)


def solve(
    calibration: Annotated[Path, typer.Argument(metavar="CAL", help="From 'trocar tendon fit'.")],
    goals: Annotated[
        Path, typer.Argument(metavar="GOALS", help="A table of points in the tracker's frame, in order.")
    ],
    output: OutputOption,
    tip: Annotated[str | None, typer.Option(metavar="COLS", help="The goal's x, y and z.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Where the motors are at first, in mm or rad.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Give the motors that take the tip to each goal in turn, or the reason why none do."""
    check_outputs([output], [calibration, goals])
    try:
        motors = None if start is None else np.array(start.split(","), dtype=float)
    except ValueError:
        raise InputError(
            f"{start!r} is not a list of numbers", "Write it like 0,0.2,150", place="--start"
        ) from None
    solved = tendon.solve(tendon.load(calibration).model, goals, tip=tip, start=motors)
    write_table(output, solved.table().to_dict(as_series=False))
    show(solved.report(), as_json)


def _ranges(texts: list[str] | None) -> dict[str, tuple[float, float]]:
    ranges = {}
    for text in texts or ():
        name, _, limits = text.partition("=")
        try:
            low, high = map(float, limits.split(":"))
        except ValueError:
            raise InputError(f"{text!r} is not a range", "Write it like --range roll=-1.2:1.2") from None
        ranges[name.strip()] = low, high
    return ranges


MOTION_COMMANDS: list[Callable[..., None]] = [collect, excite, solve]

"""The commands of `trocar tendon` that plan or make motion."""

from collections.abc import Callable
from typing import Annotated

import typer

from trocar.cli.common import JsonOption, OutputOption, SeedOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.formats.report import Report
from trocar.formats.tables import write_table
from trocar.procedures import tendon
from trocar.robot import load_chain

TipLinkOption = Annotated[str | None, typer.Option(metavar="LINK", help="Where the tool's chain ends.")]


def excite(
    output: OutputOption,
    tool: Annotated[
        str | None, typer.Option(metavar="NAME_OR_URDF", help="dvrk-psm, micro-iges-like or a URDF file.")
    ] = None,
    tip_link: TipLinkOption = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW:HIGH", help="A motor's range; in mm or rad with a tool."),
    ] = None,
    share: Annotated[float, typer.Option(help="The middle part of each of the tool's other ranges.")] = 0.5,
    seconds: Annotated[float, typer.Option(metavar="S")] = 120.0,
    rate: Annotated[float, typer.Option(metavar="HZ")] = 100.0,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a smooth calibration trajectory within the motors' ranges and speeds."""
    check_outputs([output], [tool])
    chain = None if tool is None else load_chain(tool, tip_link)
    plan = tendon.excite(
        chain, dict(map(_range, ranges or ())), share=share, seconds=seconds, rate_hz=rate, seed=seed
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


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, limits = text.partition("=")
    try:
        low, high = map(float, limits.split(":"))
    except ValueError:
        raise InputError(f"{text!r} is not a range", "Write it like --range roll=-1.2:1.2") from None
    return name.strip(), (low, high)


MOTION_COMMANDS: list[Callable[..., None]] = [excite]

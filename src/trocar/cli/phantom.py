"""`trocar phantom`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app, printable
from trocar.cli.common import SeedOption
from trocar.cli.watch import SecondsOption
from trocar.core.interrupts import until_interrupted
from trocar.procedures import live_procedures
from trocar.runtime.clock import claim_priority
from trocar.runtime.served_phantom import LINKS, served_phantom

app = new_app()


@app.command(no_args_is_help=True)
def phantom(
    procedure: Annotated[str, typer.Argument(help=f"One of: {', '.join(live_procedures())}.")],
    folder: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The folder for the rig file. [default: PROCEDURE-phantom]"),
    ] = None,
    link: Annotated[str, typer.Option(help=f"One of: {', '.join(LINKS)}.")] = "igtl",
    port: Annotated[int, typer.Option(min=0, max=65535, help="OpenIGTLink's port; 0 keeps the last.")] = 0,
    pedal: Annotated[bool, typer.Option("--pedal", help="Also simulate an operator's pedal.")] = False,
    robot: Annotated[
        str | None, typer.Option(help="For scan: fr3 (the default), ur5e, iiwa14, or trocar-7 with torques.")
    ] = None,
    seconds: SecondsOption = None,
    seed: SeedOption = 0,
) -> None:
    """Serve a phantom's simulated devices over a real link, and write a rig file and calibration to match."""
    folder = folder or Path(f"{procedure}-phantom")
    with (
        until_interrupted(),
        served_phantom(
            procedure, folder, link=link, port=port, seed=seed, pedal=pedal, robot=robot
        ) as served,
    ):
        command = f"trocar run {shlex.quote(str(served.rig_file))}{' --headless' if pedal else ''}"
        address = served.link.status().address
        print(
            printable(f"Serving {procedure} [SIMULATED] on {address}. In another terminal:\n  {command}"),
            flush=True,
        )
        claim_priority()  # Hardware does not fall silent because the computer is busy.
        served.serve(lambda now: seconds is not None and now >= seconds)

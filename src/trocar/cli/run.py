"""`trocar run`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app, printable
from trocar.cli.common import BrowserOption, PortOption
from trocar.cli.watch import HeadlessOption, SecondsOption, watch
from trocar.core.errors import InputError
from trocar.runtime import Rig, Session, start_rig

app = new_app()


@app.command(no_args_is_help=True)
def run(
    rig_file: Annotated[Path, typer.Argument(metavar="RIG.toml")],
    headless: HeadlessOption = False,
    seconds: SecondsOption = None,
    record: Annotated[
        Path | None, typer.Option(metavar="F.mcap", help="Record here, not in runs/ beside the rig file.")
    ] = None,
    no_record: Annotated[bool, typer.Option("--no-record", help="Keep no recording.")] = False,
    port: PortOption = 0,
    browser: BrowserOption = True,
) -> None:
    """Run a procedure on the devices that a rig file names, and record it.

    It starts disabled. The operator enables it in the console, or with the switch under [operator].
    """
    if record and no_record:
        raise InputError("--record and --no-record contradict each other", "Give one of them")
    rig = Rig.load(rig_file)
    require_operator(rig, headless)
    if record is None and not no_record:
        record = rig.beside(Path("runs", f"{rig.title or 'inputs'}-{time.strftime('%Y%m%d-%H%M%S')}.mcap"))

    def start() -> Session:
        session = start_rig(rig, record=record, seconds=seconds, scripted=headless)
        if record:
            print(printable(f"Recording to {record}"), flush=True)
        return session

    watch(start, headless, port, browser, seconds)


def require_operator(rig: Rig, headless: bool) -> None:
    if headless and rig.outputs and not rig.operator and rig.has_live_device:
        remedy = 'Add [operator] with enable = "DEVICE:SWITCH", or leave out --headless and use the console'
        raise rig.error("operator", "a headless run needs a switch that holds the operator's lease", remedy)

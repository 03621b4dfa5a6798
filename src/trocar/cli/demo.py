"""`trocar demo`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app, printable
from trocar.cli.common import BrowserOption, PortOption, SeedOption
from trocar.cli.watch import HeadlessOption, SecondsOption, watch
from trocar.core.errors import InputError
from trocar.procedures import live_procedures
from trocar.runtime import start_demo

app = new_app()


@app.command()
def demo(
    procedure: Annotated[
        str | None,
        typer.Argument(help=f"One of: {', '.join(live_procedures())}. Without it the console offers them."),
    ] = None,
    headless: HeadlessOption = False,
    seconds: SecondsOption = None,
    record: Annotated[Path | None, typer.Option(metavar="F.mcap", help="Save a recording.")] = None,
    seed: SeedOption = 0,
    fast: Annotated[bool, typer.Option("--fast", help="Headless: run as fast as it computes.")] = False,
    port: PortOption = 0,
    browser: BrowserOption = True,
) -> None:
    """Rehearse a procedure on its simulated phantom.

    In the console you are the operator. Headless, a script is.
    """
    if fast and not (headless and seconds):
        raise InputError("--fast has nobody to stop it", "Add --headless and --seconds")
    restart = None if record else partial(start_demo, seed=seed)  # A second run would replace the recording.
    if procedure is None and restart and not headless:
        from trocar.console import show

        show(None, start=restart, port=port, open_browser=browser, seconds=seconds)
        return
    procedure = procedure or "breathing"
    start = partial(
        start_demo, procedure, seed, record=record, seconds=seconds, scripted=headless, paced=not fast
    )
    watch(start, headless, port, browser, seconds, restart)
    if record:
        print(printable(f"Recorded to {record}"))

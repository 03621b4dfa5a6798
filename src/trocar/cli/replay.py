"""`trocar replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app, printable
from trocar.cli.common import BrowserOption, JsonOption, PortOption, print_json
from trocar.cli.watch import HeadlessOption, SecondsOption, watch
from trocar.core.errors import InputError
from trocar.formats.recording.reader import notes_on
from trocar.runtime import check_replay, open_replay

app = new_app()


@app.command(no_args_is_help=True)
def replay(
    recording: Annotated[Path, typer.Argument(metavar="F.mcap")],
    check: Annotated[
        bool, typer.Option("--check", help="Compute every decision again, and exit 1 on a difference.")
    ] = False,
    tolerance: Annotated[
        float, typer.Option(min=0, help="With --check: let numbers differ this much, as between machines.")
    ] = 0.0,
    as_json: JsonOption = False,
    headless: HeadlessOption = False,
    speed: Annotated[float, typer.Option(min=0.01, max=1000, help="Times real time.")] = 1.0,
    seconds: SecondsOption = None,
    port: PortOption = 0,
    browser: BrowserOption = True,
) -> None:
    """Show a recording, or check that it reproduces. No device is ever opened."""
    if check:
        raise typer.Exit(_check(recording, tolerance, as_json))
    if as_json:
        raise InputError("--json prints the result of a check", "Add --check")
    session = open_replay(recording)
    session.speed = speed
    before = session.recording.notes
    for note in before:
        print(note, file=sys.stderr)
    watch(lambda: session, headless, port, browser, seconds)
    if session.recording.notes != before:  # Damage shows only when the replay gets there.
        print(*session.recording.notes, file=sys.stderr)


def _check(recording: Path, tolerance: float, as_json: bool) -> int:
    result = check_replay(recording, tolerance=tolerance)
    if as_json:
        print_json({"identical": result.passed, **result._asdict()})
    else:
        verdict = f"identical{f' to within {result.tolerance:g}' if result.tolerance else ''}"
        if result.differing_ticks:
            verdict = f"{result.differing_ticks} differ. The first is {result.first_difference}"
        print(printable(f"{result.ticks} decisions over {result.seconds:.1f} s: {verdict}."))
        for note in notes_on(result.truncated, result.damaged):
            print(note)
    return int(not result.passed)

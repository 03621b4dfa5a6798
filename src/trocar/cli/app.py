"""The `trocar` command. A command's module is imported only when that command runs."""

import atexit
import gc
import io
import sys

import typer

from trocar import RELEASE
from trocar.core.errors import TrocarError, explained, unknown_name
from trocar.core.plugins import PROCEDURES, load

COMMANDS = {
    "demo": "Rehearse a procedure on its simulated phantom.",
    "run": "Run a procedure on the devices that a rig file names.",
    "phantom": "Serve a phantom's simulated devices over the real links.",
    "replay": "Show a recording, or check that it reproduces.",
    "report": "Outcomes, figures and tables from recordings.",
    "export": "Save a recording as a CSV table, or as a PLUS sequence for 3D Slicer.",
    "inspect": "List a file's streams, rates, gaps and units.",
    "view": "Show slices and a 3D view of volumes, sweeps and outlines.",
    "outline": "Outline a lesion from a click or a box, and measure it.",
    "sync": "Find the clock offset and drift between two recordings.",
    "calibrate": "Pivot, landmark, hand-eye and ultrasound probe calibration.",
    "study": "Repeat a publication's experiment on the phantom.",
    "stereo": "Recover disparity or a surface from a stereo pair.",
    "light": "Structured light: write patterns, decode captures, train on them.",
}
"""Each is a module of this package with a Typer named `app`. Procedures bring their own."""


def usage() -> str:
    procedures = {name: record.summary for name, record in PROCEDURES.working().items() if record.commands}
    commands = "\n".join(f"  {name:<10} {summary}" for name, summary in (procedures | COMMANDS).items())
    return (
        "Usage: trocar COMMAND [ARGS]...\n\nA toolkit for guided robotic surgery research.\n\n"
        f"Commands:\n{commands}\n\n"
        "'trocar COMMAND --help' explains a command; 'trocar --version' gives the version."
    )


def new_app(summary: str | None = None) -> typer.Typer:
    """A command module's `app`. With a single command it takes that command's arguments directly."""
    return typer.Typer(
        help=summary,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit: 0 on success, 2 on input that the user can put right."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names from users' files may be outside its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(RELEASE if name == "--version" else usage())
        raise SystemExit(0)
    try:
        app = _import_for_good(name) if arguments is None else command_app(name)
        app(rest, prog_name=f"trocar {name}")
    except (TrocarError, OSError, MemoryError) as error:
        print(f"Error: {printable(str(explained(error)))}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:  # While the command is imported. Typer exits likewise once it runs.
        raise SystemExit(130) from None


def command_app(name: str) -> typer.Typer:
    if name not in COMMANDS and name not in PROCEDURES.names():
        raise unknown_name("command", name, [*PROCEDURES.names(), *COMMANDS])
    if not (reference := f"trocar.cli.{name}:app" if name in COMMANDS else PROCEDURES[name].commands):
        raise TrocarError(f"{name} has no commands of its own", f"Try 'trocar demo {name}'")
    app: typer.Typer = load(reference)
    return app


def _import_for_good(name: str) -> typer.Typer:
    """In a process of our own. Searching the libraries for garbage would take a third of a short command."""
    gc.disable()
    app = command_app(name)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)  # Python searches again as it exits.
    return app


def printable(text: str) -> str:
    """Text from users' files, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)

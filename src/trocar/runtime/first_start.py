"""A procedure's first start on a computer, which compiles its kernels."""

import json
import sys
from pathlib import Path

from trocar.runtime.rig import Rig
from trocar.runtime.station import Station, open_station

KERNELS = Path(__file__).with_name("demo_kernels.json")
"""The kernels that each demo calls, and their argument types. `make kernels` writes it."""


def open_compiled(rig: Rig, scripted: bool) -> Station:
    """`open_station`, after compiling what the demos of the rig's procedures call, early or late."""
    listed = json.loads(KERNELS.read_text(encoding="utf-8"))
    procedures = [rig.procedure, *(guide.procedure for guide in rig.guides.values())]
    names = [name for procedure in procedures for name in listed["demos"].get(procedure, ())]
    if names := [name for name in names if rig.phantom or not name.startswith("trocar.phantoms.")]:
        from trocar.core.compile_ahead import compile_ahead  # Only the loop's process needs Numba.

        compile_ahead(names, listed["signatures"], _show)
    return open_station(rig, scripted)


def _show(done: int, total: int) -> None:
    """Plain text, since this process may be killed before it could give a terminal back its cursor."""
    if sys.stderr.isatty():
        line = f"Compiling for this computer: {done} of {total} kernels"
        print(f"\r{line}", end="\n" * (done == total), file=sys.stderr, flush=True)
    elif not done:
        print(f"Compiling {total} kernels for this computer", file=sys.stderr, flush=True)

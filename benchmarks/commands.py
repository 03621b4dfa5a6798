"""Each command beside a lab's own script (baselines/*scripts.py), on a small and a large input.

Both run as fresh processes, and then in this one, as a program that has imported the API would call them.
Arguments choose commands by name: `python benchmarks/commands.py laser stereo`.
"""

import contextlib
import inspect
import io
import sys
import tempfile
import warnings

from baselines.cases import TROCAR, chosen, run
from baselines.inputs import trocar
from timing import median_seconds, spell


def timed(sides, rounds, warm_up):
    ours_s, *peer_s = median_seconds(*sides, rounds=rounds, warm_up=warm_up)
    return (
        f"{spell(ours_s)} against {spell(peer_s[0])}, {peer_s[0] / ours_s:.1f}x" if peer_s else spell(ours_s)
    )


def compare(case, scratch, size):
    folder, is_small = case.folder(scratch, size), size == case.sizes[0]
    sides = [lambda: run([TROCAR, *case.arguments(size).split()], folder)]
    if case.peer:
        sides.append(lambda: run([sys.executable, inspect.getfile(case.peer), case.peer.__name__], folder))
    # The median leaves out a first run that compiles, and the large input comes after it.
    found = f"as a command {timed(sides, 3 if is_small else 1, warm_up=False)}"
    if case.peer:
        with (
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            found += f"; in Python {timed([lambda: trocar(case.arguments(size)), case.peer], 1, is_small)}"
    print(f"{case.name}, {size:,} {case.unit}, beside {case.library or 'no peer'}: {found}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in chosen():
            for size in case.sizes:
                compare(case, scratch, size)

"""Removes each safety guard in turn from a scratch copy of the source, and expects its test to fail.

Each file in guard_lists/ gives, by source file and test file: the hazard, the guard, what replaces it,
and part of the test's name. Takes many minutes, and exits 1 if a removal goes unnoticed.
Arguments choose lists by name, and hazards by their numbers in docs/safety.md.
"""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
LISTS = {path.stem: path for path in sorted(ROOT.glob("benchmarks/guard_lists/*.py"))}


def fails(source, test_file, test_name):
    command = [sys.executable, "-B", "-m", "pytest", "-x", "-q", f"tests/{test_file}", "-k", test_name]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True).returncode == 1


def chosen_guards(arguments):
    hazards = {int(argument) for argument in arguments if argument.isdigit()}
    for name in [argument for argument in arguments if not argument.isdigit()] or LISTS:
        for files, guards in runpy.run_path(LISTS[name])["GUARDS"].items():
            if chosen := [guard for guard in guards if not hazards or guard[0] in hazards]:
                yield files, chosen


def main(arguments):
    unnoticed = 0
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(shutil.copytree(ROOT / "src", Path(scratch, "src")))
        for (file, test_file), guards in chosen_guards(arguments):
            path = source / "trocar" / file
            whole = path.read_text()
            if fails(source, test_file, " or ".join(guard[3] for guard in guards)):
                sys.exit(f"{test_file} fails even with every guard in place")
            for hazard, guard, replacement, test_name in guards:
                if guard not in whole:
                    sys.exit(f"{file} no longer holds {guard!r}")
                path.write_text(whole.replace(guard, replacement, 1))
                noticed = fails(source, test_file, test_name)
                unnoticed += not noticed
                print(
                    f"{'caught   ' if noticed else 'UNNOTICED'} hazard {hazard:2} {file}: {guard!r}",
                    flush=True,
                )
            path.write_text(whole)
    return unnoticed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) > 0)

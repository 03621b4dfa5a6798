"""Removes each safety guard in turn from a scratch copy of the source, and expects its test to fail.

Each file in guard_lists/ gives, by source file and test file: the hazard, the guard, what replaces it,
and part of the test's name. Takes many minutes, and exits 1 if a removal goes unnoticed.
Arguments choose lists by name, and hazards by their numbers in docs/safety.md.
"""

import multiprocessing
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LISTS = {path.stem: path for path in sorted(ROOT.glob("benchmarks/guard_lists/*.py"))}
# Each run imports trocar afresh, but these only once.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "pytest",
        "hypothesis",
        "numba",
        "pydantic",
        "typer",
        "cv2",
        "scipy.signal",
        "scipy.spatial",
        "scipy.stats",
    ]
)


def run_tests(source, test_file, test_name):
    # An edit of the same length within a second would pass for the file that Python has compiled.
    sys.dont_write_bytecode = True
    sys.path[0] = str(source)  # In place of this folder, whose scripts have the names of the tests' folders.
    os.environ |= {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": "1"}
    os.chdir(ROOT)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    sys.exit(int(pytest.main(["-x", "--tb=no", f"tests/{test_file}", "-k", test_name])))


def outcome(*arguments):
    process = FORKS.Process(target=run_tests, args=arguments)
    process.start()
    process.join()
    return process.exitcode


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
            if outcome(source, test_file, " or ".join(guard[3] for guard in guards)) != pytest.ExitCode.OK:
                print(f"BROKEN    {test_file} fails even with every guard of {file} in place", flush=True)
                unnoticed += len(guards)
                continue
            for hazard, guard, replacement, test_name in guards:
                if guard not in whole:
                    sys.exit(f"{file} no longer holds {guard!r}")
                path.write_text(whole.replace(guard, replacement, 1))
                noticed = outcome(source, test_file, test_name) == pytest.ExitCode.TESTS_FAILED
                unnoticed += not noticed
                print(
                    f"{'caught   ' if noticed else 'UNNOTICED'} hazard {hazard:2} {file}: {guard!r}",
                    flush=True,
                )
            path.write_text(whole)
    return unnoticed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) > 0)

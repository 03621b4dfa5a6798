"""`make guards` takes long, so this notices at once when its lists have fallen behind the code."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "listed", sorted(ROOT.glob("benchmarks/guard_lists/*.py")), ids=lambda path: path.stem
)
def test_each_listed_guard_is_in_its_file(listed):
    missing = [
        (file, guard)
        for (file, tests), guards in runpy.run_path(str(listed))["GUARDS"].items()
        for _, guard, _, _ in guards
        if guard not in (ROOT / "src/trocar" / file).read_text() or not (ROOT / "tests" / tests).exists()
    ]
    assert not missing

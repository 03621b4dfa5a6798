"""How kernels are named, compiled and kept on disk."""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from numba import njit

from trocar.core import compiling
from trocar.core.arrays import kernel

KERNELS = """
import json, sys
import numpy as np
from trocar.core.arrays import kernel

@kernel()
def filled(count):
    values = np.empty(count)
    for index in range(count):
        values[index] = index
    return values

@kernel()
def last(count):
    return filled(count)[-1]

answer = filled(4).tolist() + [last(int(count)) for count in sys.argv[1:]]
print(json.dumps([answer, len(filled.stats.cache_hits)]))
"""


def test_a_kept_kernel_loads_and_a_new_one_can_call_it(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(*counts):
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return json.loads(
            subprocess.check_output([sys.executable, tmp_path / "kernels.py", *counts], env=settings)
        )

    assert run() == [[0, 1, 2, 3], 0]
    assert run() == [[0, 1, 2, 3], 1]
    assert run("9") == [[0, 1, 2, 3, 8], 1]


LIBRARY = """
from typing import NamedTuple
from trocar.core.arrays import kernel

GAIN, UNUSED = 2.0, 1.0

class Pair(NamedTuple):
    low: float
    high: float

@kernel()
def scaled(value):
    return _inner(value)

@kernel()
def _inner(value):
    return GAIN * value

@kernel()
def unrelated():
    return UNUSED

def plain():
    return 3
"""
CALLER = """
import numpy as np
from lab import library
from lab.library import Pair, plain
from lab.table import TABLE
from trocar.core.arrays import kernel

@kernel()
def call(pair: Pair):
    return library.scaled(pair.low) + TABLE[0]
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("2.0", "4.0", True),
        ("GAIN * value", "GAIN + value", True),
        ("@kernel()\ndef _inner", "@kernel(fastmath=True)\ndef _inner", True),
        ("low: float\n    high: float", "high: float\n    low: float", True),
        ("np.ones", "np.zeros", True),
        ("1.0", "5.0", False),
        ("return 3", "return 4", False),
        ("from typing", "# A comment.\nfrom typing", False),
    ],
)
def test_a_kernel_is_renamed_only_by_what_is_compiled_into_it(tmp_path, monkeypatch, old, new, matters):
    (tmp_path / "lab").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def name(edited):
        for file, text in {"library": LIBRARY, "table": "import numpy as np\nTABLE = np.ones(2)"}.items():
            (tmp_path / "lab" / f"{file}.py").write_text(edited(text))
        (tmp_path / "lab" / "caller.py").write_text(CALLER)
        compiling._checksum.cache_clear()
        try:
            return importlib.import_module("lab.caller").call.py_func.__qualname__
        finally:
            for module in ("lab", "lab.caller", "lab.library", "lab.table"):
                del sys.modules[module]

    assert (name(str) != name(lambda text: text.replace(old, new))) == matters


def test_a_kernel_does_not_take_on_the_options_of_its_first_caller():
    @kernel()
    def divided(a, b):
        return a / b

    with pytest.raises(ZeroDivisionError):
        njit(error_model="numpy")(lambda a, b: divided(a, b))(1.0, 0.0)


def test_no_constant_stands_below_a_kernel_where_its_name_would_not_reflect_it():
    for path in Path(compiling.__file__).parents[1].rglob("*.py"):
        below = path.read_text(encoding="utf-8").partition("\n@kernel")[2]
        assert not re.findall(r"(?m)^\w[\w, ]*(?::.*)? = ", below), path

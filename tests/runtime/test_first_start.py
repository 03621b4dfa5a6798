"""Compiling a demo's kernels ahead, on several cores."""

import inspect
import json
import os
import subprocess
import sys
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import pytest
from numba import typeof, types

from trocar.core.signatures import spelt, typed
from trocar.procedures import live_procedures
from trocar.runtime import Rig, first_start

LAB = """
from trocar.core.arrays import kernel

@kernel()
def inner(value):
    return value + 1

@kernel()
def left(value):
    return 2 * inner(value)

@kernel()
def right(value):
    return 3 * inner(value)
"""
START = """
import json, sys, time
import lab
from trocar.core import compile_ahead as ahead

def once_the_helper_is_ready(work):
    # Holding this process back leaves all the work to the helper, unless that has died.
    def held(schedule, compile_one):
        if compile_one is not ahead._compile:
            return work(schedule, compile_one)
        while sys.argv[1] == "helper" and len(shown) < 4:
            time.sleep(0.05)
        work(schedule, compile_one)
    return held

ahead._KERNELS_A_HELPER, ahead.usable_cores, shown = 1, lambda: 2, []
ahead._Schedule.work = once_the_helper_is_ready(ahead._Schedule.work)
if sys.argv[1] == "no helper":
    sys.executable = "true"
signatures = {f"lab:{name}": [["float64"]] for name in ("inner", "left", "right")}
signatures["lab:left"] += [["float64", "float64"], [None]]
ahead.compile_ahead(["lab:left", "lab:right", "lab:gone"], signatures, lambda *counts: shown.append(counts))
answers = lab.left(1.0), lab.right(1.0)
print(json.dumps([answers, shown, len(lab.left.stats.cache_hits) + len(lab.right.stats.cache_hits)]))
"""


class Pair(NamedTuple):
    picture: np.ndarray
    size: tuple[int, int]


def started(folder, how):
    if how != "again":  # Older Numba goes by the file's date.
        (folder / "lab.py").write_text(LAB)
    (folder / "start.py").write_text(START)
    settings = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return json.loads(
        subprocess.check_output([sys.executable, folder / "start.py", how], env=settings, timeout=120)
    )


def test_a_helper_compiles_for_this_process_once_and_stale_entries_do_no_harm(tmp_path):
    assert started(tmp_path, "helper") == [[4, 6], [[0, 3], [1, 3], [2, 3], [3, 3]], 2]
    assert started(tmp_path, "again") == [[4, 6], [], 2]


def test_a_helper_that_dies_is_not_waited_for(tmp_path):
    assert started(tmp_path, "no helper") == [[4, 6], [[0, 3], [1, 3], [2, 3], [3, 3]], 0]


def test_argument_types_survive_their_spelling():
    frozen = np.zeros((2, 3), np.uint8)
    frozen.flags.writeable = False
    values = 1.0, 2, True, None, np.float32(1), np.ones((3, 3), bool)[:, 1:], (1, 2.0), Pair(frozen, (1, 2))
    kinds = [*map(typeof, values), types.literal(True), types.literal(3)]
    assert [*map(typed, json.loads(json.dumps(spelt(tuple(kinds)))))] == kinds


def test_every_demo_has_its_list_and_the_listed_kernels_exist():
    """If this fails, run `make kernels`."""
    listed = json.loads(first_start.KERNELS.read_text())
    assert listed["demos"].keys() == set(live_procedures())
    for name, signatures in listed["signatures"].items():
        for signature in signatures:
            inspect.signature(resolve_name(name).py_func).bind(*map(typed, signature))


@pytest.mark.parametrize("device", [{"type": "phantom"}, {"type": "file", "path": "run.mcap"}])
def test_a_rig_compiles_even_the_matcher_before_it_opens_and_a_phantom_only_if_it_has_one(
    monkeypatch, device
):
    asked = []
    monkeypatch.setattr("trocar.core.compile_ahead.compile_ahead", lambda names, *_: asked.extend(names))
    monkeypatch.setattr(first_start, "open_station", lambda *_: {name.split(".")[1] for name in asked})
    rig = Rig.parse({"procedure": "scan", "calibration": "site.json", "devices": {"all": device}})
    packages = first_start.open_compiled(rig, False)
    assert {"robot", "vision"} <= packages and ("phantoms" in packages) == (device["type"] == "phantom")

"""Runs a study's trials on every core, with results that depend on the seed alone."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from trocar.core.discovery import import_named
from trocar.core.progress import with_progress
from trocar.studies.report import Report

_Condition = TypeVar("_Condition")
_Result = TypeVar("_Result")


def run_study(name: str, seed: int = 0) -> Report:
    report: Report = import_named("study", name, "trocar.studies.experiments").run(seed)
    return report


def run_trials(
    trial: Callable[[_Condition, int], _Result], conditions: Sequence[_Condition], seed: int
) -> list[_Result]:
    """Call the module-level function `trial(condition, trial_seed)` for each condition, in order."""
    seeds = np.random.SeedSequence(seed).generate_state(len(conditions)).tolist()
    workers = max(1, min(len(conditions), os.cpu_count() or 1))
    # Forking would copy the locks of Numba's and OpenCV's thread pools.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        results = pool.map(_on_one_thread, [trial] * len(conditions), conditions, seeds)
        return list(with_progress(results, "Trials", len(conditions)))


def _on_one_thread(trial: Callable[[_Condition, int], _Result], condition: _Condition, seed: int) -> _Result:
    with threadpool_limits(1):
        return trial(condition, seed)

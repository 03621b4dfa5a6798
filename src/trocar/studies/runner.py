"""Runs a study's trials on every core or on a cluster, with results that depend on the seed alone."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

import numpy as np

from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.core.plugins import PROCEDURES, load
from trocar.core.progress import with_progress
from trocar.formats.report import Plot as Plot
from trocar.formats.report import Report as Report
from trocar.studies.journal import Journal, open_journal
from trocar.studies.workers import Workers, dask_workers, on_every_core

_FAULTS = "trocar.studies.experiments.faults:run"

_Condition = TypeVar("_Condition")
_Result = TypeVar("_Result")
_workers: ContextVar[Workers] = ContextVar("workers", default=on_every_core)
_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


def studies() -> dict[str, str]:
    """By name, where each study's `run` is."""
    records = PROCEDURES.working()
    shares = {f"{name}-faults": _FAULTS for name, record in records.items() if record.faults}
    own = {name: run for record in records.values() for name, run in record.studies.items()}
    return dict(sorted({"faults": _FAULTS, **shares, **own}.items()))


def run_study(
    name: str,
    seed: int = 0,
    *,
    cluster: str | None = None,
    sizes: Mapping[str, int] | None = None,
    page: PathLike | None = None,
) -> Report:
    """Run a study, or the rest of one that was interrupted, and save its report as `page` if one is named.

    `cluster` is the address of a Dask scheduler. `sizes` replace the study's own counts, such as `repeats`.
    """
    if name not in studies():
        raise unknown_name("study", name, studies())
    run: Callable[..., Report] = load(studies()[name])
    if studies()[name] == _FAULTS and name != "faults":
        run = partial(run, procedure=name.removesuffix("-faults"))
    _, *counts = inspect.signature(run).parameters.values()
    known = [count.name for count in counts if type(count.default) is int]
    for size, value in (sizes or {}).items():
        if size not in known:
            raise unknown_name("size of this study called", size, known)
        if value < 1:
            raise InputError(f"{size} is {value}", "Give a count of 1 or more")
    with ExitStack() as stack:
        if cluster is not None:
            stack.enter_context(on_cluster(cluster))
        stack.enter_context(resumable(f"{name}-{seed}"))
        report = run(seed, **(sizes or {}))
        if page is not None:  # While the trials are still kept, in case this fails.
            report.save_html(page)
    return report


def run_trials(
    trial: Callable[[_Condition, int], _Result], conditions: Sequence[_Condition], seed: int
) -> list[_Result]:
    """Call the module-level function `trial(condition, trial_seed)` for each condition, in order.

    A trial may run on another computer or come from an earlier run, so any data that it needs from outside
    trocar must be in its condition.
    """
    seeds = np.random.SeedSequence(seed).generate_state(len(conditions)).tolist()
    calls = [partial(trial, *each) for each in zip(conditions, seeds, strict=True)]
    results: dict[int, _Result] = {}
    if journal := _journal.get():
        keys = [journal.key(call) for call in calls]
        results = {number: journal[key] for number, key in enumerate(keys) if key in journal}
    if results:
        print(f"Resuming: {len(results)} of {len(calls)} trials are done.", file=sys.stderr)
    wanted = {number: call for number, call in enumerate(calls) if number not in results}
    with closing(_workers.get()(wanted)) as finishing:
        for number, result in with_progress(finishing, "Trials", len(wanted)):
            results[number] = result
            if journal:
                journal[keys[number]] = result
    return [results[number] for number in range(len(calls))]


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """In this block `run_trials` uses the workers of the Dask scheduler at `address`."""
    with dask_workers(address) as workers, _set_to(_workers, workers):
        yield


@contextmanager
def resumable(name: str) -> Iterator[None]:
    """If this block is interrupted, the next of this name repeats none of the trials that had finished.

    Only a change to trocar and its libraries is noticed, and not one to a trial that is defined elsewhere.
    """
    with open_journal(name) as journal, _set_to(_journal, journal):
        yield


@contextmanager
def _set_to(variable: ContextVar[_Result], value: _Result) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)

"""Choosing a model, and finding gross outliers, by rows that it was not fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.core.progress import with_progress
from trocar.models.tendon import learning
from trocar.models.tendon.learning import GROSS_MEDIANS, History, Learned, Tool, Training
from trocar.models.tendon.motor_history import MAX_GAP_S
from trocar.models.tendon.regression import lengths
from trocar.models.tendon.transmission import Transmission

_LATE_SHARE = 0.2
_STRETCHES = 100
# With more of the last fifth gross than this, the model may be at fault and not the tracker.
_SUSPECT_SHARE = 0.05
_LAG_SHARE = 0.9
"""A lag can imitate backlash at one pace and at no other, so it must leave no more than this of the error."""


class Trial(NamedTuple):
    learned: Learned
    training: Training
    misses_mm: Floats
    """Each row's tracked tip less the model's; NaN where it was not measured."""
    held_out: Bools
    outliers: Bools
    which_rows: str


def hold_out(history: History, scaling: Transmission, tool: Tool, paper: bool, step_s: float) -> Trial:
    """Hold out the last fifth, unless the rest could not have told of it.

    That is so in a short log, or one that moves each motor in turn. Stretches throughout are then held out.
    """
    measured = history.measured
    count, place = int(measured.sum()), np.cumsum(measured) - 1

    def tried(held_out: Bools) -> tuple[Learned, Training, Floats]:
        kept, scored = replace(history, measured=measured & ~held_out), replace(history, measured=held_out)
        learned, training = _best_model(kept, scored, scaling, tool, paper, step_s)
        misses_mm = np.full((len(measured), 3), np.nan)
        misses_mm[measured] = learned.errors(history)
        return learned, training, misses_mm

    late = measured & (place >= round(count * (1 - _LATE_SHARE)))
    by_late = tried(late)
    errors_mm = lengths(by_late[-1])
    early_mm, late_mm, all_mm = (
        float(np.median(errors_mm[part])) for part in (measured & ~late, late, measured)
    )
    # A tracker that failed for most of the held-out rows must not set their standard.
    outliers = _gross(errors_mm, min(late_mm, 5 * early_mm), all_mm)
    suspects = late & outliers
    if suspects.sum() > _SUSPECT_SHARE * late.sum():
        interleaved = measured & (place * min(count, _STRETCHES) // count % 5 == 2)
        by_stretches = tried(interleaved)
        errors_mm = lengths(by_stretches[-1])
        gross = _gross(errors_mm, *(float(np.median(errors_mm[part])) for part in (interleaved, measured)))
        if gross[suspects].mean() < 0.25:
            return Trial(
                *by_stretches, interleaved, gross, "a fifth of the measured rows, in stretches throughout"
            )
    if np.count_nonzero(late & ~outliers) < max(3, int(late.sum()) // 4):
        raise InputError(
            f"the last fifth of the log is {late_mm:.3g} mm from a model of the rest",
            "Cut the log where the tracker or the tool changed, or record one with 'trocar tendon collect'",
        )
    return Trial(*by_late, late, outliers, "the last fifth of the measured rows")


def _gross(errors_mm: Floats, *usual_mm: float) -> Bools:
    return np.greater(errors_mm, GROSS_MEDIANS * max(*usual_mm, 1e-6))


def _best_model(
    kept: History, scored: History, scaling: Transmission, tool: Tool, paper: bool, step_s: float
) -> tuple[Learned, Training]:
    if paper:
        start = learning.without_structure(kept, scaling)
        return learning.fit_network(kept, start, learning.PAPER), learning.PAPER
    candidates = [
        learning.fit_cables(kept, chain, step_s)
        for chain in with_progress(learning.fit_chains(kept, scaling, tool), "Fitting")
    ]
    # Either chain can imitate the other over one pattern of motion, which may be all that was held out.
    throughout = replace(kept, measured=kept.measured | scored.measured)
    learned = min(candidates, key=lambda candidate: candidate.score(throughout))
    if step_s <= MAX_GAP_S:  # Rows this close show the motion itself, and so any lag for what it is.
        return learning.best_network(kept, scored, learned)
    plain = learning.without_lag(kept, learned)
    lag_pays = learned.score(scored) < _LAG_SHARE * plain.score(scored)
    return learning.best_network(kept, scored, learned if lag_pays else plain)

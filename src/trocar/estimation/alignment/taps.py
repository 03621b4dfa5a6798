"""Alignment by a mechanical tap."""

import itertools

import numpy as np

from trocar.estimation.alignment.clock import MAX_DRIFT, Alignment, NotAlignableError
from trocar.estimation.alignment.pair import Pair
from trocar.estimation.signals import Signal

_TAP_WINDOW_S = 0.25
_TAP_NOISE_MULTIPLE = 10.0
_MOST_TAPS = 6


def align_by_taps(
    a: Signal, b: Signal, *, motions: tuple[Signal, Signal] | None = None, max_drift: float = MAX_DRIFT
) -> Alignment:
    """Align by a knock that both sensors felt. A second knock, ten seconds or more later, gives the drift.

    A glitch looks like a tap, so of all pairings the one that best matches the motion between them wins.
    `motions` are cleaner versions of `a` and `b` to judge that by.
    """
    pair = Pair(*(motions or (a, b)))
    start_s = a.time_s[0]
    taps = list(itertools.product(_tap_times_s(a, "first"), _tap_times_s(b, "second")))
    clocks = [(b_s - a_s, 0.0, a_s) for a_s, b_s in taps]
    for (a_s, b_s), (later_a_s, later_b_s) in itertools.permutations(taps, 2):
        if later_a_s - a_s > 10 and abs(drift := (later_b_s - b_s) / (later_a_s - a_s) - 1) <= max_drift:
            clocks.append((b_s - a_s, drift, a_s))
    fits = [
        pair.fit(*pair.offset_for(lag_s + drift * (pair.a.time_s[0] - a_s), drift))
        for lag_s, drift, a_s in clocks
    ]
    best = min(fits, key=lambda fit: fit.unexplained * (0.8 if fit.drift else 1.0))
    return pair.alignment(best, start_s)._replace(lag95_s=max(a.interval_s, b.interval_s))


def _tap_times_s(signal: Signal, which: str) -> list[float]:
    """When the strongest brief jolts began."""
    time_s, values = signal.without_missing()
    jolts = np.abs(np.diff(values, 2, axis=0))
    usual = np.quantile(jolts, 0.8, axis=0)
    strength = (jolts / np.where(usual > 0, usual, np.maximum(jolts.mean(axis=0), 1e-300))).max(axis=1)
    # A second difference first shows a jolt in its last sample.
    time_s = time_s[2:]
    found: list[float] = []
    while len(found) < _MOST_TAPS and strength.max() > _TAP_NOISE_MULTIPLE:
        peak = int(strength.argmax())
        near = np.abs(time_s - time_s[peak]) <= max(_TAP_WINDOW_S, 2.5 * signal.interval_s)
        found.append(float(time_s[np.argmax(near & (strength > 0.25 * strength[peak]))]))
        strength[near] = 0
    if not found:
        raise NotAlignableError(
            f"the {which} recording shows no tap", "Tap harder, or synchronise by correlation"
        )
    return found

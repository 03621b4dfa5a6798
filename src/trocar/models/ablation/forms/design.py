"""The terms of the monotone model, and what is believed about each before any cut is seen.

log depth = level(settings) + the integral of exp(bend(dose, settings)) over log dose
log dose  = log beam time + shift(settings)

Depth is in mm and beam time in s. Each number enters by its logarithm, and each label by a term of its own.
Dose is expected to go as power^0.8 / length^0.6, until the cuts show otherwise.
exp(bend) is the local exponent of a power law. It is positive, so depth starts at zero and never falls.
Calibrations store coefficients in the order of these terms: a change here needs a new model name.
"""

from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import PULSE_NUMBERS, Shots

SEGMENTS = 32
_RIPPLES = 10
_TYPICAL_SHIFT = {"power_w": 0.8, "length_mm": -0.6}
"""Depth roughly follows energy per length."""
_EXPONENT_LIMITS = (-8.0, 3.5)


class Group(IntEnum):
    """Terms in one group share a scale that the cuts decide, so unneeded freedom is switched off."""

    FIXED = 0
    LABELS = 1
    CURVED_SETTINGS = 2
    INTERACTIONS = 3
    SATURATION = 4
    ONSET = 5
    RIPPLES = 6
    SHAPE_BY_SETTING = 7
    SHAPE_BY_LABEL = 8


class Prior(NamedTuple):
    mean: Floats
    sd: Floats
    group: Ints


class _Term(NamedTuple):
    column: Floats
    sd: float
    group: Group = Group.FIXED
    mean: float = 0.0


_PULSE_STEPS = _Term(np.empty(0), 2.0, mean=0.5)


def typical_log_dose(coverage: Coverage, shots: Shots) -> Floats:
    shift = sum(term.mean * term.column for term in _setting_terms(coverage, shots)[1])
    return np.asarray(np.log(shots.beam_on_s) + shift)


def cutting_time(beam_on_s: Floats, averaged_s: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """With its logarithm's derivative in the last coefficient.

    That leaves it to the cuts whether depth rises in steps with the pulses, or smoothly.
    """
    stepped, ripple_s = (1 + np.tanh(coefficients[-1] / 2)) / 2, beam_on_s - averaged_s
    time_s = np.maximum(averaged_s + stepped * ripple_s, 1e-300)
    return time_s, stepped * (1 - stepped) * ripple_s / time_s


def depth_of(log_depth: Floats, beam_on_s: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(log_depth, 30.0)) * (beam_on_s > 0))


class Design:
    """The model's depth, and its gradient in the coefficients, for a fixed set of shots.

    Inside, shots lie along the last axis, where NumPy is quickest.
    """

    def __init__(self, coverage: Coverage, log_dose_span: tuple[float, float], shots: Shots) -> None:
        level, shift, shapers = _setting_terms(coverage, shots)
        self._level, self._shift, self._shapers = (
            np.array([term.column for term in terms]).reshape(-1, len(shots))
            for terms in (level, shift, shapers)
        )
        self._beam_on_s, self._averaged_s = shots.beam_on_s, shots.averaged_s
        self.knots, self._starts, self._ends, self._anchor, bends = _segments(*log_dose_span)
        self._bends = np.array([term.column for term in bends])
        shapes = [term for term in shapers for _ in bends[:2]]  # Each may change the exponent and saturation.
        self._terms = [*level, *shift, *bends, *shapes, _PULSE_STEPS]
        stops = list(accumulate(map(len, (level, shift, bends, shapes)), initial=0))
        self._parts = [slice(*ends) for ends in pairwise(stops)]

    @cached_property
    def prior(self) -> Prior:
        return Prior(*(np.array([getattr(term, name) for term in self._terms]) for name in Prior._fields))

    def depth_and_gradient(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The gradient has a row for each shot."""
        time_s, by_steps = cutting_time(self._beam_on_s, self._averaged_s, coefficients)
        log_dose = np.log(time_s) + self.shift(coefficients)
        log_depth, _, gradient = self.log_depth_and_gradient(coefficients, log_dose, by_steps)
        depth_mm = depth_of(log_depth, self._beam_on_s)
        gradient *= depth_mm
        return depth_mm, gradient.T

    def shift(self, coefficients: Floats) -> Floats:
        return coefficients[self._parts[1]] @ self._shift

    def segment_of(self, log_dose: Floats) -> Ints:
        return np.asarray((log_dose > self._ends).view(np.uint8).sum(axis=0, dtype=np.uint8), np.int64)

    def log_depth_and_gradient(
        self, coefficients: Floats, log_dose: Floats, by_steps: Floats | float
    ) -> tuple[Floats, Floats, Floats]:
        """With the local exponent between them. This gradient has a column for each shot."""
        level, _, bend, shape = (coefficients[part] for part in self._parts)
        log_exponents = (bend @ self._bends)[:, None]
        if len(shape):  # Otherwise all shots share one column.
            log_exponents = log_exponents + self._bends[:2].T @ (shape.reshape(-1, 2).T @ self._shapers)
        exponents = np.exp(log_exponents.clip(*_EXPONENT_LIMITS))
        rises = log_dose.clip(self._starts, self._ends)
        rises -= self._anchor
        rises *= exponents

        exponent = np.take_along_axis(exponents, self.segment_of(log_dose)[None], axis=0)
        by_bend = self._bends @ rises
        by_shape = (self._shapers[:, None] * by_bend[:2]).reshape(-1, len(log_dose))
        gradient = np.concatenate(
            [self._level, self._shift * exponent, by_bend, by_shape, exponent * by_steps]
        )
        return level @ self._level + rises.sum(axis=0), exponent[0], gradient


@lru_cache(maxsize=8)
def _segments(low: float, high: float) -> tuple[Floats, Floats, Floats, Floats, list[_Term]]:
    """The knots in log dose; each segment's start, end and place nearest the middle; and the bend's terms."""
    # Knots are even in the cube root of dose, between log spacing and the linear one that errors have.
    knots = 3 * np.log(np.linspace(np.exp(low / 3), np.exp(high / 3), SEGMENTS + 1))
    edges = np.concatenate([[-np.inf], knots[1:-1], [np.inf]])[:, None]
    anchor = np.clip(knots[SEGMENTS // 2], edges[:-1], edges[1:])
    return knots, edges[:-1], edges[1:], anchor, _bend_terms((knots[1:] + knots[:-1]) / 2)


def _bend_terms(log_dose: Floats) -> list[_Term]:
    """A power law, then saturation at high doses, a delayed onset, and whatever else the cuts show."""
    dose = np.exp(log_dose - log_dose[-1])
    reach = 1 - dose[0]
    early = dose[0] ** 0.7 * dose**-0.7
    place = (np.arange(SEGMENTS) + 0.5) / SEGMENTS
    return [
        _Term(np.ones(SEGMENTS), 1.2, mean=-0.2),
        _Term(dose.mean() - dose, 0.7, Group.SATURATION),
        _Term(early - early.mean(), 0.7, Group.ONSET),
        *(
            _Term(np.cos(np.pi * k * place), 0.22 * reach / max(k, 3), Group.RIPPLES)
            for k in range(1, _RIPPLES + 1)
        ),
    ]


def _setting_terms(coverage: Coverage, shots: Shots) -> tuple[list[_Term], list[_Term], list[_Term]]:
    """The terms of the level, of the shift, and those that may change the curve's shape."""
    level = [_Term(np.ones(len(shots)), 3.0, mean=float(np.log(coverage.deepest_mm / 4)))]
    shift, shapers = [], []
    axes: list[list[Floats]] = []
    for name, span in coverage.numbers.items():
        values = shots.settings.get(name, np.zeros(len(shots)))
        if span.zero and span.high and name not in PULSE_NUMBERS:
            level.append(_Term((values == 0) - 0.5, 1.0))
            shift.append(_Term((values == 0) - 0.5, 1.0))
        if span.high > span.low:
            middle, half_span = np.sqrt(span.low * span.high), np.log(span.high / span.low) / 2
            logs = np.log(np.where(values > 0, values, middle) / middle)
            level.append(_Term(logs, 0.4))
            shift.append(_Term(logs, 0.4, mean=_TYPICAL_SHIFT.get(name, 0.0)))
            size = min(half_span / 0.6, 2.0)
            curves = np.polynomial.legendre.legvander(logs / half_span, 4).T[2:]
            level += [
                _Term(curve, sd * size, Group.CURVED_SETTINGS)
                for curve, sd in zip(curves, (0.01, 0.004, 0.002), strict=True)
            ]
            axes.append([logs / half_span * size])
            shapers.append(_Term(axes[-1][0], 0.04, Group.SHAPE_BY_SETTING))
    for name, known in coverage.labels.items():
        if len(known) > 1:
            columns = [(shots.settings[name] == value) - 1 / len(known) for value in known]
            level += [_Term(column, 0.3, Group.LABELS) for column in columns]
            shift += [_Term(column, 0.3, Group.LABELS) for column in columns]
            shapers += [_Term(column, 0.12, Group.SHAPE_BY_LABEL) for column in columns]
            axes.append(columns)
    for first, second in combinations(axes, 2):
        level += [_Term(a * b, 0.02, Group.INTERACTIONS) for a in first for b in second]
    return level, shift, shapers

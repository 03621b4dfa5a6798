"""The default adaptation: an extended Kalman filter over a few corrections to the chain's drives.

Corrections fade with the motors' travel rather than with time, so the same settings suit a log of distant
waypoints and a control loop that barely moves between measurements.

    drive += weight * (source - centre)                  in mm or rad, for each term
    weight <- weight / (1 + travel / memory) + noise     travel in half ranges of the motors
    tracked tip = chain(drives) + noise                  in mm

A term's `variance` is how far its weight may go, and its `memory` how long it stays. The tracker's noise, and
an inflation of the variances for a tool that outruns the filter, are estimated from the errors as they come.
"""

import copy
import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.estimation.recursive import forget, learn, prediction_variance
from trocar.models.tendon.diagnosis import MAX_GAIN_CHANGE, JointChange
from trocar.models.tendon.learner import Step
from trocar.models.tendon.learning import Learned
from trocar.models.tendon.model import (
    BY_DRIVE,
    CENTRE,
    DRIVE,
    FAULT_VARIANCE,
    MEMORY,
    SOURCE,
    VALUES,
    VARIANCE,
    WORK_ROWS,
    Arrays,
    Model,
    place,
    source_of,
    uncorrected,
)
from trocar.models.tendon.parameters import Term
from trocar.models.tendon.skeletons import BASE_DRIVES
from trocar.models.tendon.transmission import KIND, Feature

_MOST_TERMS = 64
# How far a term may move the tip in another run, in held-out errors along an axis: an offset that lasts,
# and one that passes or a gain.
_LASTING, _PASSING = 3.0, 1.3
_LOCAL_MEMORY, _SESSION_MEMORY = 2.0, 3000.0
_FIRST_SLACK = 0.6
"""The share of its backlash by which a joint may be off at first, when its cable's past is unknown."""
_LEAST_PROOF, _PROOF_FADING = 3.0, 0.02
"""Corrections are applied once they have lately helped by this many standard errors."""
# A measurement counts as this much travel, so that a tool at rest still follows a change.
_TRAVEL_AT_REST = 0.005
_MOST_INFLATION = 1000.0
_SAME_GAIN = 0.3
_DOUBT_AFTER_DIAGNOSIS = 0.1


def choose_terms(learned: Learned, features: Floats, sigmas: Floats) -> list[Term]:
    """Each cabled drive's offsets and gain, and then the largest effects of the history.

    `sigmas` are how far each drive must move to shift the tip by the held-out error along an axis.
    """
    skeleton, drives, unit = learned.skeleton, learned.drives(features), sigmas**2
    kinds = learned.transmission.table()[:, KIND]

    def term(drive: int, deviations: float, source: int = 0, **others: float) -> Term:
        usual = {"centre": 0.0, "memory": _SESSION_MEMORY, "fault_variance": 0.0}
        return Term(drive, source, variance=deviations**2 * unit[drive], **usual | others)

    base = np.flatnonzero(~skeleton.cabled[BASE_DRIVES]).tolist()
    terms = [term(drive, _LASTING, fault_variance=100 * unit[drive]) for drive in base]
    for drive in np.flatnonzero(skeleton.cabled).tolist():
        # A joint that stood still has the range that the transmission assumed for its motor.
        assumed = np.sum(learned.solution.weights[drive, kinds == Feature.POSITION] ** 2) / 4
        reach, centre = max(np.var(drives[:, drive]), assumed, unit[drive]), float(drives[:, drive].mean())
        terms += [
            term(drive, _LASTING, fault_variance=0.25 * reach),
            term(drive, _PASSING, memory=_LOCAL_MEMORY),
            term(drive, _PASSING / reach**0.5, source=-1, centre=centre, fault_variance=0.25),
        ]
    # Those effects depend on the cables' tension and pace, so they may vanish or double.
    doubt = (learned.solution.weights * (kinds > Feature.POSITION)) ** 2 / unit[:, None]
    for index in np.argsort(-doubt, axis=None)[: max(0, _MOST_TERMS - len(terms))]:
        drive, source = divmod(int(index), doubt.shape[1])
        if doubt[drive, source]:
            terms.append(term(drive, doubt[drive, source] ** 0.5, source))
    return terms


class RecursiveLearner:
    """Applies its corrections only as far as they have helped on measurements not yet learned from."""

    def __init__(self, calibrated: Model) -> None:
        self.model = calibrated.copy()
        self.converged = True
        self._sigma_mm = calibrated.parameters.sigma_mm
        self._weights = np.zeros((len(calibrated.terms), 1))
        backlash = np.abs(calibrated.weights) @ (calibrated.feature_table[:, KIND] == Feature.PLAY)
        terms = calibrated.terms
        slack = _FIRST_SLACK * backlash[terms[:, DRIVE].astype(int)] * (terms[:, MEMORY] <= _LOCAL_MEMORY)
        self._covariance = np.diag(terms[:, VARIANCE] + slack**2)
        self._positions = np.full(len(calibrated.parameters.motors), np.nan)
        self._found = np.empty((2, 3))
        self._noise, self._inflation = 1.0, 1.0
        self._explained: int | None = None
        self._last_error = (0.0, 0.0, 0.0)
        self._helped, self._tried = 0.0, 1.0

    def copy(self) -> "RecursiveLearner":
        twin = copy.copy(self)
        twin.model = self.model.copy()
        twin._weights, twin._covariance = self._weights.copy(), self._covariance.copy()
        twin._positions = self._positions.copy()
        if np.isnan(self._positions[0]):  # A copy is gone back to later, when the cables' past is known.
            twin._covariance = np.diag(self.model.terms[:, VARIANCE])
        return twin

    def expect_change(self) -> None:
        self._covariance += np.diag(self.model.terms[:, FAULT_VARIANCE])
        # Far more than the next error can undo, which is judged against corrections from before the change.
        self._helped = self._tried = (self.model.parameters.size_mm / self._sigma_mm) ** 2
        self._explained = None

    def explain(self, change: JointChange) -> None:
        """Start afresh from that change. A filter left alone would spread the blame over every joint."""
        terms, weights = self.model.terms, self._weights[:, 0]
        offset, gain = np.flatnonzero((terms[:, DRIVE] == change.drive) & (terms[:, FAULT_VARIANCE] > 0))
        if self._explained == change.drive and abs(1 + weights[gain] - change.gain) < _SAME_GAIN:
            return
        self._explained, self._inflation = change.drive, 1.0
        self._helped = self._tried
        weights[:] = 0.0
        weights[gain], weights[offset] = (
            change.gain - 1,
            change.offset + (change.gain - 1) * terms[gain, CENTRE],
        )
        doubt = _DOUBT_AFTER_DIAGNOSIS * terms[:, FAULT_VARIANCE] * (terms[:, DRIVE] == change.drive)
        self._covariance = np.diag(terms[:, VARIANCE] + doubt)
        self.model.corrections[:] = weights

    def step(
        self, features: Floats, tip_mm: Floats, gate: float, max_change_mm: float, revisiting: bool = False
    ) -> Step:
        trust = min(1.0, max(0.0, self._helped / self._tried))
        trust *= min(1.0, max(0.0, self._helped / math.sqrt(self._tried) - _LEAST_PROOF))
        variance, learned = _filter(
            self.model.arrays,
            self._weights,
            self._covariance,
            self._positions[:0] if revisiting else self._positions,
            features,
            tip_mm,
            (self._noise * self._sigma_mm**2, self._inflation, gate, max_change_mm),
            self._found,
        )
        np.multiply(self._weights[:, 0], trust, out=self.model.corrections)
        (cx, cy, cz), (ax, ay, az) = calibrated_mm, _ = self._found.tolist()
        dx, dy, dz, expected_mm = ax - cx, ay - cy, az - cz, math.sqrt(variance)
        if learned:
            (x, y, z), unit = tip_mm.tolist(), 1 / self._sigma_mm**2
            self._helped += (
                unit * (dx * (x - cx) + dy * (y - cy) + dz * (z - cz)) - _PROOF_FADING * self._helped
            )
            self._tried += unit * (dx * dx + dy * dy + dz * dz) - _PROOF_FADING * self._tried + 1e-9
            self._tune((x - ax) / expected_mm, (y - ay) / expected_mm, (z - az) / expected_mm)
        return Step(calibrated_mm, [cx + trust * dx, cy + trust * dy, cz + trust * dz], expected_mm, learned)

    def _tune(self, x: float, y: float, z: float) -> None:
        """Errors that repeat mean that the tool outruns the filter; errors that do not are noise."""
        last_x, last_y, last_z = self._last_error
        repeated = x * last_x + y * last_y + z * last_z
        fresh = ((x - last_x) ** 2 + (y - last_y) ** 2 + (z - last_z) ** 2) / 2
        self._last_error = x, y, z
        self._inflation = min(
            _MOST_INFLATION, max(1.0, self._inflation * math.exp(0.2 * min(repeated, 4.0) - 0.01))
        )
        self._noise = min(25.0, max(0.1, self._noise * (1 + 0.05 * (min(fresh, 8.0) - 1))))


@kernel(error_model="numpy")
def _filter(
    model: Arrays,
    weights: Floats,
    covariance: Floats,
    positions: Floats,
    features: Floats,
    tip: Floats,
    settings: tuple[float, float, float, float],
    found: Floats,
) -> tuple[float, bool]:
    """Predict, then learn from `tip` unless it is NaN or fails a gate.

    `found` gets the calibrated and the corrected tip.
    Returns the expected squared error, and whether it learned.
    """
    noise, inflation, gate, max_change_mm = settings
    terms, count = model[5], len(weights)
    travel = 0.0
    for motor in range(len(positions)):
        travel += (features[1 + motor] - positions[motor]) ** 2
        positions[motor] = features[1 + motor]
    travel = (math.sqrt(travel) if travel > 0 else 0.0) + _TRAVEL_AT_REST * math.isfinite(tip[0])
    prior, kept = np.empty(count), np.empty(count)
    for term in range(count):
        inflated = terms[term, MEMORY] <= _LOCAL_MEMORY or terms[term, FAULT_VARIANCE] > 0
        prior[term] = terms[term, VARIANCE] * (inflation if inflated else 1.0)
        kept[term] = 1 / (1 + travel / terms[term, MEMORY])
    forget(weights, covariance, prior, kept)

    work, corrections = np.empty((WORK_ROWS, model[3].sum())), weights.reshape(count)
    values, by_drive = work[VALUES], work[BY_DRIVE:]
    uncorrected(model, features, values)
    place(model, corrections[:0], found[0], work)
    place(model, corrections, found[1], work)
    rows, gains, errors = np.empty((3, count)), np.empty((3, count)), np.empty(3)
    variance, squared, change = 3 * noise, 0.0, 0.0
    for axis in range(3):
        for term in range(count):
            source = values[source_of(terms, term, len(model[2]))] - terms[term, CENTRE]
            rows[axis, term] = by_drive[axis, int(terms[term, DRIVE])] * source
        variance += prediction_variance(covariance, rows[axis], gains[axis])
        errors[axis] = tip[axis] - found[1, axis]
        squared += errors[axis] ** 2
        change += (tip[axis] - found[0, axis]) ** 2
    learned = squared < gate**2 * variance and change < max_change_mm**2
    if learned:
        # An unlikely error is taken for noise, which bounds the step that one measurement can cause.
        _learn_axes(weights, covariance, rows, gains, errors, noise + max(0.0, squared - 3 * variance) / 3)
    for term in range(count):
        if terms[term, SOURCE] < 0 and abs(corrections[term]) > MAX_GAIN_CHANGE:
            corrections[term] = math.copysign(MAX_GAIN_CHANGE, corrections[term])
            for other in range(count):  # Or the filter would keep spending its updates on this bound.
                covariance[term, other] /= 2
                covariance[other, term] /= 2
    return variance, learned


@kernel(error_model="numpy")
def _learn_axes(
    weights: Floats, covariance: Floats, rows: Floats, gains: Floats, errors: Floats, noise: float
) -> None:
    """One axis at a time, carrying each update over to the later gains to save recomputing them."""
    shared = np.empty(3)
    for axis in range(3):
        for later in range(axis, 3):
            shared[later] = 0.0
            for term in range(len(weights)):
                shared[later] += rows[later, term] * gains[axis, term]
        variance = max(shared[axis], 0.0) + noise
        learn(weights, covariance, gains[axis], errors[axis : axis + 1], variance)
        for later in range(axis + 1, 3):
            share = shared[later] / variance
            errors[later] -= share * errors[axis]
            for term in range(len(weights)):
                gains[later, term] -= share * gains[axis, term]

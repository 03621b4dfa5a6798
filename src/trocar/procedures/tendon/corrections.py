"""The default adaptation: an extended Kalman filter over a few corrections to the chain's drives.

Corrections fade with the motors' travel rather than with time, so the same settings suit a log of distant
waypoints and a control loop that barely moves between measurements.
"""

import copy
import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.estimation.recursive import learn, relax, spread
from trocar.procedures.tendon.diagnosis import MAX_GAIN_CHANGE, JointChange
from trocar.procedures.tendon.learner import Step
from trocar.procedures.tendon.learning import Learned, levers
from trocar.procedures.tendon.model import (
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
from trocar.procedures.tendon.parameters import Term
from trocar.procedures.tendon.regression import locate_tips
from trocar.procedures.tendon.skeletons import BASE_DRIVES

_MOST_TERMS = 64
# How far a term may move the tip from one session to the next, in units of the held-out error along an axis.
_OFFSET, _LOCAL, _GAIN, _OWN, _CROSS = 3.0, 1.3, 1.2, 1.0, 0.4
_LOCAL_MEMORY, _SESSION_MEMORY = 2.0, 3000.0
_FIRST_NOISE = 0.8
_FIRST_TRUST = 6.0
"""The corrections start untrusted, as if they had been no help on about two measurements."""
# A measurement counts as this much travel, so that a tool at rest still follows a change.
_TRAVEL_AT_REST = 0.005
_MOST_URGENCY = 1000.0
_SAME_GAIN = 0.3
_DOUBT_AFTER_DIAGNOSIS = 0.1


def choose_terms(learned: Learned, features: Floats, tips: Floats, sigma_mm: float) -> list[Term]:
    """Each cabled drive's offsets and gain, and then the weights that are most in doubt."""
    skeleton, drives = learned.skeleton, learned.drives(features)
    lever = levers(learned.chain, locate_tips(learned.chain, drives)[1], tips)
    unit = (sigma_mm / lever) ** 2
    terms = [
        Term(drive, 0, 0.0, _OFFSET**2 * unit[drive], _SESSION_MEMORY, 100 * unit[drive])
        for drive in range(len(lever))[BASE_DRIVES]
        if not skeleton.cabled[drive]
    ]
    for drive in np.flatnonzero(skeleton.cabled).tolist():
        reach = max(float(np.var(drives[:, drive])), 25 * unit[drive])
        terms += [
            Term(drive, 0, 0.0, _OFFSET**2 * unit[drive], _SESSION_MEMORY, 0.25 * reach),
            Term(drive, 0, 0.0, _LOCAL**2 * unit[drive], _LOCAL_MEMORY, 0.0),
            Term(
                drive,
                -1,
                float(np.mean(drives[:, drive])),
                _GAIN**2 * unit[drive] / reach,
                _SESSION_MEMORY,
                0.25,
            ),
        ]
    own = learned.transmission.follows(skeleton.owners)
    doubt = np.where(own, _OWN, _CROSS) ** 2 + learned.solution.variance / unit[:, None]
    doubt *= (learned.solution.prior.deviation > 0) & skeleton.cabled[:, None]
    doubt[:, 0] = 0.0
    for index in np.argsort(-doubt, axis=None)[: max(0, _MOST_TERMS - len(terms))]:
        drive, source = divmod(int(index), doubt.shape[1])
        if doubt[drive, source]:
            terms.append(Term(drive, source, 0.0, doubt[drive, source] * unit[drive], _SESSION_MEMORY, 0.0))
    return terms


class RecursiveLearner:
    """Applies its corrections only as far as they have helped on measurements not yet learned from."""

    def __init__(self, calibrated: Model) -> None:
        self.model = calibrated.copy()
        self.converged = True
        self._sigma_mm = calibrated.parameters.sigma_mm
        self._weights = np.zeros((len(calibrated.terms), 1))
        self._covariance = np.diag(calibrated.terms[:, VARIANCE])
        self._positions = np.full(len(calibrated.parameters.motors), np.nan)
        self._found = np.empty((2, 3))
        self._noise, self._urgency = _FIRST_NOISE**2, 1.0
        self._explained: int | None = None
        self._last_error = (0.0, 0.0, 0.0)
        self._helped, self._tried = 0.0, _FIRST_TRUST
        self._least_proof = calibrated.parameters.least_proof
        self._largest_mm = 0.0

    def copy(self) -> "RecursiveLearner":
        twin = copy.copy(self)
        twin.model = self.model.copy()
        twin._weights, twin._covariance = self._weights.copy(), self._covariance.copy()
        twin._positions = self._positions.copy()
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
        self._explained, self._urgency = change.drive, 1.0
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
        earned = min(1.0, max(0.0, self._helped / self._tried))
        if self._least_proof is not None:
            earned *= min(1.0, max(0.0, self._helped / math.sqrt(self._tried) - self._least_proof))
        variance, trust, learned = _filter(
            self.model.arrays,
            self._weights,
            self._covariance,
            self._positions[:0] if revisiting else self._positions,
            features,
            tip_mm,
            (
                self._noise * self._sigma_mm**2,
                self._urgency,
                earned,
                1.5 * self._largest_mm,
                gate,
                max_change_mm,
            ),
            self._found,
        )
        (cx, cy, cz), (ax, ay, az) = calibrated, _ = self._found.tolist()
        dx, dy, dz = ax - cx, ay - cy, az - cz
        if learned:
            x, y, z = tip_mm.tolist()
            self._largest_mm = max(self._largest_mm, math.dist(calibrated, (x, y, z)))
            unit = 1 / self._sigma_mm**2
            self._helped += unit * (dx * (x - cx) + dy * (y - cy) + dz * (z - cz)) - 0.02 * self._helped
            self._tried += unit * (dx * dx + dy * dy + dz * dz) - 0.02 * self._tried + 1e-9
            scale = 1 / math.sqrt(variance)
            self._tune((x - ax) * scale, (y - ay) * scale, (z - az) * scale)
        return Step(
            calibrated, [cx + trust * dx, cy + trust * dy, cz + trust * dz], math.sqrt(variance), learned
        )

    def _tune(self, x: float, y: float, z: float) -> None:
        """Errors that repeat mean that the tool outruns the filter; errors that do not are noise."""
        last_x, last_y, last_z = self._last_error
        repeated = x * last_x + y * last_y + z * last_z
        fresh = ((x - last_x) ** 2 + (y - last_y) ** 2 + (z - last_z) ** 2) / 2
        self._last_error = x, y, z
        self._urgency = min(
            _MOST_URGENCY, max(1.0, self._urgency * math.exp(0.2 * min(repeated, 4.0) - 0.01))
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
    settings: tuple[float, float, float, float, float, float],
    found: Floats,
) -> tuple[float, float, bool]:
    """Predict, then learn from `tip` unless it is NaN or fails a gate.

    `found` gets the calibrated and the corrected tip. Returns the expected squared error, the share of the
    corrections that was applied, and whether it learned.
    """
    noise, urgency, trust, most_mm, gate, max_change_mm = settings
    terms, applied, count = model[5], model[6], len(weights)
    travel = 0.0
    for motor in range(len(positions)):
        travel += (features[1 + motor] - positions[motor]) ** 2
        positions[motor] = features[1 + motor]
    travel = (math.sqrt(travel) if travel > 0 else 0.0) + _TRAVEL_AT_REST * math.isfinite(tip[0])
    prior, kept = np.empty(count), np.empty(count)
    for term in range(count):
        urgent = terms[term, MEMORY] <= _LOCAL_MEMORY or terms[term, FAULT_VARIANCE] > 0
        prior[term] = terms[term, VARIANCE] * (urgency if urgent else 1.0)
        kept[term] = 1 / (1 + travel / terms[term, MEMORY])
    relax(weights, covariance, prior, kept)

    work, corrections = np.empty((WORK_ROWS, model[3].sum())), weights.reshape(count)
    values, by_drive = work[VALUES], work[BY_DRIVE:]
    uncorrected(model, features, values)
    place(model, corrections[:0], found[0], work)
    place(model, corrections, found[1], work)
    rows, gains, errors = np.empty((3, count)), np.empty((3, count)), np.empty(3)
    variance, squared, change, correction = 3 * noise, 0.0, 0.0, 1e-12
    for axis in range(3):
        for term in range(count):
            source = values[source_of(terms, term, len(model[2]))] - terms[term, CENTRE]
            rows[axis, term] = by_drive[axis, int(terms[term, DRIVE])] * source
        variance += spread(covariance, rows[axis], gains[axis])
        errors[axis] = tip[axis] - found[1, axis]
        squared += errors[axis] ** 2
        change += (tip[axis] - found[0, axis]) ** 2
        correction += (found[1, axis] - found[0, axis]) ** 2
    # Far from where they were learned, corrections could reach well beyond any error that has been seen.
    trust = min(trust, most_mm / math.sqrt(correction))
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
        applied[term] = trust * corrections[term]
    return variance, trust, learned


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

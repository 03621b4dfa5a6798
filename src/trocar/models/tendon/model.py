"""The learned kinematics: tip = chain(weights @ features + network(features) + corrections).

The tip is in mm in the tracker's frame, and the chain's drives are in mm or rad. The features are those of
`transmission`, and the corrections are adapted as the tool moves. With three slides for a chain and no
history, it is the network of Cursi, Mylonas and Kormushev, Robotics 9(3), 2020.
"""

import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.models.tendon.inverse import Inverse, Solution
from trocar.models.tendon.network import Network, backward, forward
from trocar.models.tendon.parameters import Parameters
from trocar.models.tendon.regression import locate_tips
from trocar.models.tendon.transmission import advance, to_motors
from trocar.robot.chain import Chain, locate

Arrays = tuple[Floats, Floats, Floats, Ints, Floats, Floats, Floats]
"""A model as kernels take it: chain, features, weights, layer sizes, network, terms and corrections."""
DRIVE, SOURCE, CENTRE, VARIANCE, MEMORY, FAULT_VARIANCE = range(6)
BY_DRIVE, TURN_BY_DRIVE, POSE = 0, 3, 6
_BY_VALUE, _DIRECT, _DRIVES, _SLOPES, VALUES, WORK_ROWS = 10, 13, 16, 17, 18, 19
"""Where each result starts in `work`, which has a column for each of the network's values.

The kernels' callers bring it, since allocating inside took as long as the arithmetic.
"""


class Response(NamedTuple):
    tip_mm: Floats
    jacobian: Floats
    """3 x motors, in millimetres for each millimetre or radian."""
    state: Floats
    """The backlash state after this move, to be given to the next."""


class Turn(NamedTuple):
    rotation: Floats
    """3 x 3, from the tracked tip's frame to the tracker's."""
    jacobian: Floats
    """3 x motors: the tip's turn about the tracker's axes, in radians for each millimetre or radian."""


class Model:
    """A tool's learned kinematics: from motor positions and the state of their backlash to the tip."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.chain = Chain(parameters.chain)
        self.feature_table = parameters.transmission.table()
        self.weights = np.array(parameters.weights)
        self.terms = np.array(parameters.terms, dtype=float).reshape(-1, 6)
        self.limits = np.array(
            [[m.lowest for m in parameters.motors], [m.highest for m in parameters.motors]]
        )
        """The lowest and highest positions of the motors for which the model gives a tip."""
        self._motors = len(parameters.motors)
        # The first joints only place the base.
        self._drawn = np.unique(np.linspace(2, len(self.chain.table) - 1, 21).round().astype(int))
        self._no_history = np.zeros(len(self.feature_table))
        self._own(Network([np.array(layer) for layer in parameters.layers]), np.zeros(len(self.terms)))

    @classmethod
    def from_calibration(cls, calibration: Calibration) -> "Model":
        return cls(calibration.parameters_as(Parameters))

    def copy(self, network: bool = False) -> "Model":
        """One whose corrections, and if asked its network too, can be adapted without touching these."""
        twin = copy.copy(self)
        twin._own(Network(self.network.layers) if network else self.network, self.corrections.copy())
        return twin

    def _own(self, network: Network, corrections: Floats) -> None:
        self.network, self.corrections = network, corrections
        fixed = self.chain.table, self.feature_table, self.weights, network.sizes
        self._work_shape = WORK_ROWS, int(network.sizes.sum())
        self.arrays: Arrays = (*fixed, network.weights, self.terms, corrections)

    def move(self, motors: Floats, state: Floats | None = None, elapsed_s: float = math.inf) -> Response:
        """The tip and its exact Jacobian once the motors have gone from `state` to these positions."""
        state = self._no_history if state is None else state
        if len(motors) != self._motors or len(state) != len(self._no_history):
            raise InputError(f"the model takes {self._motors} motors", "Give those, and a state from `move`")
        tip, jacobian, after = np.empty(3), np.empty((3, self._motors)), np.empty(len(state))
        work = np.empty(self._work_shape)
        far = _move(self.arrays, self.limits, state, motors, elapsed_s, after, tip, jacobian, work)
        if far >= 0:
            motor = self.parameters.motors[far]
            raise InputError(
                f"{motor.column} is at {motors[far]:.3g}, and the model holds from {motor.lowest:.3g} to "
                f"{motor.highest:.3g}",
                "Check its unit, or calibrate more widely",
            )
        return tuple.__new__(Response, (tip, jacobian, after))  # Skips a Python-level constructor.

    def turn(
        self, motors: Floats, state: Floats | None = None, elapsed_s: float = math.inf, engaged: bool = False
    ) -> Turn:
        """The tip's orientation after the same move as `move`'s. `engaged` looks past the backlash."""
        if self.parameters.orientation95_rad is None:
            raise InputError("the model was fitted to points alone", "Fit it to a log with the tip's poses")
        before, work = self._no_history if state is None else state, np.empty(self._work_shape)
        after, jacobian = np.empty(len(before)), np.empty((3, self._motors))
        respond(self.arrays, before, motors, elapsed_s, engaged, after, np.empty(3), jacobian, work)
        by_motors(self.arrays, work[TURN_BY_DRIVE:], engaged, jacobian, work)
        return Turn(work[POSE : POSE + 3, :3], jacobian)

    def inverse(self, goal_mm: ArrayLike, state: Floats | None = None) -> Solution:
        """The motors to which `move` must go from `state` for the tip to rest at the goal, or why none do."""
        return self._inverse.solve(self.move, goal_mm, state)

    @cached_property
    def _inverse(self) -> Inverse:
        return Inverse(self.parameters, self.move)

    def tip_after(self, motors: Floats, state: Floats) -> Floats:
        """For a guard that tries out positions, which may lie outside the limits."""
        after = np.empty(len(state))
        advance(self.feature_table, state, motors, math.inf, after, np.empty(len(state)))
        return self.tip_at(after)

    def tip_at(self, state: Floats) -> Floats:
        return self._tip_and_drives(state)[0]

    def rotation_at(self, state: Floats) -> Floats:
        """Of the chain's end in the tracker's frame, which is the tracked tip's if poses were fitted."""
        return self.chain.kinematics(self._tip_and_drives(state)[1]).tip_to_base[:3, :3]

    def shape_at(self, state: Floats) -> Floats:
        """Points along the tool, from its base to its tip."""
        shape: Floats = self.chain.origins(self._tip_and_drives(state)[1])[self._drawn]
        return shape

    def _tip_and_drives(self, state: Floats) -> tuple[Floats, Floats]:
        tip, work = np.empty(3), np.empty(self._work_shape)
        uncorrected(self.arrays, state, work[VALUES])
        place(self.arrays, self.corrections, tip, work)
        return tip, work[_DRIVES, : len(self.weights)]

    def drives(self, features: Floats) -> Floats:
        """The chain's positions for rows of features, before corrections."""
        return np.asarray(features @ self.weights.T + self.network.activations(features)[-1])

    def tips(self, features: Floats) -> Floats:
        """For rows of features, before corrections."""
        return locate_tips(self.chain, self.drives(features))[0]


@kernel(fastmath=True, forceinline=True, _nrt=False)
def uncorrected(model: Arrays, features: Floats, values: Floats) -> None:
    """Fill `values` with the features, the network's hidden values, and the drives before corrections."""
    _, _, weights, sizes, network, _, _ = model
    for index in range(len(features)):
        values[index] = features[index]
    forward(sizes, network, values)
    for drive in range(len(weights)):
        total = 0.0
        for index in range(len(features)):
            total += weights[drive, index] * features[index]
        values[drive - len(weights)] += total


@kernel(inline="always")
def source_of(terms: Floats, term: int, drives: int) -> int:
    """Where a term's source is among the values that `uncorrected` gives."""
    return int(terms[term, SOURCE] if terms[term, SOURCE] >= 0 else terms[term, DRIVE] - drives)


@kernel(forceinline=True, _nrt=False, fastmath=True)
def place(model: Arrays, corrections: Floats, tip: Floats, work: Floats) -> None:
    """From the values in `work` and these corrections, fill `tip`, and the drives and Jacobian in `work`."""
    terms, count, values, drives = model[5], len(model[2]), work[VALUES], work[_DRIVES]
    for drive in range(count):
        drives[drive] = values[drive - count]
    for term in range(len(corrections)):
        source = values[source_of(terms, term, count)] - terms[term, CENTRE]
        drives[int(terms[term, DRIVE])] += corrections[term] * source
    locate(model[0], drives, work[POSE:], work[BY_DRIVE:POSE, :count])
    for axis in range(3):
        tip[axis] = work[POSE + axis, 3]


@kernel(fastmath=True, _nrt=False)
def respond(
    model: Arrays,
    before: Floats,
    motors: Floats,
    elapsed_s: float,
    engaged: bool | np.bool_,
    after: Floats,
    tip: Floats,
    jacobian: Floats,
    work: Floats,
) -> None:
    """Fill the state `after`, the `tip` and its `jacobian`, which if `engaged` looks past the backlash.

    Kernels pass an `np.bool_`, since Numba compiles all this anew for a plain True and for a plain False.
    """
    advance(model[1], before, motors, elapsed_s, after, work[_SLOPES])
    uncorrected(model, after, work[VALUES])
    place(model, model[6], tip, work)
    by_motors(model, work[BY_DRIVE:], bool(engaged), jacobian, work)


@kernel(fastmath=True, _nrt=False)
def by_motors(model: Arrays, by_drive: Floats, engaged: bool, jacobian: Floats, work: Floats) -> None:
    """The chain rule from three rows of derivatives by the drives, at the move that `work` holds."""
    _, table, weights, sizes, network, terms, corrections = model
    slopes, values, count = work[_SLOPES], work[VALUES], len(weights)
    by_value, direct = work[_BY_VALUE:], work[_DIRECT:]
    for axis in range(3):
        for index in range(len(values)):
            direct[axis, index] = 0.0
        for term in range(len(terms)):
            share = corrections[term] * by_drive[axis, int(terms[term, DRIVE])]
            direct[axis, source_of(terms, term, count)] += share
        for drive in range(count):
            by_value[axis, drive - count] = by_drive[axis, drive] + direct[axis, drive - count]
    backward(sizes, network, values, by_value)
    for axis in range(3):
        for drive in range(count):
            share = by_value[axis, drive - count]
            for index in range(len(table)):
                direct[axis, index] += share * weights[drive, index]
        for index in range(len(table)):
            direct[axis, index] += by_value[axis, index]
    to_motors(table, slopes, direct, engaged, jacobian)


@kernel(_nrt=False)
def _move(
    model: Arrays,
    limits: Floats,
    before: Floats,
    motors: Floats,
    elapsed_s: float,
    after: Floats,
    tip: Floats,
    jacobian: Floats,
    work: Floats,
) -> int:
    """`respond`, unless a motor is outside its limits. Returns that motor, or -1."""
    for motor in range(len(motors)):
        if not limits[0, motor] <= motors[motor] <= limits[1, motor]:
            return motor
    respond(model, before, motors, elapsed_s, np.bool_(False), after, tip, jacobian, work)
    return -1

"""Which one thing best explains how the tip has left the calibrated model."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.tendon.model import DRIVE, SOURCE, Model
from trocar.models.tendon.regression import lengths, locate_tips

MAX_GAIN_CHANGE = 1.0
"""A joint may be found to have stopped, or to move twice as far, but never to move backwards."""
# One explanation is clear when it leaves less than this share of the squared error that the next best leaves.
_CLEAR_SHARE = 0.5
STOPPED_GAIN = 0.3


class JointChange(NamedTuple):
    """The drive is now at `offset` + `gain` times where the calibration puts it."""

    drive: int
    offset: float
    gain: float


class Diagnosis(NamedTuple):
    joint: str | None
    """The joint most likely at fault. None if a fixed shift of every measurement explains more."""
    change: JointChange | None
    clear: bool
    """Whether every other explanation is much worse."""
    unexplained_mm: float
    """The RMS error that this explanation leaves."""

    def __str__(self) -> str:
        if self.change is None:
            cause = "every tip is shifted alike, so the tracker or the base has moved, or the tip is loaded"
        elif self.change.gain < STOPPED_GAIN:
            cause = f"{self.joint} does not follow its motor"
        else:
            cause = f"{self.joint} has changed"
        return cause if self.clear else f"most likely, {cause}"


def least_motion_mm(model: Model, before: Floats, after: Floats) -> float:
    """How far the tip must have gone between two states, even if any one joint has seized."""
    start, end = model.drives(np.array([before, after]))
    tips = locate_tips(model.chain, np.vstack([start, np.where(np.eye(len(end)), start, end)]))[0]
    return float(lengths(tips[1:] - tips[0]).min())


def diagnose(model: Model, features: Floats, tips: Floats, earlier: Diagnosis | None = None) -> Diagnosis:
    """Refit each joint's offset, gain and backlash in turn, and compare with a shift of the tracker.

    A motor that has since barely moved says little of its joint's gain, which then stays as `earlier` had it.
    """
    joints = model.terms[model.terms[:, SOURCE] < 0, DRIVE].astype(int)
    drives, each = model.drives(features), np.arange(len(joints))
    own = drives[:, joints].T - drives[:, joints].mean(axis=0)[:, None]
    heading = np.sign(np.diff(own, prepend=own[:, :1]))
    causes = np.stack([np.ones_like(own), own, heading - heading.mean(axis=1)[:, None]], axis=-1)
    changes, trials = np.zeros((len(joints), 3)), np.tile(drives, (len(joints), 1, 1))
    if earlier and earlier.change:
        changes[joints == earlier.change.drive, 1] = earlier.change.gain - 1
    expected, firmness = changes.copy(), model.parameters.sigma_mm**2 * np.diag([1, 4 * len(tips), 1])
    for left in range(3, -1, -1):
        trials[each, :, joints] = drives[:, joints].T + np.einsum("jrc,jc->jr", causes, changes)
        predicted, jacobians = locate_tips(model.chain, trials.reshape(-1, drives.shape[1]))
        errors = tips - predicted.reshape(len(joints), -1, 3)
        if left:
            along = jacobians.reshape(len(joints), len(tips), 3, -1)[each, :, :, joints]
            design = (along[..., None] * causes[:, :, None]).reshape(len(joints), -1, 3)
            pull = design.mT @ errors.reshape(len(joints), -1, 1) + firmness @ (expected - changes)[..., None]
            changes += np.linalg.solve(design.mT @ design + firmness, pull)[..., 0]
            changes[:, 1] = changes[:, 1].clip(-MAX_GAIN_CHANGE, MAX_GAIN_CHANGE)
    shifted = np.var(tips - locate_tips(model.chain, drives)[0], axis=0).sum()
    # The shift gets a head start, since a joint that barely turns can imitate it.
    costs = np.append(np.mean(np.sum(errors**2, axis=2), axis=1), 0.8 * shifted)
    best, second = np.argsort(costs)[:2]
    clear = bool(costs[best] < _CLEAR_SHARE * costs[second])
    unexplained_mm = float(np.sqrt(costs[best]))
    if best == len(joints):
        return Diagnosis(None, None, clear, unexplained_mm)
    drive, (shift, stretch, _) = int(joints[best]), changes[best].tolist()
    change = JointChange(drive, shift - stretch * float(drives[:, drive].mean()), 1 + stretch)
    names = {motor.drive: motor.column for motor in model.parameters.motors}
    return Diagnosis(names.get(drive, model.chain.names[drive]), change, clear, unexplained_mm)

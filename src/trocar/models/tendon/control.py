"""Solving for the motors' next step: the remote centre, then the path, then the aims in the redundancy."""

import math

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.errors import InputError
from trocar.models.tendon.control_settings import ControlSettings
from trocar.models.tendon.inverse import working_range
from trocar.models.tendon.model import WORK_ROWS, Arrays, Model, respond
from trocar.models.tendon.transmission import SHARE, advance
from trocar.robot import Chain, LimitGate, RemoteCentre, solve_in_order
from trocar.robot.gate import step_bounds

SECONDS_TO_FULL_SPEED = 0.05
_AIM_RATE_PER_S = 2.0
# Motors are drawn back once they are this share of the way from the middle of their range to its end.
_NEAR_LIMIT = 0.6
# The share of the error that one tick removes, at most and for each second of the tick.
_MOST_CORRECTION, _CORRECTION_PER_S = 0.7, 70.0
SPEED_MARGIN = 1.15
"""The real tip may move this much further than its model has it."""


class Controller:
    """Steps are solved in half ranges of the motors, so that radians and millimetres weigh alike."""

    def __init__(self, model: Model, settings: ControlSettings) -> None:
        parameters, self._settings, self._model = model.parameters, settings, model
        lower, upper = working_range(parameters)
        self._calibrated, self._has_poses = model, parameters.orientation95_rad is not None
        self._tool = None if parameters.tool is None else Chain(parameters.tool)
        speed = np.maximum((upper - lower) / 2, 1e-9)
        if self._tool is not None:
            speed = np.where(np.isfinite(self._tool.max_speed), self._tool.max_speed, speed)
        speed, port = settings.speeds(speed), settings.remote_centre
        self._port = port and RemoteCentre(
            self._nominal("A remote centre"), port.link, port.point_mm, port.axis
        )
        bounded = settings.workspace_mm is not None or port is not None
        self.gate = LimitGate(
            lower,
            upper,
            speed,
            speed / SECONDS_TO_FULL_SPEED,
            settings.tick_s,
            self.allows if bounded else None,
        )
        self.state = np.zeros(len(model.feature_table))
        """The backlash state at the last command."""
        self._scratch = np.zeros_like(self.state)
        self._wanted, self._last_target = np.empty(len(lower)), np.zeros(3)
        self._plan_levels(len(lower), parameters.size_mm)
        self._numbers = (settings.tick_s, settings.max_tip_speed_mm_s)

    def _nominal(self, user: str) -> Chain:
        if self._tool is None:
            raise InputError(f"{user} needs a nominal tool", "Fit the calibration with --tool")
        return self._tool

    def _plan_levels(self, motors: int, size_mm: float) -> None:
        """Each level's row count and damping, in order of priority."""
        settings = self._settings
        levels = {"port": (3, 1e-4 * size_mm)} if self._port else {}
        levels["path"] = len(settings.axes), 0.02 * size_mm
        aims = {"height": (1, 0.3 * size_mm), "orientation": (3, 0.1), "limits": (motors, 0.3)}
        levels |= {aim: aims[aim] for aim in settings.aims if (aim, settings.axes) != ("height", "xyz")}
        if "orientation" in levels and self._tool is None and not self._has_poses:
            cause = "The aim 'orientation' needs to know how the tip turns"
            raise InputError(cause, "Fit the calibration to a log with the tip's poses, or with --tool")
        counts, dampings = zip(*levels.values(), strict=True)
        self._ends, self._dampings = np.cumsum(counts), np.array(dampings)
        self._first = dict(zip(levels, (self._ends - counts).tolist(), strict=True))
        path, height, limits = (self._first.get(name, -1) for name in ("path", "height", "limits"))
        self._layout = len(settings.axes), path, height, limits
        self._rows, self._targets = np.zeros((sum(counts), motors)), np.zeros(sum(counts))

    def start(self, model: Model, motors: Floats, state: Floats) -> None:
        self._model = model
        self.gate.start(motors)
        self.state[:] = state
        self._last_target = self._model.tip_at(state)

    def halt(self) -> Floats:
        """Give up the target for the tip of the last command, which is returned."""
        self._last_target = self._model.tip_at(self.state)
        return self._last_target.copy()

    def allows(self, motors: Floats) -> bool:
        """Whether the tip is within the workspace, and the shaft at its port."""
        box, port = self._settings.workspace_mm, self._settings.remote_centre
        if self._port and port and not self._port.distance_mm(motors) <= port.tolerance_mm:
            return False
        tip = self._model.tip_after(motors, self.state) if box else None
        return box is None or bool(np.all((np.min(box, axis=0) <= tip) & (tip <= np.max(box, axis=0))))

    def solve(self, model: Model, target_mm: Floats, most_mm_s: float = math.inf) -> tuple[Floats, float]:
        """The motor positions to ask of the gate, and how far from its last target the model puts the tip.

        The gate judges the tip's speed by the calibration, since a tracker that lies can mislead `model`.
        """
        self._model, gate = model, self.gate
        longest_mm = min(most_mm_s, self._settings.max_tip_speed_mm_s) * self._settings.tick_s
        _share_out(
            self._calibrated.arrays, self.state, gate.positions, longest_mm / SPEED_MARGIN, gate.tip_shares
        )
        if self._port:
            self._set_level("port", *self._port.task(gate.positions))
        if "orientation" in self._first:
            self._aim_direction()
        miss_mm = _solve(
            model.arrays,
            self.state,
            (gate.limits, gate.positions, gate.step),
            (self._rows, self._targets, self._ends, self._dampings),
            self._layout,
            self._numbers,
            target_mm,
            self._last_target,
            self._wanted,
        )
        return self._wanted, miss_mm

    def command(self, wanted: Floats | None) -> Floats | None:
        """Pass a step, or with None a controlled stop, through the gate."""
        positions = self.gate.command(wanted)
        if positions is not None:
            before, self.state = self.state, np.empty(len(self.state))
            advance(
                self._model.feature_table, before, positions, self._settings.tick_s, self.state, self._scratch
            )
        return positions

    def _aim_direction(self) -> None:
        """By the learned model where it has seen poses, and otherwise by the nominal tool."""
        if self._has_poses:
            rotation, jacobian = self._model.turn(self.gate.positions, self.state, engaged=True)
        else:
            pose, twists = self._nominal("The aim 'orientation'").kinematics(self.gate.positions)
            rotation, jacobian = pose[:3, :3], twists[3:]
        axis, direction = rotation[:, 2], np.array(self._settings.direction)
        turn = np.cross(axis, direction / np.linalg.norm(direction)) * _AIM_RATE_PER_S * self._settings.tick_s
        self._set_level("orientation", turn, (np.eye(3) - np.outer(axis, axis)) @ jacobian)

    def _set_level(self, name: str, targets: Floats, jacobian: Floats) -> None:
        rows = slice(self._first[name], self._first[name] + 3)
        self._rows[rows], self._targets[rows] = jacobian * self._model.parameters.transmission.span, targets


@kernel(error_model="numpy")
def _share_out(model: Arrays, state: Floats, positions: Floats, longest_mm: float, shares: Floats) -> None:
    """Fill `shares` with the Jacobian beyond the backlash, over the tip's longest step."""
    work = np.empty((WORK_ROWS, model[3].sum()))
    respond(
        model, state, positions, math.inf, np.bool_(True), np.empty(len(state)), np.empty(3), shares, work
    )
    shares /= longest_mm


@kernel(error_model="numpy")
def _solve(
    model: Arrays,
    state: Floats,
    gate: tuple[Floats, Floats, Floats],
    levels: tuple[Floats, Floats, Ints, Floats],
    layout: tuple[int, int, int, int],
    numbers: tuple[float, float],
    target: Floats,
    last_target: Floats,
    wanted: Floats,
) -> float:
    """The target's own step, plus most of the error that is left.

    The tip is predicted with backlash but steered as if there were none, so a reversal is crossed by growing
    pushes. Crossing it in one jump would overshoot under the acceleration limit, and then chatter.
    """
    (limits, positions, last_step), (rows, targets, ends, dampings) = gate, levels
    (axes, path_row, height_row, limits_row), (tick_s, max_tip_speed) = layout, numbers
    count, aim_share = len(positions), _AIM_RATE_PER_S * tick_s
    correction = min(_MOST_CORRECTION, _CORRECTION_PER_S * tick_s)
    low, high, step, span = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    after, tip, jacobian = np.empty(len(state)), np.empty(3), np.empty((3, count))
    step_bounds(limits, positions, last_step, low, high)
    for motor in range(count):
        span[motor] = 1 / model[1][1 + motor, SHARE]
        low[motor] /= span[motor]
        high[motor] /= span[motor]
        if limits_row >= 0:
            half = max((limits[1, motor] - limits[0, motor]) / 2, 1e-12)
            out = (positions[motor] - limits[0, motor]) / half - 1
            near = max(0.0, abs(out) - _NEAR_LIMIT) / (1 - _NEAR_LIMIT)
            rows[limits_row + motor, motor] = near
            targets[limits_row + motor] = -math.copysign(near * near * (1 - _NEAR_LIMIT), out) * aim_share
    work = np.empty((WORK_ROWS, model[3].sum()))
    respond(model, state, positions, math.inf, np.bool_(True), after, tip, jacobian, work)
    miss = length = 0.0
    for axis in range(3):
        row = path_row + axis if axis < axes else height_row
        error = last_target[axis] - tip[axis]
        if axis < axes:
            targets[row] = target[axis] - last_target[axis] + correction * error
            miss += error**2
            length += targets[row] ** 2
        elif row >= 0:
            targets[row] = aim_share * error
        for motor in range(count * (row >= 0)):
            rows[row, motor] = jacobian[axis, motor] * span[motor]
        last_target[axis] = target[axis]
    for axis in range(axes):
        targets[path_row + axis] *= min(1.0, max_tip_speed * tick_s / math.sqrt(length + 1e-300))
    solve_in_order(rows, targets, ends, dampings, low, high, step)
    for motor in range(count):
        wanted[motor] = positions[motor] + step[motor] * span[motor]
    return math.sqrt(miss)

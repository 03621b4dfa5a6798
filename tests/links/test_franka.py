"""The Franka link against a model of the robot's rules. `make franka` runs it with libfranka itself."""

import socket
import time
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from links.benches import pose, writes
from numpy.testing import assert_allclose

from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.links.franka.driver import Driver
from trocar.links.franka.line import Line
from trocar.links.franka.measurements import measurement_of
from trocar.links.franka.settings import Settings
from trocar.links.franka.smoothing import Smoother

START = np.array([0.3, -0.5, 0.2, -2.5, 0.1, 4.2, 0.8])
LIMITS = 2.62, 10, 5000
"""Speed, acceleration and jerk, from libfranka's rate_limiting.h."""
IDENTITY = np.eye(4).ravel().tolist()


def derivatives(positions):
    return [abs(np.diff(positions, order, axis=0)).max() * 1e3**order for order in (1, 2, 3)]


class ReflexError(RuntimeError):
    pass


class Robot:
    """It reports in single precision, and keeps its acceleration over a lost command.

    `script(cycle)` runs once a cycle. It also stands for the module and the motion.
    """

    ControlException = CommandException = ReflexError
    RealtimeException = FrankaException = NotImplementedError
    RealtimeConfig, ControllerMode = Fields(kEnforce=0), Fields(JointImpedance=0)

    def __init__(self, script, lost=lambda cycle: False):
        self.script, self.lost, self.path, self.motions, self.is_moving = script, lost, [START] * 3, 0, False

    def Robot(self, host, realtime):
        return self

    def JointPositions(self, q):
        return Fields(q=np.array(q), motion_finished=False)

    def start_joint_position_control(self, mode):
        self.motions, self.is_moving = self.motions + 1, True
        return self

    def read_once(self):
        self.path.append(self.path[-1])
        return self.readOnce()[0]

    def readOnce(self):
        self.script(len(self.path))
        a, b, c = self.path[-3:]
        q, dq, ddq = np.float32([c, (c - b) * 1e3, (c - 2 * b + a) * 1e6]).tolist()
        frames = {"O_T_EE": IDENTITY, "F_T_EE": IDENTITY, "K_F_ext_hat_K": [0] * 6}
        others = {"time": Fields(to_sec=lambda: 0.0), "robot_mode": Fields(name="Idle")}
        return Fields(q=q, q_d=q, dq_d=dq, ddq_d=ddq, **frames, **others), None

    def writeOnce(self, command):
        a, b, c = self.path[-3:]
        self.is_moving = not command.motion_finished
        self.path.append(3 * c - 3 * b + a if self.is_moving and self.lost(len(self.path)) else command.q)


def drive(commands, cycles, **robot):
    """`commands(cycle)` gives the messages of each cycle. After `cycles`, trocar dies."""
    own, far = map(Line, socket.socketpair(type=socket.SOCK_SEQPACKET))
    problems = []

    def script(cycle):
        assert cycle < cycles + 1000
        problems.extend(problem for _, problem in own.take())
        for message in commands(cycle):
            own.put(message)
        if cycle >= cycles:
            own.close()

    Driver(robot := Robot(script, **robot), far, Settings(host="model")).run()
    far.close()
    return robot, np.array(robot.path), problems


@pytest.mark.parametrize("seed", range(3))
def test_leaps_withdrawals_and_lost_packets_stay_within_the_robots_limits(seed):
    random = np.random.default_rng(seed)

    def commands(cycle):
        target = None if random.random() < 0.2 else START + random.uniform(-0.09, 0.09, 7)
        return [(time.monotonic(), target)] if random.random() < 0.02 else []

    robot, path, _ = drive(commands, 2000, lost=lambda cycle: cycle % 37 < 2)
    assert (np.array(derivatives(path)) < LIMITS).all()
    assert derivatives(path)[0] > 0.4 and not robot.is_moving


@pytest.mark.parametrize("rate_hz", [125, 500])
def test_a_slow_ramp_is_followed_smoothly_and_a_little_late(rate_hz):
    smoother, every = Smoother(START, 0.5), 1000 // rate_hz
    path = np.array([smoother.step(START + 2e-5 * (cycle - cycle % every)) for cycle in range(500)])
    assert_allclose((START + 2e-5 * 499 - path[-1]) / 2e-5, 10 + every / 2, atol=2)
    assert np.diff(path[200:], axis=0).min() > 0


@pytest.mark.parametrize("step_rad", [1e-4, 1e-3, 1e-2, 0.19])
def test_a_target_is_not_overshot(step_rad):
    smoother = Smoother(START, 0.5)
    path = np.array([smoother.step(START + step_rad) for _ in range(700)]) - START
    assert path.max() < step_rad + 1e-7 and abs(path[-1] - step_rad).max() < 1e-9
    assert derivatives(path)[0] < 0.505


@pytest.mark.parametrize("ending", ["withdrawn", "silent", "dead"])
def test_it_brakes_short_of_its_target_when_commands_end(ending):
    def commands(cycle):
        if cycle < 100 or ending == "dead":
            return [(time.monotonic(), START + 0.19)]
        return [(time.monotonic(), None) if ending == "withdrawn" else (time.monotonic() - 1, START + 0.19)]

    robot, path, _ = drive(commands, 100 if ending == "dead" else 400)
    # From 0.5 rad/s, 8 rad/s2 needs 16 mrad.
    assert 0.01 < (path[-1] - path[100]).max() < 0.02
    assert robot.motions == 1 and not robot.is_moving


def test_after_a_far_command_nothing_is_obeyed_while_commands_go_on():
    robot, _, problems = drive(lambda cycle: [(time.monotonic(), START + (0.3 if cycle < 9 else 0.01))], 50)
    assert robot.motions == 0 and "0.30 rad from the arm" in problems[-1]


def test_after_a_reflex_the_arm_is_not_started_again_while_commands_go_on():
    def reflex(cycle):
        if cycle == 20:
            raise ReflexError("libfranka: motion aborted by reflex!\n[cartesian_reflex]")

    robot, _, problems = drive(lambda cycle: [(time.monotonic(), START + 0.01)], 60, lost=reflex)
    assert robot.motions == 1 and "reflex! [cartesian_reflex]. Find the cause" in problems[-1]


def test_the_wrench_is_what_acts_on_the_tool_about_the_flange():
    flange, effector, stiffness = pose(1), pose(2), pose(3)
    centre, touched, push = np.random.default_rng(0).normal(size=(3, 3))  # The push is in the base's axes.
    frame = flange @ effector @ stiffness
    point = flange[:3] @ [*touched, 1]
    exerted = -np.array([push, np.cross(point - frame[:3, 3], push)]) @ frame[:3, :3]
    columns = {"O_T_EE": flange @ effector, "F_T_EE": effector, "EE_T_K": stiffness}
    state = Fields(**{name: matrix.ravel("F") for name, matrix in columns.items()}, q=START, m_total=0.4)
    vars(state).update(K_F_ext_hat_K=exerted.ravel(), F_x_Ctotal=centre, time=Fields(to_sec=lambda: 1.0))
    found = measurement_of(state)
    felt, weight = np.array([push, [0, 0, -0.4 * 9.81]]) @ flange[:3, :3]
    assert_allclose(found.pose, flange, atol=1e-9)
    assert_allclose(found.wrench, [*felt + weight, *np.cross(touched, felt) + np.cross(centre, weight)])
    state.K_F_ext_hat_K = [0.0] * 6
    assert measurement_of(state).wrench is None


@pytest.mark.parametrize(
    ("host", "wire", "message"),
    [
        ("", writes("servo", Kind.JOINTS), "no address"),
        ("127.0.0.1", writes("torques", Kind.SIGNAL, "servo"), "only seven joint positions"),
        ("127.0.0.1", writes("servo", Kind.JOINTS, size=6), "only seven joint positions"),
    ],
)
def test_bad_wiring_is_refused(opened, host, wire, message):
    with pytest.raises(InputError, match=message):
        opened("franka", writes=[wire], host=host)

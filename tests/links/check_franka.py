"""Franka's own client against franky-sim. `make franka` installs both and runs this.

The simulator binds every interface, so this runs in a network namespace. FRANKA_SLOWNESS slows it down
for a computer that cannot keep up with 1 kHz. Lengths and speeds are the simulator's truth, in its own time.
"""

import os
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from links.benches import reads, until, writes
from links.commander import commanding, told
from numpy.testing import assert_allclose

from trocar.core.samples import Kind
from trocar.links.arm_rigs import arm_rig
from trocar.robot.arm import load_arm
from trocar.robot.dynamics import Dynamics

PYTHON = Path(os.environ["FRANKY_PYTHON"])
SLOWNESS = float(os.environ.get("FRANKA_SLOWNESS", 1))
SIMULATOR = {"host": "127.0.0.1", "realtime": False, "repeat_s": min(0.05 * SLOWNESS, 1)}
START = np.array([0, 0, 0, -1.57, 0, 1.57, 0.785])
PROBE_MM, RADIUS_MM, SPEED_MM_S, STEPS = 150, 60, 10, 4000


@pytest.fixture
def simulator(tmp_path):
    """Yields what ends it and gives each step's wall time, whether in a motion, tip and command."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this with 'make franka'"
    command = [PYTHON, Path(__file__).with_name("franky_peer.py"), tmp_path / "truth.npy", str(SLOWNESS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def truth():
            process.communicate()
            rows = np.load(tmp_path / "truth.npy")
            return rows[:, 0], rows[:, 1].astype(bool), rows[:, 2:5], rows[:, 5:]

        process.stdout.readline()
        yield truth
        process.kill()


@pytest.fixture(scope="module")
def arm():
    (urdf,) = PYTHON.parents[1].glob("lib/*/site-packages/franky_sim/assets/fr3_clean.urdf")
    probe = np.eye(4)
    probe[2, 3] = PROBE_MM
    return Dynamics(load_arm(urdf, "link8").holding(probe, 0.1))


def sweep(arm):
    """The joints that take the probe over a dome, square to it, and the dome's centre."""
    arm.place(START)
    start, path = arm.tip_to_base.copy(), [START]
    centre = start[:3, 3] + RADIUS_MM * start[:3, 2]
    for angle in np.arange(20, STEPS + 1, 20) * 1e-3 * SPEED_MM_S / RADIUS_MM:
        turn, pose = (
            np.array([[1, 0, 0], [0, np.cos(angle), -np.sin(angle)], [0, np.sin(angle), np.cos(angle)]]),
            np.eye(4),
        )
        pose[:3, :3], pose[:3, 3] = turn @ start[:3, :3], centre + turn @ (start[:3, 3] - centre)
        path.append(arm.reach(pose, path[-1]))
    knots = np.arange(0, STEPS + 1, 20)
    return np.column_stack(
        [np.interp(np.arange(STEPS), knots, joint) for joint in np.transpose(path)]
    ), centre


@pytest.mark.parametrize("ending", ["pause", "kill -9"])
def test_the_tip_follows_a_dome_and_then_holds(simulator, arm, tmp_path, ending):
    path, centre = sweep(arm)
    tables = arm_rig("fr3").tables
    tables["devices"]["arm"] |= SIMULATOR
    with commanding(tables, path, tmp_path, pause_row=3000) as process:
        assert told(process, 60 * SLOWNESS)["state"] == "enabled"
        if ending == "pause":
            process.stdin.write(b"pause\n")
            assert told(process, 30)["state"] == "paused"
        else:
            process.kill()
        ended_s = time.monotonic()
        time.sleep(3 * SLOWNESS)
        wall_s, in_motion, tip_mm, commands = simulator()
    first, end = in_motion.argmax(), np.searchsorted(wall_s, ended_s)
    off_mm = abs(np.linalg.norm(tip_mm[first:] - centre, axis=1) - RADIUS_MM).max()
    swept_mm = np.linalg.norm(np.diff(tip_mm[first:end:100], axis=0), axis=1).sum()
    speed_mm_s = 1e3 * swept_mm / (end - first)
    settled_mm, crept_mm = (np.linalg.norm(tip_mm[at:] - tip_mm[at], axis=1).max() for at in (end, end + 600))
    arm.place(commands[end + 100])
    short_mm = np.linalg.norm(tip_mm[[end + 600, -1]] - arm.tip_to_base[:3, 3], axis=1)
    held_rad = np.ptp(commands[end + 100 :], axis=0).max()
    print(
        f"\n{ending}: {swept_mm:.1f} mm at {speed_mm_s:.1f} mm/s, at most {off_mm:.3f} mm off the dome; then "
        f"{settled_mm:.2f} mm, of which {crept_mm:.4f} mm in the {len(tip_mm) - end - 600} ms after 600 ms. "
        f"From {short_mm[0]:.3f} to {short_mm[1]:.3f} mm of a command that kept to {held_rad:.0e} rad. "
        f"A step took {1e3 * (wall_s[end] - wall_s[first]) / (end - first):.1f} ms."
    )
    assert swept_mm > 25 and speed_mm_s > 0.7 * SPEED_MM_S
    assert off_mm < 0.5
    # The simulator's own servo trails by 0.1 s, which is 1 mm, and creeps the last of it against friction.
    assert held_rad < 1e-6 and settled_mm < 1.5 and short_mm[1] < short_mm[0] < 0.2
    assert not in_motion[end + 600 :].any()


def test_it_measures_at_the_flange_and_refuses_a_leap(simulator, arm, opened):
    kinds = {"joints": Kind.JOINTS, "pose": Kind.POSE, "wrench": Kind.WRENCH}
    link = opened(
        "franka", [reads(*each) for each in kinds.items()], [writes("servo", Kind.JOINTS)], **SIMULATOR
    )
    latest = {}

    def tick(command=None):
        latest.update({sample.stream: sample.value for sample in link.read(time.monotonic())})
        link.write(time.monotonic(), {"servo": command})
        return link.status()

    until(lambda: tick().connected)
    arm.place(latest["joints"])
    assert_allclose(latest["joints"], START, atol=1e-3)
    assert_allclose(latest["pose"] @ [0, 0, PROBE_MM, 1], arm.tip_to_base[:, 3], atol=0.01)
    assert_allclose(latest["pose"][:3, :3], arm.tip_to_base[:3, :3], atol=1e-5)
    # The hand points down. It weighs 0.73 kg, and presses with 5 N.
    assert_allclose(latest["wrench"][:3], [0, 0, 0.73 * 9.81 - 5], atol=0.02)
    until(lambda: "0.50 rad from the arm" in tick(START + 0.5).problem)
    assert not link.connected
    until(lambda: tick().connected)
    _, in_motion, _, _ = simulator()
    assert not in_motion.any()
    until(lambda: not tick().connected)

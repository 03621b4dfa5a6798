"""franky-sim's FR3, slowed by a factor. It saves the truth of every step when its input closes.

The simulator estimates no external wrench, so a steady one is put into what it sends.
"""

import select
import sys
import time

import numpy as np
from franky_sim import SimulationServer
from franky_sim.mujoco_simulator import FrankaMujocoRobot, MujocoSimulator

EXERTED = (0.0, 0.0, 5.0, 0.0, 0.0, 0.0)
plain_state = FrankaMujocoRobot.state.fget


def state(robot):
    global sent
    sent = plain_state(robot).replace(K_F_ext_hat_K=EXERTED)
    return sent


FrankaMujocoRobot.state, sent = property(state), None
slowness, rows = float(sys.argv[2]), []
with MujocoSimulator() as simulator:
    robot = simulator.add_robot()
    with SimulationServer(simulator, ["127.0.0.1"]) as server:
        print("ready", flush=True)
        link = simulator.data.body("robot0_fr3_link7")
        while not select.select([sys.stdin], [], [], 0)[0]:
            server.run_once(slowness)
            if not robot.server.udp_connected:
                state(robot)
            tip_mm = 1e3 * link.xpos + (107 + 150) * link.xmat[2::3]
            rows.append([time.monotonic(), bool(robot.server.current_motion_id), *tip_mm, *sent.q_d])
np.save(sys.argv[1], rows)

"""A supervised loop that plays a path on a robot's usual rig, in a process that a test can pause or kill.

The path has a row of joint positions for each sample that the arm sends, so it keeps to the arm's own time.
"""

import json
import select
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np

from trocar.core.guide import Action, Decision
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.core.states import State
from trocar.core.supervisor import Supervisor
from trocar.links import Wire, Wiring, open_link
from trocar.runtime.loop import AttentiveOperator, run_loop, simulated_clock


class Player:
    tick_s = 0.002
    inputs = (Input(name="joints", kind=Kind.JOINTS), Input(name="wrench", kind=Kind.WRENCH))
    outputs = (Output(name="servo", kind=Kind.JOINTS),)

    def __init__(self, path):
        self.path, self.row, self.latest = path, 0, {}

    def step(self, now, inputs):
        self.latest = {name: sample.value.tolist() for name, sample in inputs.latest.items()}
        if inputs.state is State.ENABLED:
            self.row = min(self.row + len(inputs.new.get("joints", ())), len(self.path) - 1)
        return Decision({}, {"servo": self.path[self.row]})


@contextmanager
def commanding(tables, path, folder, pause_row):
    """Yields the process. It prints what it reads as it reaches `pause_row`, and pauses if told to."""
    np.save(folder / "path.npy", path)
    command = [sys.executable, __file__, json.dumps(tables), folder / "path.npy", str(pause_row)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def told(process, patience_s):
    assert select.select([process.stdout], [], [], patience_s)[0], "waited in vain"
    return json.loads(process.stdout.readline())


def main(tables, path, pause_row):
    def wires(ports, routes):
        return [Wire(port, (routes[port.name].partition(":")[2],)) for port in ports]

    def script(now):
        return [Action(sys.stdin.readline().strip())] if select.select([sys.stdin], [], [], 0)[0] else []

    player, settings = Player(path), tables["devices"]["arm"]
    wiring = Wiring(wires(player.inputs, tables["inputs"]), wires(player.outputs, tables["outputs"]))
    supervisor = Supervisor(player)
    with closing(open_link(settings.pop("type"), settings | {"clock": "arrival"}, wiring)) as link:
        clock, said = simulated_clock(player.tick_s, 600), set()
        while not link.status().connected:
            link.read(next(clock))
            time.sleep(player.tick_s)
        for tick in run_loop(supervisor, link, clock, AttentiveOperator(supervisor, script)):
            if player.row >= pause_row and tick.outcome.state not in said:
                said.add(tick.outcome.state)
                print(json.dumps({"state": tick.outcome.state, **player.latest}), flush=True)
            time.sleep(player.tick_s)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), np.load(sys.argv[2]), int(sys.argv[3]))

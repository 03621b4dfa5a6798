"""One frame of a cannulation, against one bare pass of MONAI's UNet, on one thread.

A frame is a near-infrared and a duplex picture through their networks, the naming of vessels, registration,
and the three supervised control ticks that go with them.
"""

import statistics
import time

import cv2
import numpy as np
import torch
from baselines.monai_unet import unet
from timing import median_seconds, spell

from trocar.core.supervisor import Supervisor
from trocar.phantoms import rehearse
from trocar.phantoms.vein.phantom import FRAME_STEPS
from trocar.procedures import build_guide
from trocar.runtime.loop import simulate
from trocar.runtime.perception import Perceiver


def frame_seconds(calibration, ticks):
    """Run the recorded pictures and readings again, without the phantom. The cost of each frame and tick."""
    supervisor = Supervisor(build_guide(calibration, {}))
    perceiver, spent_s, control_s = Perceiver(supervisor), [], []
    sensed = {port.name for port in supervisor.guide.inputs if not port.perceived}
    seen = ()
    for tick in ticks:
        samples = [*(each for each in tick.samples if each.stream in sensed), *seen]
        start = time.perf_counter()
        outcome = supervisor.step(tick.outcome.time_s, samples, tick.actions)
        control_s.append(time.perf_counter() - start)
        perceiver.show(outcome)
        seen = perceiver.results()[0]
        spent_s.append(time.perf_counter() - start)
    assert outcome.readings["step"] == "done"
    return np.reshape(spent_s, (-1, FRAME_STEPS)).sum(axis=1), control_s


def main():
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cv2.setNumThreads(1)
    network, image = unet(1, 1).eval(), torch.rand(1, 1, 256, 256)
    phantom, calibration, *_ = rehearse("vein")
    ticks = list(simulate(build_guide(calibration, {}), phantom, 15))
    readings = [tick.outcome.readings for tick in ticks[FRAME_STEPS - 1 :: FRAME_STEPS]]
    rounds = [
        (*frame_seconds(calibration, ticks), *median_seconds(lambda: network(image), calls=3))
        for _ in range(3)
    ]
    frames_s, control_s, peer_s = (np.median(each, axis=0) for each in zip(*rounds, strict=True))
    for measure, name in (
        ("Both networks, registration and control", "sounding"),
        ("While mapping in stereo", "mapping"),
    ):
        ours_s = statistics.median(frames_s[[each[name] for each in readings]])
        print(f"{measure}: trocar {spell(ours_s)}, MONAI UNet, eager {spell(peer_s)}, {peer_s / ours_s:.1f}x")
    print(f"A supervised tick of 20 ms, 99th percentile: {spell(np.percentile(control_s, 99))}")


if __name__ == "__main__":
    main()

"""The probe comes down and stays on the skin gently, whatever one camera makes of height and tilt."""

import numpy as np
import pytest

from trocar.core.states import State
from trocar.phantoms.vein.tissues import MODELS

SEEDS = np.random.SeedSequence(3103).generate_state(11).tolist()


def peak_kpa(run):
    return max(truth["pressure_kpa"] for truth in run.truths)


def test_on_noisy_plain_skin_the_probe_lands_gently_and_keeps_its_tilt(session):
    run = session(MODELS[8], SEEDS[8], pictures="ordinary", at="confirm")
    landed = run.phantom.probe_to_arm[:3, 2]
    assert (run.run(0.6).codes, peak_kpa(run) < 3) == ([], True)
    assert landed @ run.phantom.probe_to_arm[:3, 2] > np.cos(np.radians(0.5))


def test_the_bold_edge_of_a_shadow_is_not_taken_for_a_moving_arm(session):
    run = session(MODELS[10], SEEDS[10], pictures="ordinary")
    assert run.until(lambda each: each.readings["step"] in ("land", "lift")).codes == []


@pytest.mark.parametrize("step", ["land", "confirm"])
def test_cameras_that_are_sure_of_a_sinking_arm_cannot_press_the_probe_in(session, step):
    run = session(at=step)
    forearm, began_s = run.guide.measured.forearm, run.last.time_s
    still = forearm.to_home(began_s)

    def sinking(time_s):
        pose = still.copy()
        pose[2, 3] += 50 * (time_s - began_s)
        return pose

    forearm.to_home, forearm.see = sinking, lambda _, time_s, __: setattr(forearm._motion, "time_s", time_s)
    assert run.reach("confirm").run(0.5).last.state is State.ENABLED
    assert peak_kpa(run) < 5


def test_an_arm_that_rises_where_the_cameras_are_unsure_is_given_way_to(session):
    run = session(MODELS[8], SEEDS[8], pictures="ordinary", at="confirm")
    run.phantom.motion._jerks.append((run.last.time_s, 1.0, np.array([0, 0, -10.0])))
    assert (run.run(1).codes, peak_kpa(run) < 10) == ([], True)

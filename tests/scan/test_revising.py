"""What the operator changes from the console: the force and keep-outs. And the volume that they save."""

import numpy as np
import pytest

from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.supervisor import Supervisor
from trocar.formats.volumes import read_volume
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.procedures import build_guide
from trocar.procedures.scan.withdrawal import save_volume
from trocar.runtime.loop import run_loop, simulated_clock

SQUARE = [(-3, -3), (3, -3), (3, 3), (-3, 3)]


def run(seconds, actions, radius_mm=10, images=False, **settings):
    """`actions` are by their time. Gives the phantom, the guide, and the ticks."""
    bench = set_up(Setup(cortex(), (0, 0, 0), radius_mm, settings, images=images))
    guide = build_guide(bench.calibration, bench.settings.model_dump())

    def operator(now):
        return [Action("hold"), *(Action(*each) for each in actions.get(round(now, 4), ()))]

    clock = simulated_clock(guide.tick_s, seconds)
    return bench.phantom, guide, list(run_loop(Supervisor(guide), bench.phantom, clock, operator))


def test_a_typed_force_is_held_on_the_tissue_and_the_saved_volume_is_the_one_begun_last(tmp_path):
    actions = {0.0: [("force", 1.5)], 0.1: [("enable",)]}
    phantom, _, ticks = run(4.5, actions, images=True, max_force_n=2, max_drift_n_s=0)
    shown = ticks[-1].outcome.readings
    assert (shown["phase"], shown["set_force_n"], shown["stop_force_n"]) == ("sweep", 1.5, 2.5)
    assert phantom.truth()["force_n"] == pytest.approx(1.5, abs=0.15)

    save_volume(ticks, tmp_path / "volume.mha")
    assert read_volume(tmp_path / "volume.mha").voxels.any()
    assert ticks[0].outcome.readings["tissue"] == "replanned"
    with pytest.raises(InputError, match="no frame"):
        save_volume([*ticks, ticks[0]], tmp_path / "other.mha")


@pytest.mark.parametrize(
    ("action", "settings", "said"),
    [
        (("force", 1.1), {}, "this rig allows a force of at most 1 N"),
        (("force", 0), {}, "the force must be at least 0.2 N, not 0 N"),
        (("force", 3), {"max_force_n": 5, "stop_force_n": 2}, "the stop threshold must be above the force"),
        (("keep_out", [(-99, -99), (99, -99), (0, 999)]), {}, "nothing is left to scan"),
    ],
)
def test_hazard_22_a_change_that_the_rig_does_not_allow_is_answered_in_words(action, settings, said):
    *_, (*_, last) = run(0.01, {0.0: [action]}, **settings)
    assert [alarm.cause for alarm in last.outcome.alarms] == [f"Not done: {said}"]
    assert (last.outcome.readings["set_force_n"], last.outcome.readings["drawn_keep_outs"]) == (1, 0)


def test_hazard_22_nothing_is_changed_while_the_arm_may_move():
    *_, (*_, last) = run(0.2, {0.0: [("enable",)], 0.1: [("force", 0.5)]})
    assert [alarm.cause for alarm in last.outcome.alarms] == ["Not done: the arm may be moving"]
    assert last.outcome.readings["set_force_n"] == 1


def test_hazard_9_a_drawn_keep_out_is_planned_around_and_removing_it_spares_the_rigs_own():
    rigs = [(15, 15), (18, 15), (18, 18)]
    drawn = run(0.01, {0.0: [("keep_out", SQUARE)]}, 24, keep_out_uv_mm=[rigs])
    path = drawn[1].plan.path_mm
    gaps_mm = np.hypot(*(np.abs([path.real, path.imag]) - 3).clip(0))
    assert gaps_mm.min() > np.hypot(15, 12) / 2
    shares = drawn[2][-1].outcome.readings["unplanned"]
    assert shares[0] > 0.05 and shares.sum() == pytest.approx(1 - drawn[1].plan.coverage)

    removed = run(0.01, {0.0: [("keep_out", SQUARE), ("keep_out", None)]}, 24, keep_out_uv_mm=[rigs])
    path = removed[1].plan.path_mm
    assert np.abs(path).min() < 6 and np.abs(path - (17 + 16j)).min() > np.hypot(15, 12) / 2

"""Advice on a stream from a probe that a person holds."""

from dataclasses import replace

import numpy as np
import pytest

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.formats.images import write_image
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide
from trocar.procedures.vein import fit_head, segment_files
from trocar.runtime.loop import simulate
from trocar.studies.experiments.vein_doppler import Case, meet

SPACING_MM = 18 / 160


class Hand:
    """Holds the probe where a robot left it, and from 2.2 s on presses it in by 2.8 mm for a while."""

    def __init__(self, held):
        self.phantom, self._from_s, self.frames = held.phantom, held.last.time_s, []
        self._rest_mm = self.phantom.robot.probe_to_base[:3, 3].copy()
        self.phantom.motion.step, self.phantom.views = lambda time_s: None, ("ultrasound",)
        self.phantom.write(0.0, {})

    def read(self, now):
        pose = self.phantom.robot.probe_to_base
        pose[:3, 3] = self._rest_mm + pose[:3, 2] * np.interp(now, (2.2, 2.7, 4.5, 5.0), (0, 2.8, 2.8, 0))
        frames = [each for each in self.phantom.read(self._from_s + now) if each.stream == "ultrasound"]
        self.frames += frames
        return [each._replace(time_s=each.time_s - self._from_s) for each in frames]

    def write(self, now, commands):
        pass


def advise(hand, seconds, calibration=None):
    guide = build_guide(calibration or fit_head((160, 160), spacing_mm=(SPACING_MM,) * 2), {"mode": "advice"})
    return [tick.outcome for tick in simulate(guide, hand, seconds)]


def test_advice_needs_only_ultrasound_asks_for_a_press_and_points_at_the_vein(session, trocar, tmp_path):
    write_image(tmp_path / "screen.png", np.zeros((160, 160), np.uint8))
    fitted = trocar(
        "vein", "fit", tmp_path / "screen.png", "--spacing", SPACING_MM, "-o", tmp_path / "probe.json"
    )
    assert fitted.code == 0
    calibration = Calibration.load(tmp_path / "probe.json", "vein")
    with pytest.raises(InputError, match="does not place the needle"):
        build_guide(calibration, {})

    hand = Hand(session(mode="track", at="follow").run(0.6))
    outcomes = advise(hand, 5.6, calibration)
    assert all(each.commands["aim"] is None for each in outcomes[:200])
    assert outcomes[108].commands["advice"].startswith("Wait: press gently")
    assert outcomes[170].commands["advice"].startswith("Wait: hold it flat")
    vein = min(hand.phantom.flesh.sections(9), key=lambda each: abs(each.across_mm))
    across_mm, _, down_mm = outcomes[-1].commands["aim"]
    assert np.hypot(across_mm - vein.across_mm, down_mm - vein.down_mm) < vein.height_mm / 3
    assert outcomes[-1].commands["advice"].startswith("Enter")


def test_an_artery_under_power_doppler_is_never_advised(session):
    held = session(MODELS[2], seed=2, mode="track", at="follow").run(0.6)
    vessels = held.phantom.flesh.anatomy.vessels
    vessels[:] = [replace(vessels[-1], diameter_mm=each.diameter_mm) for each in vessels]
    held.inject("power")
    advice = {each.commands["advice"][:11] for each in advise(Hand(held), 3.0)}
    assert "Wait: press" in advice
    assert all(each.startswith("Wait") for each in advice)


def test_live_sizes_are_those_that_segment_gives_for_the_same_frames(session, tmp_path):
    hand = Hand(session(mode="track", at="follow").run(0.6))
    shown = advise(hand, 1.0)[-1].readings
    (tmp_path / "frames").mkdir()
    for index, frame in enumerate(hand.frames):
        write_image(tmp_path / "frames" / f"{index:03}.png", frame.value)
    found = segment_files(
        f"{tmp_path}/frames@16.667Hz", "us", tmp_path / "out", sequence=True, spacing_mm=SPACING_MM
    )
    depth, diameter = shown["depth_mm"], shown["diameter_mm"]
    live = pytest.approx((depth.value, diameter.value, diameter.low95, diameter.high95), abs=0.002)
    names = "depth_mm", "diameter_mm", "diameter_low95_mm", "diameter_high95_mm"
    assert live in [tuple(row[name] for name in names) for row in found.rows]


def test_the_doppler_study_advises_a_vein_and_no_artery_with_the_same_scanner():
    vein, artery = (meet(Case(is_robot=False, has_vein=has_vein), 501) for has_vein in (True, False))
    assert (vein.allowed, artery.allowed, vein.doppler) == (True, False, artery.doppler)

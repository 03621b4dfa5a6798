"""The live gauge on rasters, and on tissue that is curved and moves."""

import numpy as np
import pytest
from laser.gauge_rig import GaugeRig

from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.phantoms.laser.organ import OrganPhantom
from trocar.phantoms.laser.rig import LaserPhantom
from trocar.procedures import build_guide

STRONG = Action("setting", {"power_w": 8})
RASTER = [[x, y] for row, y in enumerate(np.linspace(-2, 2, 17)) for x in ((-2, 2), (2, -2))[row % 2]]


def rig_of(demo, phantom, **settings):
    return GaugeRig(build_guide(demo.calibration, {**demo.settings, "tick_s": 0.02, **settings}), phantom)


def test_hazard_6_an_unmeasured_raster_says_so_and_stops_where_it_said(demo):
    rig = rig_of(demo, LaserPhantom(video=False), threshold_mm=1.3)
    assert rig.run(0.2, STRONG, Action("path", RASTER)) == {"uncovered", "target-out-of-reach"}
    promised_mm = rig.outcome.readings["reach_mm"]
    rig.phantom.specimen.soften(1.5)
    assert "threshold" in rig.cut(4.0)
    assert rig.depth.value == pytest.approx(promised_mm, abs=0.03)
    assert rig.depth.value < rig.phantom.specimen.depth_mm.max() < rig.depth.high95 < 1.3


def test_an_area_on_a_breathing_dome_is_followed_measured_and_cut_to_its_target(demo):
    rig = rig_of(demo, OrganPhantom(4), target_mm=0.6)
    rig.phantom.specimen.soften(1.4)
    assert "uncovered" in rig.run(0.5, STRONG, Action("area", [[-1, -1], [1, 1]]))
    assert "from square" in rig.outcome.readings["uncovered"]
    rig.cut(0.7)
    rig.run(0.3)
    assert not rig.outcome.alarms
    assert rig.cut(1.6) - {"past-target"} == {"target"}
    tissue = rig.phantom.specimen.tissue
    round_trip_mm = 1.4 * 2 * 8 / (6.52 * 92 * 0.25)  # The gauge cannot know where the scanner stops.
    assert tissue.depth_mm.max() == pytest.approx(0.6, abs=round_trip_mm)
    assert rig.depth.value == pytest.approx(tissue.depth_mm.max(), abs=0.08)
    assert np.ptp(tissue.y_mm[(tissue.depth_mm > 0.1).any(axis=1)]) < 2.7  # It moved by nearly 2 mm.


def test_hazard_1_a_line_that_cannot_follow_is_smeared_and_a_lost_tracker_stops_it(demo):
    rig = rig_of(demo, OrganPhantom(5, uneven=0.03), steered=False)
    rig.muted = {"surface"}
    rig.run(0.4)
    rig.cut(1.0)
    true_mm = rig.phantom.specimen.depth_mm.max()
    assert rig.outcome.readings["map_mm"].max() == pytest.approx(true_mm, abs=0.04)
    assert true_mm < 0.14  # Still tissue would be cut 0.28 mm deep.
    rig.muted = {"tissue"}
    assert "tissue-lost" in rig.run(0.3)
    assert not rig.permitted


def test_hazard_1_a_tissue_tracker_that_freezes_stops_the_beam(demo):
    rig, codes = rig_of(demo, LaserPhantom(video=False)), set()
    for _ in range(9):
        codes |= rig.run(0.04, samples=[Sample("tissue", rig.now, np.ones(3))])
    assert ("tissue-lost" in codes, rig.permitted) == (True, False)


def test_hazard_24_an_area_goes_on_from_the_lines_under_it(demo):
    rig = rig_of(demo, LaserPhantom(video=False))
    rig.run(0.1, STRONG)
    rig.cut(0.8)
    line = rig.depth
    rig.run(0.1, Action("area", [[-1, -1], [1, 1]]))
    assert rig.depth.value == pytest.approx(line.value, rel=0.05)
    assert rig.depth.high95 >= line.high95


def test_hazard_5_an_area_that_was_cut_outside_the_calibration_stays_unknown(demo):
    rig = rig_of(demo, LaserPhantom(video=False))
    rig.run(0.2, Action("area", [[-1, -1], [1, 1]]))
    rig.pedal(True)
    rig.run(0.1)
    rig.phantom.inject(rig.now, "power-knob")
    assert "setting-range" in rig.cut(0.2)
    rig.phantom.take_back(rig.now, "power-knob")
    rig.run(0.2, Action("enable"))
    assert (rig.depth.value, rig.permitted) == (None, False)
    assert "press New site" in rig.outcome.alarms[0].remedy
    rig.run(0.1, Action("new_site"))
    rig.run(0.1, Action("enable"))
    assert rig.permitted


def test_hazard_6_a_probe_that_reports_all_the_time_does_not_hold_an_areas_depth_back(demo):
    rig = rig_of(demo, LaserPhantom(video=False))
    rig.run(0.1, STRONG, Action("area", [[-1, -1], [1, 1]]))
    rig.pedal(True)
    rig.run(0.2)
    shown_mm = [rig.depth.value]
    for _ in range(8):
        rig.run(0.02, samples=[Sample("depth", rig.now + 0.02, np.array(shown_mm[-1:]))])
        shown_mm.append(rig.depth.value)
    assert len(set(shown_mm)) == len(shown_mm)


def test_hazard_15_a_surface_that_is_a_photograph_stops_the_beam(demo):
    rig = rig_of(demo, LaserPhantom(video=False))
    assert "surface" in rig.run(0.1, samples=[Sample("surface", rig.now, np.ones((9, 9), np.uint8))])
    assert not rig.permitted


def test_hazard_3_a_surface_seen_while_the_beam_was_on_does_not_count(demo):
    rig = rig_of(demo, LaserPhantom(video=False))
    uncut = np.full((50, 80), 300.0, np.float32)
    rig.run(0.1, samples=[Sample("surface", rig.now, uncut)])
    rig.cut(0.4)
    deep = uncut + (abs(np.arange(50) - 24.5) < 3)[:, None].astype(np.float32)
    rig.run(0.04, samples=[Sample("surface", rig.now - 0.3, deep)])
    assert rig.depth.value < 0.2
    assert "measurement" in rig.run(0.04, samples=[Sample("surface", rig.now, deep)])
    assert rig.depth.value > 0.8

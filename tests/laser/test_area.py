"""Areas, curvature and measured craters, against closed forms and the phantom."""

import csv
import json
import math

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from trocar.models.ablation import Beam, Crater, Relief, Setting, allowance, plan_area, plan_layer
from trocar.models.ablation.area.beam import Sweep
from trocar.models.ablation.area.relief import WHOLE
from trocar.phantoms.laser.curved import CurvedTissue, Optics
from trocar.phantoms.laser.tissue import Material
from trocar.studies.laser import areas

DOWN, RADIUS_MM, CELL_MM = np.array([0.0, 0.0, -1.0]), 0.5, 0.125
MM3_PER_S = 0.3 * 5 * RADIUS_MM * math.sqrt(math.pi / 2)
"""A line of `steady` is a Gaussian groove."""
FLAT = Relief.flat((10, 10), CELL_MM)
X_MM, Y_MM = np.meshgrid(FLAT.x_mm, FLAT.y_mm)
INNER = (abs(X_MM) < 2) & (abs(Y_MM) < 2)


def crater_of(model, height_mm=0 * X_MM, spread_rad=0.0):
    return Crater(model, Setting(), Beam(RADIUS_MM, 5.0, spread_rad), Relief(height_mm, CELL_MM))


def rastered(model, speed_mm_s=10.0):
    crater = crater_of(model)
    for y_mm in np.arange(-3, 3.01, 0.4):
        crater.expose(np.array([[-3, y_mm, 5], [3, y_mm, 5]]), DOWN, 6 / speed_mm_s)
    return crater


def points(depth_mm):
    return np.stack([X_MM, Y_MM, -depth_mm], axis=-1).reshape(-1, 3)


def widths_mm(depth_mm):
    middles = [np.average(axis, weights=depth_mm) for axis in (X_MM, Y_MM)]
    squares = [
        np.average((axis - middle) ** 2, weights=depth_mm)
        for axis, middle in zip((X_MM, Y_MM), middles, strict=True)
    ]
    return 2 * np.sqrt(squares)


@pytest.mark.parametrize("speed_mm_s", [5.0, 20.0])
def test_a_rasters_depth_is_its_volume_over_its_area(steady, speed_mm_s):
    depth_mm = rastered(steady, speed_mm_s).depth_mm[INNER]
    assert depth_mm == pytest.approx(MM3_PER_S / (speed_mm_s * 0.4), rel=0.03)


@pytest.mark.parametrize(
    ("slope", "lean_rad", "distance_mm"), [(0, 0, 5), (0.5, 0, 5), (0, 0.6, 5), (0.4, -0.5, 10)]
)
def test_a_spot_lands_and_spreads_as_geometry_says_in_the_estimate_and_the_phantom(
    steady, slope, lean_rad, distance_mm
):
    direction = np.array([math.sin(lean_rad), 0, -math.cos(lean_rad)])
    tip_mm = np.array([1.0, 0.0, slope]) - distance_mm * direction
    crater, lossless = crater_of(steady, slope * X_MM, 0.1), Material(2.0, 0.0, 1.0, 0.0, 0.0, 0.0)
    tissue = CurvedTissue(
        lossless, slope * X_MM, CELL_MM, np.random.default_rng(0), Optics(RADIUS_MM, 5, 0.1), uneven=0
    )
    assert crater.landing(tip_mm, direction) == pytest.approx([1, 0, slope], abs=1e-6)
    crater.expose(tip_mm, direction, 0.05)
    tissue.fire(0.0, 0.05, 0.2, tip_mm, direction)
    radius_mm, tilt_rad = math.hypot(RADIUS_MM, 0.1 * (distance_mm - 5)), math.atan(slope)
    expected_mm = [radius_mm * math.cos(tilt_rad) / math.cos(lean_rad - tilt_rad), radius_mm]
    for depth_mm, volume_mm3 in ((crater.depth_mm, 0.05 * MM3_PER_S), (tissue.depth_mm, 0.05 * 0.2 / 2.0)):
        assert widths_mm(depth_mm) == pytest.approx(expected_mm, rel=0.04)
        assert depth_mm.sum() * CELL_MM**2 == pytest.approx(volume_mm3, rel=0.06)


def test_a_surface_is_recovered_from_noisy_points_with_strays():
    random, height_mm = np.random.default_rng(0), 0.3 * X_MM - (X_MM**2 + Y_MM**2) / 30
    noise_mm = random.normal(0, 0.1, X_MM.shape) + 3.0 * (random.random(X_MM.shape) < 0.02)
    assert Relief.of_points(points(-height_mm - noise_mm), (10, 10), CELL_MM).height_mm[
        INNER
    ] == pytest.approx(height_mm[INNER], abs=0.05)


def test_a_measured_crater_gives_the_uneven_rate_despite_an_offset(steady):
    crater, rate = rastered(steady), 1.4 * np.exp(0.2 * np.sin(X_MM / 1.5))
    true_mm = rate * crater.depth_mm
    assert crater.measure(
        points(true_mm + 0.15 + np.random.default_rng(1).normal(0, 0.02, rate.shape)), 0.02, 0.2
    )
    assert crater.rate[INNER] == pytest.approx(rate[INNER], rel=0.06)
    assert crater.depth_mm == pytest.approx(true_mm, abs=0.05)
    assert (crater.high95_mm - true_mm)[INNER].mean() == pytest.approx(0.04, abs=0.02)


def test_hazard_5_what_nothing_covers_is_named_and_widens_the_bound_until_it_is_measured(steady):
    crater, stroke_mm = rastered(steady, 4.0), np.array([[-2.0, 4.2, 5], [2, 4.2, 5]])
    assert crater.uncovered == ["an area of many passes", "a beam that moves at 4 mm/s"]
    assert (crater.high95_mm / crater.depth_mm.clip(1e-9))[INNER].min() > 1.9
    crater.measure(points(crater.depth_mm), 0.02)
    crater.expose(stroke_mm, DOWN, 1.0)
    assert not crater.uncovered
    crater.expose(stroke_mm + np.array([0, -6.75, 4]), np.array([0, 0.6, -0.8]), 1.0)
    assert crater.uncovered == ["a beam 37° from square to the tissue", "tissue 6 mm beyond the focus"]


def test_hazard_2_a_flooded_crater_and_strays_are_not_believed_but_a_deep_one_is(steady):
    crater = rastered(steady, 4.0)
    before_mm = crater.depth_mm
    assert not crater.measure(points(0 * before_mm), 0.02)
    assert crater.depth_mm == pytest.approx(before_mm)
    assert crater.measure(points(before_mm + 5.0 * ((X_MM == 0) & (Y_MM == 0))), 0.02)
    assert crater.depth_mm == pytest.approx(before_mm, abs=0.02)
    assert not crater.measure(points(before_mm + INNER), 0.02)
    assert crater.depth_mm[INNER] == pytest.approx(before_mm[INNER] + 1, abs=0.1)


def test_hazard_6_a_blurred_groove_and_a_hard_layer_earn_no_room(steady):
    crater = crater_of(steady)
    crater.expose(np.array([[-3.0, 0, 5], [3, 0, 5]]), DOWN, 2.0)
    true_mm = crater.depth_mm
    crater.measure(points(gaussian_filter(true_mm, 0.4 / CELL_MM)), 0.02, blur_mm=0.4)
    assert crater.depth_mm == pytest.approx(true_mm, abs=0.02)
    crater = rastered(steady)
    crater.measure(points(0.6 * crater.depth_mm), 0.01)
    assert crater.rate[INNER] == pytest.approx(0.6, rel=0.05)
    crater.change_setting(Setting(scan_time_ms=501))
    assert crater.rate[INNER] == pytest.approx(1.0, rel=0.1)


def test_hazard_6_a_layer_keeps_its_bound_inside_the_limit_and_the_beam_has_no_room_beyond(steady):
    crater, wanted_mm = crater_of(steady), 1.0 * INNER
    limit_mm = allowance(FLAT, wanted_mm, -0.5, 1.0)
    for points_mm, times_s in plan_layer(crater, wanted_mm, limit_mm, fastest_mm_s=50).passes:
        for index, seconds in enumerate(np.diff(times_s)):
            tips_mm = points_mm[index : index + 2] - 5 * DOWN
            assert crater.room_mm(tips_mm, DOWN, seconds, limit_mm) > 0
            crater.expose(tips_mm, DOWN, seconds)
    assert 0.35 < crater.high95_mm.max() <= 0.5
    for x_mm in (0.0, 3.5, 20.0):
        assert crater.room_mm(np.array([x_mm, 0, 5]), DOWN, 0.1, limit_mm) < 0


def test_measuring_and_planning_again_removes_a_bowl_from_soft_curved_tissue():
    model = areas.calibrate(np.random.default_rng(0), 10)
    found = areas.remove(model, np.random.default_rng(1), measured=True, radius_mm=3.0, softness=1.5)
    assert found.floor_rmse_mm < 0.15
    assert found.under_bound > 0.9
    assert max(found.past_limit_mm, found.keep_out_mm) < 0.05


def box(**more):
    x_mm, y_mm = (axis.ravel() for axis in np.meshgrid(np.arange(0, 4.1, 0.5), np.arange(10, 14.1, 0.5)))
    return {"x_mm": x_mm, "y_mm": y_mm, "depth_mm": 0.5 + 0.1 * x_mm} | {
        name: make(x_mm, y_mm) for name, make in more.items()
    }


@pytest.fixture
def plan(trocar, steady, tmp_path):
    steady.calibration().save(tmp_path / "model.json")

    def run(lines, *options):
        (tmp_path / "map.csv").write_text("\n".join(lines) + "\n")
        return trocar("laser", "plan", tmp_path / "model.json", "--map", tmp_path / "map.csv", *options)

    return run


def test_the_passes_of_a_planned_map_cut_it_and_spare_its_keep_out(plan, tmp_path):
    rows = zip(*box(keep_out=lambda x, y: (x > 3) & (y > 13)).values(), strict=True)
    lines = [
        "x (mm),y (mm),Depth (um),keep_out",
        *(
            f"{x},{y},{1e3 * depth:.0f},{out:d}"
            for x, y, depth, out in ((*row[:3], int(row[3])) for row in rows)
        ),
    ]
    result = plan(lines, "-o", tmp_path / "passes.csv", "--json")
    assert "an area" in json.loads(result.out)["uncovered"]
    _, passes, times_s, x_mm, y_mm, _ = np.array(
        list(csv.reader((tmp_path / "passes.csv").read_text().splitlines()))[1:], float
    ).T
    dwell_s = np.diff(times_s) * (times_s[1:] > 0) * (np.diff(passes) == 0)

    def cut_mm(x, y):
        squares = ((x_mm[1:] + x_mm[:-1]) / 2 - x) ** 2 + ((y_mm[1:] + y_mm[:-1]) / 2 - y) ** 2
        return MM3_PER_S / 2 * dwell_s @ np.exp(-2 * squares / 0.25**2) * 2 / (math.pi * 0.25**2)

    assert [cut_mm(x, 11.3) for x in (0.7, 2.0, 3.2)] == pytest.approx([0.57, 0.7, 0.82], abs=0.04)
    assert max(cut_mm(3.6, y) for y in np.arange(12, 13.3, 0.05)) < 1.05  # No trench beside it.
    assert max(cut_mm(3.4, 13.4), cut_mm(4.7, 12), cut_mm(2, 9.3)) < 0.01


@pytest.mark.parametrize(("believed", "is_probe"), [(0, False), (2, False), (0, True)])
def test_hazard_2_a_sensor_that_sticks_hides_no_depth_however_short_the_cuts(steady, believed, is_probe):
    crater, truth = crater_of(steady), crater_of(steady)
    swept, seen_mm = Sweep(WHOLE, INNER / MM3_PER_S), 0 * X_MM
    for number in range(12):
        for each in (crater, truth):
            each.deliver(swept, 0.08)
        seen_mm = truth.depth_mm if number < believed else seen_mm
        credible = crater.measure(np.zeros((1, 3)) if is_probe else points(seen_mm), 0.07, 0.07)
    assert truth.depth_mm.max() > 0.9
    assert (crater.depth_mm.max(), credible) == (pytest.approx(truth.depth_mm.max(), rel=0.1), False)


def test_a_plan_leaves_out_what_is_cut_and_the_gaps_between_its_points(steady):
    table = box(cut_mm=lambda x, y: 0.4 + 0 * x, z_mm=lambda x, y: 7 + 0.5 * x)
    kept = (table["x_mm"] <= 1.5) | (table["y_mm"] <= 11.5)
    planned = plan_area(steady, {name: column[kept] for name, column in table.items()})
    removed_mm = planned.wanted.relief.at(
        sum(layer.removes_mm for layer in planned.layers), [[1, 11], [2.6, 12.6]]
    )
    assert removed_mm == pytest.approx([0.2, 0.0], abs=0.04)
    x_mm, _, z_mm = planned.layers[0].passes[3].points_mm[3]
    assert z_mm == pytest.approx(7 + 0.5 * x_mm - 0.4, abs=0.02)
    assert "a beam 27° from square to the tissue" in planned.uncovered
    done = plan_area(steady, table | {"cut_mm": table["depth_mm"]})
    assert "No layer is left" in done.report().notes[0]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("x,y,depth 0,0,1 1,0,850 0,1,1", "line 3: depth is over 50 mm"),
        ("x,y,depth 0,0,-1 1,0,-1 0,1,-1", "negative"),
        ("x,y,depth 0,0,1 1,0,1 0,1, 1,1,1", "line 4: depth has no number"),
        ("x,y,depth 0,0,1 1,0,1 2,0,1", "one line"),
        ("x,y,depth 0,0,1 4000,0,1 0,4000,1", "sizes are in mm"),
        ("x,y,depth,cut 0,0,1,-0.3 1,0,1,-0.2 0,1,1,0.02", "line 2: cut is negative"),
        ("x,y,depth 0,0,1 0.2,0,1 0,0.2,1 0.2,0.2,1 0.4,0,1 0.4,0.2,1 3,0,1", "line 8: this point is far"),
        ("x,depth 0,1 1,1", "no column y_mm"),
        ("x,y,depth,keep_out 0,0,1,no 1,0,1,maybe 0,1,1,no", "neither 0 nor 1"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(plan, lines, words):
    result = plan(lines.split())
    assert result.code == 2
    assert words in result.err

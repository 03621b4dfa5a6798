import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trocar.core.errors import InputError
from trocar.procedures.laser import Marks, append_cut, measure_depth

POINTS = np.array([[0, 0], [200, 0], [100, 50], [700, 50], [350, 390]], dtype=float)


def marks(points, **more):
    first, second, *surface, floor = points.tolist()
    return Marks(scale_bar=(first, second), scale_mm=0.5, surface=surface, floor=floor, **more)


@given(st.floats(-math.pi, math.pi), st.floats(0.2, 5))
def test_depth_is_the_same_however_the_section_lies(angle, zoom):
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    assert measure_depth(marks(zoom * POINTS @ turn + 40)).value == pytest.approx(0.85)


def test_a_leaning_section_overstates_depth():
    assert measure_depth(marks(POINTS, obliquity_rad=math.acos(0.8))).value == pytest.approx(0.68)


@pytest.mark.parametrize("shrunk", [1, 6])
def test_the_interval_covers_shaky_clicks(shrunk):
    random = np.random.default_rng(0)
    clicks = shrunk * (POINTS + random.normal(0, 1.5, (1000, *POINTS.shape)))
    found = [measure_depth(marks(points, screen_pixel_px=shrunk)) for points in clicks]
    assert np.mean([each.low95 <= 0.85 <= each.high95 for each in found]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("index", "point", "message"), [(1, [2, 0], "too close"), (4, [800, 390], "not between")]
)
def test_marks_that_cannot_be_right_are_refused(index, point, message):
    points = POINTS.copy()
    points[index] = point
    with pytest.raises(InputError, match=message):
        measure_depth(marks(points))


def test_a_scale_bar_in_micrometres_is_refused_and_nothing_is_saved(trocar, tmp_path):
    table = tmp_path / "cuts.csv"
    with pytest.raises(InputError, match="cannot be 850 mm"):
        measure_depth(marks(POINTS).model_copy(update={"scale_mm": 500}))
    with pytest.raises(InputError, match="cannot be 849 mm"):
        append_cut(table, {"exposure_s": 2.5, "depth_mm": 849})
    refused = trocar("laser", "measure", tmp_path / "a.png", "-o", table, "--exposure", 3, "--scale", 500)
    assert (refused.code, table.exists()) == (2, False)
    assert "500 um is 0.5" in refused.err


def test_a_cut_is_added_in_the_tables_own_form(tmp_path):
    path, before = tmp_path / "cuts.csv", "Day 1\r\nDepth (um);Note;Exposure (s);Tissue\r\n310;ok;1,5;fat\r\n"
    path.write_bytes(before.encode())
    append_cut(path, {"exposure_s": 2.5, "tissue": "=fat", "depth_mm": 0.8505, "image": "a.png"})
    assert path.read_bytes().decode() == before + "850,5;;2,5;'=fat\r\n"
    for cut, message in (({}, "records tissue"), ({"tissue": "fat", "power_w": 3}, "no column for power_w")):
        with pytest.raises(InputError, match=message):
            append_cut(path, {"exposure_s": 2.5, "depth_mm": 0.8, **cut})

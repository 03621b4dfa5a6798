"""`scan.fit` and `scan.load`, and what a first-release user has stored."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from trocar.core.errors import InputError
from trocar.formats.recording import Recording
from trocar.phantoms.scan.anatomy import height_field
from trocar.procedures import scan
from trocar.procedures.scan.interface import INTERFACE

PLACING = np.array([[1, 0, 0, 500], [0, 1, 0, 0], [0, 0, 1, 150], [0, 0, 0, 1.0]])
ARM = {"arm": "trocar-7", "probe_face": (15, 12), "probe_tip": (0, 0, 150), "probe_mass": 0.15}
PLANE = height_field(lambda x, y: 0 * x + 2, 30.0, 21)


def fit(mesh=PLANE, **more):
    return scan.fit(mesh, (0, 0, 2), 8, **{"mesh_to_base": PLACING} | ARM | more)


@pytest.fixture(scope="module")
def fitted():
    return fit(force=2)


def test_the_verdict_passes_a_plane_and_fails_a_region_that_a_cliff_cuts_short(fitted):
    assert fitted.report.verdict.good
    cliff = fit(height_field(lambda x, y: 2 - 20.0 * (x > 2), 30.0, 61))
    assert not cliff.report.verdict.good and "--radius" in str(cliff.report.verdict)


def test_a_loaded_site_predicts_the_coordinates_of_a_plane_from_any_form_of_points(fitted, tmp_path):
    assert (fitted.settings.force_n, fitted.settings.output) == (2, "servo")
    fitted.save(tmp_path / "site.json")
    loaded = scan.load(tmp_path / "site.json")
    rows = np.array([[3, 4, 7], [0, 0, 1], [900, 0, 0.0]])
    frame = pl.DataFrame(rows / 1e3, ["x_m", "y_m", "z_m"], orient="row")
    frame.write_csv(tmp_path / "points.csv")
    for points in (rows, rows.tolist(), frame, frame.to_dict(), tmp_path / "points.csv"):
        found = loaded.predict(points)
        assert found["d_mm"].to_list() == pytest.approx([5, -1, None], abs=0.01)
        assert np.hypot(*np.diff(found["u_mm", "v_mm"][:2].to_numpy(), axis=0)[0]) == pytest.approx(
            5, abs=0.05
        )
    assert [len(each.plot().axes[0].lines) for each in (fitted, loaded)] == [1, 0]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"mesh": np.zeros((9, 3))}, "no mesh"),
        ({"froce": 2}, "Did you mean 'force'"),
        ({"probe_face": 15}, "not 2 numbers"),
        ({"mesh_to_base": np.eye(3)}, "mesh_to_base"),
        ({"mesh_to_base": 2 * PLACING}, "scaled"),
    ],
)
def test_wrong_input_is_named(wrong, cause):
    with pytest.raises(InputError, match=cause):
        fit(**wrong)


def test_a_first_release_recording_has_the_declared_readings():
    *_, last = Recording(Path(__file__).with_name("recording_v1.mcap")).ticks()
    readings = last.outcome.readings
    assert set(readings) <= set(INTERFACE.readings)
    names = ("probe_width_mm", "probe_thickness_mm", "set_force_n", "warning_force_n", "stop_force_n")
    assert [readings[name] for name in names] == [15, 12, 1, 1.5, 2]


def test_reconstruction_imports_no_physics_engine(tmp_path):
    words = ["-X", "importtime", "-m", "trocar", "scan", "reconstruct", "a.mha", "--config", "a.xml"]
    ran = subprocess.run(
        [sys.executable, *words, "-o", "b.mha"], capture_output=True, text=True, cwd=tmp_path
    )
    assert "trocar.ultrasound.reconstructor" in ran.stderr
    assert "mujoco" not in ran.stderr

import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from trocar.core.errors import InputError
from trocar.procedures import breathing

TIME_S = np.arange(600) / 10
BREATH = np.sin(TIME_S * 0.8) ** 4
BELT = 500 + 40 * BREATH + np.random.default_rng(0).normal(0, 0.05, 600)
TRUE_MM = np.outer(BREATH, [8, 1, -3])
COLUMNS = {"time_s": TIME_S, "belt": BELT, **dict(zip(["x_mm", "y_mm", "z_mm"], TRUE_MM.T, strict=True))}


def test_every_form_of_the_data_gives_one_calibration(tmp_path):
    frame = pl.DataFrame(COLUMNS)
    frame.write_csv(tmp_path / "log.csv")
    fitted = [
        breathing.fit((TIME_S, BELT), (TIME_S, TRUE_MM)),
        breathing.fit(COLUMNS),
        breathing.fit(frame, surrogate="belt", target=["x_mm", "y_mm", "z_mm"]),
        breathing.fit(frame[:, :2], target_file=frame.drop("belt"), sync="none"),
        breathing.fit(tmp_path / "log.csv"),
    ]
    for each in fitted:
        table = each.predict((TIME_S, BELT))
        np.testing.assert_allclose(table[20:, 1:4], TRUE_MM[20:], atol=0.1)
        assert each.held_out == pytest.approx(fitted[0].held_out)
    assert [bool(each.fitted_from[0].sha256) for each in fitted[1:]] == [False, False, False, True]


def test_a_loaded_calibration_predicts_what_the_command_writes(tmp_path):
    pl.DataFrame(COLUMNS).write_csv(tmp_path / "log.csv")
    breathing.fit(COLUMNS).save(tmp_path / "cal.json")
    command = "-m trocar breathing track log.csv --calibration cal.json -o out.csv"
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    loaded = breathing.load(tmp_path / "cal.json")
    assert_frame_equal(loaded.predict(COLUMNS), pl.read_csv(tmp_path / "out.csv"))
    for panel, name in zip(loaded.plot(COLUMNS).axes, ["x_mm", "y_mm", "z_mm"], strict=True):
        assert panel.get_ylabel() == name
        for line in panel.lines[0], panel.lines[1]:  # The estimate and the truth.
            np.testing.assert_allclose(line.get_ydata()[20:], COLUMNS[name][20:], atol=0.1)


@pytest.mark.parametrize("model", ["adaptive", "linear"])
def test_the_plot_shows_each_axis_s_true_travel(model):
    lines = breathing.fit(COLUMNS, model=model).plot().axes[0].lines
    assert [np.ptp(line.get_ydata()) for line in lines] == pytest.approx([8, 1, 3], rel=0.1)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (BELT, {}, "no named columns"),
        ((TIME_S, BELT), {}, "neither a target"),
        ((TIME_S, BELT), {"target": "x_mm"}, "not times and numbers"),
        ((TIME_S, BELT[1:]), {"target": (TIME_S, TRUE_MM)}, "shape"),
        ((TIME_S, BELT), {"target": (TIME_S, TRUE_MM), "sync": "tap"}, "no use with arrays"),
        (COLUMNS, {"target": (TIME_S, TRUE_MM)}, "target"),
        (COLUMNS, {"kind": "gyro"}, "quaternion"),
        (COLUMNS, {"sync": "knock"}, "tap"),
        (COLUMNS, {"max_lag": 1}, "max_lag_s"),
    ],
)
def test_wrong_input_is_named(data, options, cause):
    with pytest.raises(InputError, match=cause):
        breathing.fit(data, **options)


def first_edition():
    return json.loads(
        lzma.decompress((Path(__file__).parents[1] / "stored/version1/breathing.json.xz").read_bytes())
    )


@pytest.mark.parametrize(
    ("sticking", "released_mm"),
    [
        (False, [[51.737, 15.471, -78.655], [50.446, 15.458, -78.14], [49.538, 15.242, -79.411]]),
        (True, [[52.591, 16.115, -77.979], [50.806, 15.99, -78.954], [49.956, 16.164, -79.673]]),
    ],
)
def test_a_first_edition_calibration_gives_the_positions_that_its_release_gave(sticking, released_mm):
    stored = first_edition()
    stored["parameters"]["sensor"]["kind"] = "signal"
    model, projection = stored["parameters"]["correspondence"], stored["parameters"]["projection"]
    if sticking:
        places = [14] * 3
        model["weights"] = np.insert(model["weights"], places, np.eye(3), axis=0).tolist()
        model["covariance"] = np.insert(np.insert(model["covariance"], places, 0, 0), places, 0, 1).tolist()
        model["sticking"] = True
    channels = projection["centre"] + np.outer(3 * BREATH - 1, np.linalg.pinv(projection["axes"]).sum(axis=1))
    estimate = breathing.track((TIME_S, channels), calibration=breathing.BreathingCalibration(**stored))
    np.testing.assert_allclose(estimate.position_mm[[13, 300, 599]], released_mm, atol=0.005)


@pytest.mark.parametrize("key", ["weights", "covariance"])
@pytest.mark.parametrize("rows", [0, 5, 17])
def test_a_damaged_calibration_without_the_terms_of_sticking_is_refused(key, rows, tmp_path):
    stored = first_edition()
    del stored["parameters"]["correspondence"][key][rows:]
    (tmp_path / "cal.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        breathing.Tracker(breathing.load(tmp_path / "cal.json"))

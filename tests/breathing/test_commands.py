import json

import numpy as np
import pytest

from trocar.formats.tables import read_table

XYZ = ["x_mm", "y_mm", "z_mm"]
NAMED = ("--surrogate", "belt", "--target", "x_mm,y_mm,z_mm")


def late_error_mm(path, true_mm):
    return np.linalg.norm(read_table(path).numbers(XYZ) - true_mm, axis=1)[600:].mean()


def test_track_writes_a_row_for_each_row_and_guesses_plain_columns(trocar, bellows, saved, tmp_path):
    columns, true_mm = bellows
    result = trocar("breathing", "track", saved(columns), "-o", tmp_path / "out.csv", "--json")
    assert json.loads(result.out)["rows"] == 1200
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert (lines[0], lines[1].split(",")[1:], len(lines)) == (
        "time_s,x_mm,y_mm,z_mm,radius95_mm",
        [""] * 4,
        1201,
    )
    assert late_error_mm(tmp_path / "out.csv", true_mm) < 0.15


def test_other_units_give_the_same_millimetres(trocar, bellows, saved, tmp_path):
    columns, true_mm = bellows
    other = {"t [ms]": columns["time_s"] * 1e3, "BELT": columns["belt"]}
    other |= {f"{name[0]} (cm)": columns[name] / 10 for name in XYZ}
    assert trocar("breathing", "track", saved(other), *NAMED, "-o", tmp_path / "out.csv").code == 0
    assert late_error_mm(tmp_path / "out.csv", true_mm) < 0.15


@pytest.mark.parametrize(("model", "limit_mm"), [("adaptive", 0.2), ("linear", 1.5), ("rakeld", 0.6)])
def test_a_calibration_tracks_a_table_that_has_no_target(trocar, bellows, saved, tmp_path, model, limit_mm):
    columns, true_mm = bellows
    hostile = {("<b>$belt$" if name == "belt" else name): values for name, values in columns.items()}
    calibration, page, out = tmp_path / "cal.json", tmp_path / "fit.html", tmp_path / "out.csv"
    result = trocar("breathing", "fit", saved(hostile), "--model", model, "-o", calibration, "--report", page)
    assert "held out rmse mm" in result.out
    assert "data:image/png" in page.read_text()
    assert "<b>" not in page.read_text()
    alone = saved({name: hostile[name] for name in ("time_s", "<b>$belt$")}, "alone.csv")
    assert trocar("breathing", "track", alone, "--calibration", calibration, "-o", out).code == 0
    assert late_error_mm(out, true_mm) < limit_mm


@pytest.mark.parametrize(
    ("gain", "noise_mm", "options", "words"),
    [
        (1, 0, (), "GOOD ENOUGH. On breaths left out"),
        (3, 3, (), "Seat the sensor"),
        (1, 0, ("--model", "linear", "--tolerance", 1), "Try the adaptive model"),
        (1, 0, ("--tolerance", 0.5), "the gate would seldom open"),
        (0, 0.5, (), "explains little"),
    ],
)
def test_fit_says_first_whether_it_is_good_enough(
    trocar, bellows, saved, tmp_path, gain, noise_mm, options, words
):
    columns, rng = bellows[0], np.random.default_rng(0)
    columns |= {name: gain * columns[name] + rng.normal(0, noise_mm, 1200) for name in XYZ}
    result = trocar("breathing", "fit", saved(columns), "-o", tmp_path / "cal.json", *options)
    first = result.out.splitlines()[0]
    assert words in first
    assert first.startswith("NOT GOOD") != words.startswith("GOOD")
    assert "in.csv" in result.out
    assert (tmp_path / "cal.json").exists()


@pytest.mark.parametrize("tolerance", ["0", "-1", "nan"])
def test_a_tolerance_that_is_no_length_is_refused(trocar, bellows, saved, tmp_path, tolerance):
    result = trocar(
        "breathing", "fit", saved(bellows[0]), "-o", tmp_path / "c.json", "--tolerance", tolerance
    )
    assert (result.code, "tolerance" in result.err) == (2, True)


def test_track_counts_the_rows_that_no_fix_has_vouched_for(trocar, bellows, saved, tmp_path):
    columns, calibration = bellows[0], tmp_path / "cal.json"
    trocar("breathing", "fit", saved(columns), "-o", calibration)
    for name in XYZ:
        columns[name][:99] = np.nan
    options = saved(columns), "-o", tmp_path / "out.csv", "--json"
    result = json.loads(trocar("breathing", "track", *options, "--calibration", calibration).out)
    assert (result["rows_before_any_fix"], "first fix" in result["notes"][0]) == (100, True)
    assert "rows_before_any_fix" not in json.loads(trocar("breathing", "track", *options).out)


def test_a_damaged_calibration_is_refused(trocar, bellows, saved, tmp_path):
    table, path = saved(bellows[0]), tmp_path / "cal.json"
    trocar("breathing", "fit", table, "-o", path)
    stored = json.loads(path.read_text())
    stored["parameters"]["correspondence"]["covariance"].pop()
    path.write_text(json.dumps(stored))
    result = trocar("breathing", "track", table, "--calibration", path, "-o", tmp_path / "out.csv")
    assert (result.code, "damaged" in result.err) == (2, True)


def test_a_target_file_has_its_own_rate_and_clock(trocar, bellows, saved, tmp_path):
    columns, true_mm = bellows
    surrogate = saved({name: columns[name] for name in ("time_s", "belt")})
    clock_s = 5000 + 1.01 * columns["time_s"][:600:3]
    # 0.2 s early, which takes out the fixture's physical delay: no method can tell that from a clock's.
    target = saved({"time_s": clock_s, **dict(zip(XYZ, true_mm[2:602:3].T, strict=True))}, "target.csv")
    found = json.loads(trocar("sync", surrogate, target, "--json").out)
    assert (found["lag_s"], found["drift"]) == (pytest.approx(5000, abs=0.01), pytest.approx(0.01, abs=3e-4))
    assert (
        trocar("breathing", "track", surrogate, "--target-file", target, "-o", tmp_path / "out.csv").code == 0
    )
    assert late_error_mm(tmp_path / "out.csv", np.roll(true_mm, -2, axis=0)) < 0.15


@pytest.mark.parametrize("layout", ["wxyz", "xyzw", "rad", "deg"])
def test_imu_columns_are_recognised_in_any_order_and_unit(trocar, recorded, saved, tmp_path, layout):
    if len(layout) == 4:
        sensor = {f"q{term}": recorded.quaternion[:, "wxyz".index(term)] for term in layout}
    else:
        turn = np.degrees(recorded.imu[:, 3:]) if layout == "deg" else recorded.imu[:, 3:]
        values = np.hstack([turn, recorded.imu[:, :3] / 9.81]).T
        sensor = dict(zip(["gx", "gy", "gz", "ax", "ay", "az"], values, strict=True))
    known_mm = np.where(recorded.time_s[:, None] < 60, recorded.tracker_mm, np.nan)
    table = saved({"time_s": recorded.time_s, **sensor, **dict(zip(XYZ, known_mm.T, strict=True))})
    assert trocar("breathing", "track", table, "-o", tmp_path / "out.csv").code == 0
    errors_mm = np.linalg.norm(read_table(tmp_path / "out.csv").numbers(XYZ) - recorded.true_mm, axis=1)
    assert np.nanmean(errors_mm[6000:]) < 0.4


def with_text(values, row, text):
    return [text if index == row else str(value) for index, value in enumerate(values)]


@pytest.mark.parametrize("command", ["fit", "track"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: c | {"belt": with_text(c["belt"], 70, "NaN")}, "line 72: column 'belt' holds NaN"),
        (lambda c: c | {"time_s": with_text(c["time_s"], 70, "")}, "line 72: the time is missing"),
        (lambda c: c | {"time_s": c["time_s"][::-1]}, "line 3: time runs backwards"),
        (lambda c: c | {"time_s": c["time_s"] % 50}, "line 502: time runs backwards"),
        (lambda c: c | {"belt": c["belt"] * 0}, "constant"),
        (lambda c: {name: values[:40] for name, values in c.items()}, "too short"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_output(
    trocar, bellows, saved, tmp_path, command, spoil, message
):
    table, out = saved(spoil(bellows[0])), tmp_path / "out"
    out.write_text("earlier")
    result = trocar("breathing", command, table, *NAMED, "-o", out)
    assert (result.code, out.read_text()) == (2, "earlier")
    assert message in result.err
    assert "in.csv" in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out"]


def test_an_input_is_never_overwritten(trocar, bellows, saved):
    table = saved(bellows[0])
    assert "overwrite" in trocar("breathing", "track", table, "-o", table).err


def test_forecast_covers_each_signal_in_its_own_unit(trocar, bellows, saved, tmp_path):
    columns, true_mm = bellows
    table = saved(
        {
            "frame": np.arange(1200),
            "time_s": columns["time_s"],
            "y_cm": true_mm[:, 1] / 10,
            "tilt_deg": columns["belt"],
        }
    )
    assert trocar("breathing", "forecast", table, "--horizon", 0.5, "-o", tmp_path / "out.csv").code == 0
    out = read_table(tmp_path / "out.csv")
    assert out.names == ["time_s", "y_mm", "tilt_deg", "radius95_mm"]
    holding_mm = np.abs(true_mm[600:-5, 1] - true_mm[605:, 1]).mean()
    assert np.abs(out.numbers(["y_mm"])[600:-5, 0] - true_mm[605:, 1]).mean() < 0.1 * holding_mm


@pytest.mark.parametrize("lengths", [XYZ, ["x", "y", "z"], ["marker1_x", "marker1_y", "marker1_z"]])
def test_forecast_counts_only_lengths_as_millimetres(trocar, bellows, saved, tmp_path, lengths):
    columns, true_mm = bellows
    markers, out = dict(zip(lengths, true_mm.T, strict=True)), tmp_path / "out.csv"

    def forecast(signals):
        table = saved({"time_s": columns["time_s"], **signals})
        result = json.loads(trocar("breathing", "forecast", table, "--horizon", 1, "-o", out, "--json").out)
        return result, read_table(out).numbers(["radius95_mm"])

    alone, radius_mm = forecast(markers)
    unitless = {"belt": 10 * columns["belt"], "acc_x": columns["belt"]}
    both, joint_radius_mm = forecast(unitless | markers)
    assert both["rmse_mm"] == alone["rmse_mm"]
    np.testing.assert_array_equal(joint_radius_mm, radius_mm)
    belt, radius_mm = forecast(unitless)
    assert np.isnan(radius_mm).all()
    assert not [name for name in belt if name.endswith("_mm")]
    assert belt["rmse"] > 10 * alone["rmse_mm"]

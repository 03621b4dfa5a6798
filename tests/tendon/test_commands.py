import json

import numpy as np
import pytest

from trocar.formats.tables import read_table, write_table
from trocar.robot import LimitGate, load_chain
from trocar.studies.experiments import tendon as study

URDF = """<robot name="hinges">
<joint name="pan" type="continuous"><parent link="base"/><child link="a"/><axis xyz="0 0 1"/></joint>
<joint name="tilt" type="revolute"><parent link="a"/><child link="b"/>
  <limit lower="-1" upper="1"/></joint>
<joint name="end" type="fixed"><parent link="b"/><child link="tip"/>
  <origin xyz="0 0.08 0"/></joint></robot>"""


@pytest.fixture
def files(tmp_path):
    """A two-joint pointer's URDF, and its log as a table that may be written in other ways."""
    rng = np.random.default_rng(0)
    pan, tilt = rng.uniform(-0.9, 0.9, (2, 200))
    tips = 80 * np.array([-np.sin(pan) * np.cos(tilt), np.cos(pan) * np.cos(tilt), np.sin(tilt)])
    tips += rng.normal(0, 0.05, tips.shape)
    columns = {
        "cmd_pan_rad": pan,
        "cmd_tilt_rad": tilt,
        **{f"tip_{a}_mm": v for a, v in zip("xyz", tips, strict=True)},
    }
    write_table(tmp_path / "log.csv", columns)
    (tmp_path / "tool.urdf").write_text(URDF)
    return tmp_path, columns


def test_fit_and_predict_take_columns_in_any_order_case_and_unit(trocar, files):
    folder, columns = files
    pan, tilt, x, y, z = columns.values()
    other = {
        "Tip Z (m)": z / 1e3,
        "Cmd Tilt (deg)": np.degrees(tilt),
        "Tip X (m)": x / 1e3,
        "Tip Y (m)": y / 1e3,
    }
    write_table(folder / "other.csv", other | {"Cmd Pan (deg)": np.degrees(pan)})
    write_table(folder / "commands.csv", {"cmd_tilt_rad": tilt, "cmd_pan_rad": pan})
    arguments = [
        "--commands",
        "cmd*",
        "--tip",
        "tip*",
        "--tool",
        folder / "tool.urdf",
        "--report",
        folder / "r.html",
    ]
    fitted = trocar("tendon", "fit", folder / "other.csv", *arguments, "-o", folder / "cal.json", "--json")
    assert json.loads(fitted.out)["held_out_mean_mm"] < 0.12
    assert "data:image/png" in (folder / "r.html").read_text()
    for name, options in (("log.csv", ["--adapt"]), ("commands.csv", []), ("commands.csv", ["--adapt"])):
        assert not trocar(
            "tendon", "predict", folder / "cal.json", folder / name, *options, "-o", folder / "o.csv"
        ).code
        table = read_table(folder / "o.csv")
        np.testing.assert_allclose(table.numbers(table.names[:3]), np.column_stack([x, y, z]), atol=0.4)
        assert table.names[3] == "radius95_mm"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"cmd_tilt_rad": 57.3}, ["--tool", "URDF"], "tilt_deg"),
        ({"tip_x_mm": 1e-3, "tip_y_mm": 1e-3, "tip_z_mm": 1e-3}, ["--tool", "URDF"], "units"),
        ({"tip_x_mm": np.nan}, [], "only 0 rows"),
        ({"cmd_pan_rad": 0, "cmd_tilt_rad": 0}, [], "stand still"),
        ({}, ["--tool", "dvrk-psm"], "has 6 drives"),
        ({}, ["--tool", "dvrk"], "constant-curvature"),
        ({}, ["--tool", "constant-curvature:60,x"], "lengths"),
        ({}, ["--tip", "tip_x,tip_y"], "names 2 columns"),
        ({}, ["--commands", "*"], "both a command and a tip"),
    ],
)
def test_hazard_15_wrong_units_and_other_bad_input_exit_2_and_write_nothing(
    trocar, files, change, options, message
):
    folder, columns = files
    write_table(folder / "log.csv", {name: values * change.get(name, 1) for name, values in columns.items()})
    options = [folder / "tool.urdf" if option == "URDF" else option for option in options]
    result = trocar("tendon", "fit", folder / "log.csv", *options, "-o", folder / "cal.json")
    assert (result.code, message in result.err, (folder / "cal.json").exists()) == (2, True, False), (
        result.err
    )


def test_an_insertion_in_metres_with_no_unit_is_refused(trocar, data, tmp_path):
    text = (data / "tendon/dvrk-hwang2020/verify_uncompensated.csv").read_text()
    (tmp_path / "log.csv").write_text(text.replace("cmd_insertion_m", "cmd_insertion"))
    result = trocar("tendon", "fit", tmp_path / "log.csv", "--tool", "dvrk-psm", "-o", tmp_path / "cal.json")
    assert (result.code, "insertion_m" in result.err) == (2, True)


def test_an_excitation_keeps_to_its_ranges_and_passes_the_gate_unchanged(trocar, tmp_path):
    options = ["--tool", "dvrk-psm", "--range", "insertion=140:200", "--seconds", 40]
    assert not trocar("tendon", "excite", *options, "-o", tmp_path / "plan.csv").code
    table, tool = read_table(tmp_path / "plan.csv"), load_chain("dvrk-psm")
    motors, high = table.numbers(table.select("cmd_*")), np.where(tool.slides, 200, tool.upper / 2)
    low = np.where(tool.slides, 140, -high)
    np.testing.assert_allclose(motors[[0, -1]], [(low + high) / 2] * 2, atol=1e-9)
    assert np.all(np.ptp(motors, axis=0) > 0.6 * (high - low))
    gate = LimitGate(low, high, 0.501 * tool.max_speed, 5 * tool.max_speed, 0.01)
    gate.start(motors[0])
    np.testing.assert_allclose([gate.command(row) for row in motors], motors, atol=1e-9)


@pytest.mark.parametrize(
    "options", [[], ["--range", "a=1"], ["--range", "a=2:1"], ["--tool", "dvrk-psm", "--range", "yaw=-9:9"]]
)
def test_an_excitation_needs_sound_ranges(trocar, tmp_path, options):
    assert trocar("tendon", "excite", *options, "-o", tmp_path / "plan.csv").code == 2


def test_the_study_ranks_the_methods_as_the_paper_does(monkeypatch, tmp_path):
    monkeypatch.setattr(study, "run_trials", lambda trial, conditions, seed: [trial(conditions[0], seed)])
    monkeypatch.setattr(study, "_tuned_gain", lambda seed: 0.75)
    monkeypatch.setattr("trocar.studies.tendon.trials.NETWORK_CALIBRATION_S", 240.0)
    report = study.run(3, tools=1)
    fixed, feedback, paper, default = (report.figures[f"locked_circle_{m}_rmse_mm"] for m in study.METHODS)
    assert default < paper < feedback
    assert default < 0.25 < 2 < fixed
    report.save_html(tmp_path / "study.html")
    assert len(report.tables["conditions"]) == 16

import csv
import json

import pytest

HEADER = "exposure_s,power_w,mode,pulse_s,tissue,depth_mm"
ROWS = [
    f"{time_s},{power_w},{mode},{pulse},{tissue},{rate * power_w * time_s * (0.5 if pulse else 1):.3f}"
    for time_s in (1, 2, 4)
    for power_w in (2, 4)
    for mode, pulse in (("CW", ""), ("RP", 0.1))
    for tissue, rate in (("muscle", 0.1), ("fat", 0.15))
]


@pytest.fixture
def fit(trocar, tmp_path):
    def run(lines, *options):
        (tmp_path / "cuts.csv").write_text("\n".join(lines) + "\n")
        return trocar("laser", "fit", tmp_path / "cuts.csv", "-o", tmp_path / "model.json", *options)

    return run


@pytest.fixture
def predict(trocar, tmp_path):
    def run(*lines, model=tmp_path / "model.json"):
        (tmp_path / "asked.csv").write_text("\n".join(lines) + "\n")
        result = trocar("laser", "predict", model, tmp_path / "asked.csv", "-o", tmp_path / "found.csv")
        assert result.code == 0, result.err
        return list(csv.DictReader((tmp_path / "found.csv").read_text().splitlines()))

    return run


@pytest.mark.parametrize("model", ["monotone", "linear", "gmr"])
def test_fit_then_predict_between_the_calibrated_settings(fit, predict, tmp_path, model):
    result = fit([HEADER, *ROWS], "--model", model, "--json", "--report", tmp_path / "fit.html")
    assert json.loads(result.out)["held_out_rmse_mm"] < (0.02 if model == "monotone" else 0.3)
    assert "data:image/png" in (tmp_path / "fit.html").read_text()
    (row,) = predict("Exposure (ms),Power (W),Mode,Tissue,depth_mm", "3000,3,cw,Muscle,0.91")
    assert float(row["depth_mm"]) == pytest.approx(0.9, abs=0.02 if model == "monotone" else 0.2)
    assert float(row["low95_mm"]) < 0.9 < float(row["high95_mm"])
    assert (row["Exposure (ms)"], row["given_depth_mm"], row["reason"]) == ("3000", "0.91", "")


def test_rows_outside_the_calibration_get_a_reason_and_no_number(fit, predict):
    fit([HEADER, *ROWS])
    asked = {
        "4.1,3,CW,,fat": "exposure_s 4.1",
        "-1,3,CW,,fat": "exposure_s -1",
        ",3,CW,,fat": "exposure_s is missing",
        "2,4.2,CW,,fat": "power_w 4.2",
        "2,1.9,CW,,fat": "power_w 1.9",
        "2,,CW,,fat": "power_w is missing",
        "2,3,RP,0.5,fat": "pulse_s 0.5",
        "2,3,CW,,bone": "tissue 'bone'",
    }
    *refused, zero, pulsed = predict(HEADER.removesuffix(",depth_mm"), *asked, "0,3,CW,0,fat", "4,3,RP,,fat")
    for row, reason in zip(refused, asked.values(), strict=True):
        assert reason in row["reason"]
        assert row["depth_mm"] == row["low95_mm"] == row["high95_mm"] == ""
    assert float(zero["depth_mm"]) == float(zero["high95_mm"]) == 0
    assert float(pulsed["depth_mm"]) == pytest.approx(0.9, abs=0.02)
    assert "tissue is not stated" in predict("exposure_s,power_w,mode", "2,3,CW")[0]["reason"]
    assert (
        "not record length_mm"
        in predict("exposure_s,power_w,mode,tissue,length_mm", "2,3,CW,fat,5")[0]["reason"]
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,2,CW,,fat,-0.4", "negative"),
        ("2,2,superpulse,,fat,0.4", "unknown mode 'superpulse'"),
        ("2,2,CW,,fat,400", "mixed units"),
        ("2000,2,CW,,fat,0.4", "mixed units"),
        ("300,2,CW,,fat,0.06", "mixed units"),
        ("inf,2,CW,,fat,0.4", "infinite"),
        ("2,2000,CW,,fat,0.4", "mixed units"),
        ("2,2,CW,,fat,400 um", "400 um"),
        (",2,CW,,fat,0.4", "exposure is missing"),
        ("2,2,CW,,,0.4", "tissue is missing"),
        ("2,2,RP,,fat,0.4", "no pulse length"),
    ],
)
def test_a_bad_row_is_named(fit, tmp_path, row, message):
    result = fit([HEADER, *ROWS[:5], row, *ROWS[5:]])
    assert result.code == 2
    assert "cuts.csv, line 7" in result.err
    assert message in result.err
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, *ROWS[:3]], "line 4: too few cuts"),
        (["exposure_s,depth", "1,", "2,"], "too few cuts"),
        (["exposure_s,width_mm", "1,2"], "no column 'depth_mm'"),
        (["exposure_s,depth,unit", "1,0.3,mm", "2,0.06,cm"], "line 3: mixed units"),
        (["exposure_s,mean_depth_mm,sd_mm,n", "1,0.3,0.1,5", "2,0.6,,5"], "line 3: this mean has no SD"),
        (
            ["exposure_s,scan_time_ms,length_mm,depth_mm", "1,50,4,0.3", "2,50,,0.6"],
            "line 3: length_mm is missing",
        ),
        (["energy_J,depth_mm", "1,0.3"], "--set power_w"),
    ],
)
def test_a_table_that_cannot_be_fitted_says_why(fit, lines, message):
    result = fit(lines)
    assert result.code == 2
    assert message in result.err


def test_units_spellings_and_unmeasured_rows_change_nothing(fit, predict):
    fit(["exposure_s,depth_mm", "1,0.31", "2,0.58", "3,0.93", "4,1.2"])
    clean = predict("exposure_s", "2.5")
    result = fit(
        [
            "N;Exposure Time (ms);Depth (µm);depth_mm",
            "1;1000;310;",
            "2;2000;;0,58",
            "3;2500;;",
            "4;3000;930;",
            "5;4000;1200;",
        ]
    )
    assert "no depth or no exposure: 1" in result.out
    assert predict("exposure_s", "2.5") == clean


def test_update_learns_one_cut_once(fit, predict, trocar, tmp_path):
    fit([HEADER, *ROWS])
    (tmp_path / "new.csv").write_text(f"{HEADER}\n2,3,CW,,liver,0.4\n")
    command = (
        "laser",
        "update",
        tmp_path / "model.json",
        tmp_path / "new.csv",
        "-o",
        tmp_path / "model.json",
    )
    assert trocar(*command).code == 0
    assert float(predict("exposure_s,power_w,mode,tissue", "3,3,CW,liver")[0]["depth_mm"]) == pytest.approx(
        0.6, abs=0.05
    )
    assert "nothing new" in trocar(*command).err


def test_pulses_are_never_read_as_a_calibrations_continuous_wave(fit, predict, trocar, tmp_path):
    fit(["exposure_s,mode,depth_mm", "1,CW,0.31", "2,CW,0.58", "3,CW,0.93", "4,CW,1.2"])
    continuous, pulsed = predict("exposure_s,pulse_s", "2,0", "2,0.1")
    assert continuous["depth_mm"]
    assert "mode 'rp'" in pulsed["reason"]
    (tmp_path / "new.csv").write_text("exposure_s,pulse_s,depth_mm\n4,0.1,0.5\n")
    model = tmp_path / "model.json"
    assert trocar("laser", "update", model, tmp_path / "new.csv", "-o", model).code == 0
    assert float(predict("exposure_s,pulse_s", "2,0.1")[0]["depth_mm"]) == pytest.approx(0.25, abs=0.04)


def test_the_built_in_chicken_is_the_papers_rate_for_its_laser_only(trocar, predict, tmp_path):
    plan = json.loads(trocar("laser", "plan", "fichera-chicken", "--depth", 0.85, "--json").out)
    assert plan["exposure_s"] == pytest.approx(0.85 / 0.28)
    assert "valid only for the laser: zeiss" in plan["notes"][0]
    assert trocar("laser", "builtin", "fichera-chicken", "-o", tmp_path / "model.json").code == 0
    own, other = predict("exposure_s,laser", "5,Zeiss Opmilas CO2 25", "5,Lumenis")
    assert float(own["depth_mm"]) == pytest.approx(1.4)
    assert "laser 'lumenis'" in other["reason"]


def test_an_edited_calibration_and_an_overwritten_input_are_refused(fit, trocar, tmp_path):
    fit([HEADER, *ROWS])
    cuts, model = tmp_path / "cuts.csv", tmp_path / "model.json"
    assert "overwrite" in trocar("laser", "fit", cuts, "-o", cuts).err
    assert "overwrite" in trocar("laser", "predict", model, cuts, "-o", cuts).err
    content = json.loads(model.read_text())
    content["valid_range"]["labels"]["tissue"].append("bone")
    model.write_text(json.dumps(content))
    assert "do not match" in trocar("laser", "predict", model, cuts, "-o", tmp_path / "out.csv").err


def test_a_setting_under_another_name_is_never_replaced_by_the_calibrations_own(
    fit, predict, trocar, tmp_path
):
    result = fit(["scan,exposure_s,laser_W,depth_mm", "1,1,3,0.31", "2,2,3,0.58", "3,3,3,0.93", "4,4,3,1.2"])
    assert "no part in the depth: scan." in result.out
    same, stronger = predict("exposure_s,P (mW)", "2,3000", "2,9000")
    assert same["depth_mm"] == predict("exposure_s", "2")[0]["depth_mm"] != ""
    assert "power_w 9 is outside" in stronger["reason"]

    command = ("laser", "predict", tmp_path / "model.json", tmp_path / "asked.csv", "-o", tmp_path / "o.csv")
    assert "as in every calibration cut: power_w=3" in trocar(*command).out
    (tmp_path / "asked.csv").write_text("exposure_s,powr\n2,9\n")
    assert "column 'powr': this looks like a misspelling of power_w" in trocar(*command).err


@pytest.mark.parametrize(
    ("rows", "opening", "remedy"),
    [
        (ROWS, "GOOD ENOUGH", ""),
        ([row.replace("fat", "muscle") for row in ROWS[::3]], "NOT GOOD ENOUGH", "Give a column"),
    ],
)
def test_fit_gives_its_verdict_first(fit, rows, opening, remedy):
    first, *rest = fit([HEADER, *rows]).out.splitlines()
    assert first.startswith(opening)
    assert remedy in first
    assert any("cuts.csv" in line for line in rest)

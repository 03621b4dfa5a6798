"""`fit`, `load`, `predict` and `plot`, on a pointer whose tip has a closed form."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from trocar.core.errors import InputError
from trocar.formats.tables import write_table
from trocar.procedures import tendon

MOTORS = np.random.default_rng(0).uniform(-0.9, 0.9, (200, 2))
PAN, TILT = MOTORS.T
TRUE_MM = 80 * np.column_stack([-np.sin(PAN) * np.cos(TILT), np.cos(PAN) * np.cos(TILT), np.sin(TILT)])
TIPS_MM = TRUE_MM + np.random.default_rng(1).normal(0, 0.05, TRUE_MM.shape)
COLUMNS = {
    "pan_rad": PAN,
    "tilt_rad": TILT,
    "x_mm": TIPS_MM[:, 0],
    "y_mm": TIPS_MM[:, 1],
    "z_mm": TIPS_MM[:, 2],
}


@pytest.fixture(scope="module")
def fitted():
    return tendon.fit(pd.DataFrame(COLUMNS), commands=["pan_rad", "tilt_rad"])


@pytest.mark.parametrize("data", [COLUMNS, pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), MOTORS])
def test_any_kind_of_data_gives_the_true_tips(fitted, data):
    np.testing.assert_allclose(fitted.predict(data)[:, :3], TRUE_MM, atol=0.3)


def test_arrays_give_the_same_model_as_a_frame(fitted):
    np.testing.assert_allclose(tendon.fit(MOTORS, tip=TIPS_MM).model.weights, fitted.model.weights, atol=1e-6)


def test_a_loaded_calibration_predicts_as_the_command_does_and_plots(fitted, trocar, tmp_path):
    cal, log, out = (tmp_path / name for name in ("cal.json", "log.csv", "out.csv"))
    fitted.save(cal)
    write_table(log, COLUMNS)
    assert trocar("tendon", "predict", cal, log, "--adapt", "-o", out).code == 0
    ours, written = tendon.load(cal).predict(log, adapt=True), pl.read_csv(out)
    assert ours.columns == written.columns == ["x_mm", "y_mm", "z_mm", "radius95_mm", "reason", "status"]
    np.testing.assert_allclose(ours[:, :4], written[:, :4])
    assert (len(fitted.plot().axes), len(tendon.load(cal).plot().axes)) == (5, 1)


def test_the_verdict_holds_the_held_out_errors_against_the_tolerance(fitted):
    """Noise of 0.05 mm along each axis puts 95% of the tips within 0.14 mm."""
    loose, tight = fitted.report(0.25).verdict, fitted.report(0.1).verdict
    assert (loose.good, tight.good) == (True, False)
    assert "another run" in loose.finding and "--tolerance" in str(tight) and "0.1 mm" in tight.tolerance


def test_the_plot_shows_the_backlash_of_a_known_hinge(request):
    """A 100 mm link with 0.1 rad of backlash to either side."""
    (line,) = tendon.load(request.path.with_name("calibration_v1.json")).plot().axes[0].lines
    assert line.get_ydata()[50] == pytest.approx(200 * np.sin(0.1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fitted: tendon.fit(MOTORS, TIPS_MM), "tip=tips_mm"),
        (lambda fitted: tendon.fit(MOTORS), "only 0 rows"),
        (lambda fitted: tendon.fit(MOTORS, tip=TIPS_MM[1:]), "shape"),
        (lambda fitted: tendon.fit(COLUMNS), "command columns"),
        (lambda fitted: tendon.fit(COLUMNS, tip=TIPS_MM), "by name"),
        (lambda fitted: tendon.fit(MOTORS, tip=TIPS_MM, model="papr"), "paper"),
        (lambda fitted: tendon.fit(None), "no named columns"),
        (lambda fitted: fitted.predict(TIPS_MM), "2 motors"),
        (lambda fitted: fitted.predict(COLUMNS, adapt=True, method="kalman"), "recursive"),
    ],
)
def test_wrong_input_is_named(fitted, call, message):
    with pytest.raises(InputError, match=message):
        call(fitted)

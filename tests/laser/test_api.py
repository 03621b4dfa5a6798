"""`fit` and `load`, as a notebook uses them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from trocar.core.errors import InputError
from trocar.procedures import laser

CUTS = {"Exposure (ms)": [1000, 2000, 3000, 4000], "depth_um": [310, 580, 930, 1200]}


@pytest.fixture(scope="module")
def model():
    return laser.fit(laser.Cuts.of([0.31, 0.58, 0.93, 1.2], [1, 2, 3, 4], power_w=3))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_a_frame_fits_as_its_arrays_do(model, kind):
    assert laser.fit(kind(CUTS), power_w=3).estimate(2.5)[:3] == pytest.approx(model.estimate(2.5)[:3])


@pytest.mark.parametrize(
    "exposures_s", [[2.5, 9], np.array([2.5, 9]), pd.Series([2.5, 9]), pl.Series([2.5, 9.0])]
)
def test_plain_numbers_are_exposures(model, exposures_s):
    inside, outside = model.predict(exposures_s).rows()
    assert inside[1:] == pytest.approx((*model.estimate(2.5)[:3], ""), abs=1e-6)
    assert outside[:4] == (9, None, None, None)
    assert "power_w 5 is outside" in model.predict(2.5, power_w=5)["reason"].item()


def test_a_saved_model_predicts_what_the_command_writes(model, trocar, tmp_path):
    saved, asked, found = (tmp_path / name for name in ("model.json", "asked.csv", "found.csv"))
    model.save(saved)
    asked.write_text("cut,exposure_s,depth_mm\na,2.5,0.7\nb,9.0,\n")
    assert trocar("laser", "predict", saved, asked, "-o", found).code == 0
    for data in (asked, pd.read_csv(asked)):
        assert laser.load(saved).predict(data).equals(pl.read_csv(found).fill_null(""))


def test_the_same_frame_is_learned_only_once(model):
    new = pd.DataFrame({"exposure_s": [6.0], "depth_mm": [1.5]})
    updated = laser.update(model, new)
    assert updated.estimate(6.0).value == pytest.approx(1.5, abs=0.12)
    with pytest.raises(InputError, match="nothing new"):
        laser.update(updated, new)


def test_a_built_in_line_is_plotted_at_the_papers_rate():
    line = laser.load("fichera-chicken").plot().axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(0.28 * line.get_xdata())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: laser.fit(np.ones((5, 2))), "no named columns"),
        (lambda model: laser.fit([1, 2, 3, 4], np.ones(4)), "no named columns"),
        (lambda model: laser.fit({"exposure_s": [1, 2]}), "no column 'depth_mm'"),
        (lambda model: laser.fit(CUTS, model="cubic"), "no model 'cubic'"),
        (lambda model: laser.fit(CUTS, power=3), "Did you mean 'power_w'"),
        (lambda model: model.predict({"exposure_s": 1, "power_w": 3}, power_w=3), "Keep one"),
        (lambda model: model.predict([[1, 2], [3]]), "no named columns"),
        (lambda model: laser.load("fichera-liver"), "cannot read"),
    ],
)
def test_wrong_input_says_what_is_wrong(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)

"""`trocar resection fit`, on the files of the phantom's parts."""

import json
from pathlib import Path

import numpy as np
import pytest

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.phantoms.resection.rehearsal import patient
from trocar.procedures import build_guide, checked_settings
from trocar.runtime import Rig
from trocar.runtime.wiring import wire

NAMES = ("scan", "breathing", "tendon", "laser")


@pytest.fixture(scope="module")
def rehearsal():
    return patient(0)


@pytest.fixture
def fit(rehearsal, trocar, tmp_path):
    parameters = rehearsal.calibration.parameters
    for name in NAMES:
        Calibration(**parameters[name]).save(tmp_path / f"{name}.json")

    def run(*more, error_mm=0.4, shift_mm=0.0):
        matrix = np.array(parameters["base_to_tracker"])
        matrix[0, 3] += shift_mm
        stored = {"held_out": {"held_out_mm": error_mm}, "parameters": {"matrix": matrix.tolist()}}
        base = Calibration(procedure="calibrate", model="landmarks", valid_range={}, fitted_from=[], **stored)
        base.save(tmp_path / "base.json")
        parts = [word for name in NAMES for word in (f"--{name}", tmp_path / f"{name}.json")]
        beam = ("--beam-radius", 0.75, "--beam-focus", 9, "--base-to-tracker", tmp_path / "base.json")
        return trocar("resection", "fit", *parts, *beam, "-o", tmp_path / "rig.json", *more)

    return run


def test_the_parts_make_a_calibration_that_runs(fit, rehearsal, tmp_path):
    figures = json.loads(fit("--json").out)
    assert figures["verdict"]["good"] and figures["tip_over_site_mm"] == pytest.approx(7, abs=1.5)
    calibration = Calibration.load(tmp_path / "rig.json", "resection")
    assert "oct" in [
        port.name for port in build_guide(calibration, rehearsal.settings | {"measure": "oct"}).inputs
    ]
    with pytest.raises(InputError, match="no camera"):
        build_guide(calibration, rehearsal.settings)


def test_the_example_rig_wires_every_port(rehearsal):
    rig = Rig.load(Path(__file__).parents[2] / "examples" / "resection.toml")
    assert set(wire(rig, build_guide(rehearsal.calibration, rig.settings))) == {"arm", "plus", "bench"}


def test_a_poor_registration_or_a_misplaced_tool_is_not_good_enough(fit):
    assert fit(error_mm=0.9).out.startswith("NOT GOOD ENOUGH")
    assert "holder" in fit(shift_mm=15).out.splitlines()[0]


def test_a_calibration_of_the_wrong_procedure_is_refused(fit, tmp_path):
    result = fit("--laser", tmp_path / "tendon.json")
    assert result.code == 2 and "tendon.json" in result.err


def test_an_uncalibrated_power_or_a_scan_with_no_volume_is_refused(rehearsal):
    with pytest.raises(InputError, match="power"):
        build_guide(rehearsal.calibration, rehearsal.settings | {"powers_w": [80]})
    with pytest.raises(InputError, match="image_to_probe"):
        checked_settings("resection", rehearsal.settings | {"scan": {"output": "servo"}})

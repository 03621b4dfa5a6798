"""Calibrations that released versions wrote, from the phantoms with seed 0. Never regenerate these files.

Each is PROCEDURE.json.xz for the default model, or PROCEDURE.MODEL.json.xz.
"""

import lzma
from pathlib import Path

import pytest

from trocar.core.calibration import Calibration
from trocar.core.states import State
from trocar.formats.tool_calibration import read_transform
from trocar.phantoms import rehearse
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide, live_procedures
from trocar.runtime.loop import simulate

STORED = sorted(Path(__file__).parent.glob("version*/*.json.xz"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_calibration_opens_and_guides_its_phantom(stored, tmp_path):
    procedure, path = stored.name.partition(".")[0], tmp_path / "calibration.json"
    path.write_bytes(lzma.decompress(stored.read_bytes()))
    phantom, _, settings, script = rehearse(procedure, robot="trocar-7" if procedure == "scan" else None)
    if procedure == "vein":  # The scanner and cameras that it was made for.
        phantom = set_up(Setup(MODELS[6], artery=True, quality="good"), 0).phantom
    *_, last = simulate(build_guide(Calibration.load(path, procedure), settings), phantom, 2.0, script)
    assert (last.outcome.state, list(last.outcome.alarms)) == (State.ENABLED, [])


def test_every_procedure_has_a_stored_calibration():
    assert {path.name.partition(".")[0] for path in STORED} == set(live_procedures())


def test_a_stored_tool_calibration_gives_its_tip():
    tip_to_stylus = read_transform(Path(__file__).parent / "version1" / "pivot.json")
    assert tip_to_stylus[:3, 3] == pytest.approx([0, 0, 150], abs=1e-6)

"""Calibrations that released versions wrote, from the phantoms with seed 0. Never regenerate these files."""

import lzma
from pathlib import Path

import pytest

from trocar.core.calibration import Calibration
from trocar.core.states import State
from trocar.phantoms import rehearse
from trocar.procedures import build_guide
from trocar.runtime.loop import simulate

STORED = sorted(Path(__file__).parent.glob("version*/*.json.xz"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_calibration_opens_and_guides_its_phantom(stored, tmp_path):
    procedure, path = stored.name.partition(".")[0], tmp_path / "calibration.json"
    path.write_bytes(lzma.decompress(stored.read_bytes()))
    phantom, _, settings, script = rehearse(procedure)
    *_, last = simulate(build_guide(Calibration.load(path, procedure), settings), phantom, 2.0, script)
    assert (last.outcome.state, list(last.outcome.alarms)) == (State.ENABLED, [])

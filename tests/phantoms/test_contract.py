"""What every phantom must do alike."""

import numpy as np
import pytest

from trocar.core import Estimate, Form, InputError
from trocar.core.frames import PLACED_KINDS
from trocar.core.plugins import PROCEDURES, load
from trocar.phantoms import rehearse
from trocar.procedures import build_guide, live_procedures
from trocar.runtime import simulate


@pytest.mark.parametrize("procedure", live_procedures())
def test_a_mistyped_fault_or_control_is_refused_so_that_no_trial_passes_without_it(procedure):
    phantom = rehearse(procedure).phantom
    with pytest.raises(InputError, match="no fault"):
        phantom.inject(0.0, "mistyped")
    with pytest.raises(InputError, match="no control"):
        phantom.operate(0.0, "mistyped", True)


FORMS = {
    Form.ESTIMATE: Estimate,
    Form.NUMBER: int | float | np.number,
    Form.FLAG: bool | np.bool_,
    Form.TEXT: str,
    Form.ARRAY: np.ndarray,
}


@pytest.mark.parametrize("procedure", live_procedures())
def test_a_guide_declares_every_reading_action_and_frame(procedure):
    phantom, calibration, settings, script = rehearse(procedure)
    guide = build_guide(calibration, settings)
    assert guide.interface is load(PROCEDURES[procedure].interface)
    assert all(port.frame for port in (*guide.inputs, *guide.outputs) if port.kind in PLACED_KINDS)
    for tick in simulate(guide, phantom, 4.0, script):
        assert "action" not in [alarm.code for alarm in tick.outcome.alarms]
        for name, reading in tick.outcome.readings.items():
            assert isinstance(reading, FORMS[guide.interface.readings[name].form] | None), name

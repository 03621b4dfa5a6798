"""Whether a calibration is good enough to gate a needle."""

from dataclasses import replace

import numpy as np

from trocar.core.calibration import Calibration
from trocar.estimation.signals import Signal
from trocar.formats.report import Verdict, source_of
from trocar.models.respiration.fitting import track_through
from trocar.models.respiration.parameters import DEFAULT_MODEL
from trocar.models.respiration.recording import Recording

TOLERANCE_MM = 5.0
_FIX_INTERVAL_S = 10.0
_UNEXPLAINED_SHARE = 0.7  # Of the target's spread: half its variance.


def verdict(recording: Recording, calibration: Calibration, tolerance_mm: float) -> Verdict:
    held_out, radius_mm = calibration.held_out, _radius_in_use_mm(recording, calibration)
    finding = (
        f"On breaths left out of the fit, the 95% error is {held_out['error95_mm']:.1f} mm. "
        f"With a fix every {_FIX_INTERVAL_S:g} s, the usual 95% radius is {radius_mm:.1f} mm"
    )
    other_model = "" if calibration.model == DEFAULT_MODEL else f"Try the {DEFAULT_MODEL} model. "
    if held_out["rmse_mm"] > _UNEXPLAINED_SHARE * held_out["target_spread_mm"]:
        finding += ". The surrogate explains little of the target's motion"
        remedy = "Check the columns and the clocks, and that neither the sensor nor the patient shifted"
    elif held_out["error95_mm"] >= tolerance_mm:
        remedy = (
            f"{other_model}Seat the sensor firmly where it moves most, and record a minute of calm breathing"
        )
    elif radius_mm >= tolerance_mm:
        finding += ", so the gate would seldom open"
        remedy = f"{other_model}Take fixes more often, or record a minute of calmer, shallower breathing"
    else:
        remedy = ""
    tolerance = f"{tolerance_mm:g} mm, within which the gate needs the whole 95% sphere"
    source = ", ".join(each.name for each in recording.sources) or source_of()
    return Verdict(not remedy, finding, remedy, tolerance, source)


def _radius_in_use_mm(recording: Recording, calibration: Calibration) -> float:
    """The median, over the calibration's own breaths."""
    assert recording.target_mm is not None
    truth = recording.target_mm.without_missing()
    fixes = truth.rows(np.unique((truth.time_s - truth.time_s[0]) // _FIX_INTERVAL_S, return_index=True)[1])
    radius_mm = track_through(replace(recording, target_mm=fixes), calibration).radius95_mm
    radii = Signal(recording.surrogate.time_s, radius_mm[:, None]).through(truth.time_s[-1])
    return float(np.nanmedian(radii.values[radii.time_s >= truth.time_s[0]]))

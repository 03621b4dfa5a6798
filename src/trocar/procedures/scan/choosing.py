"""Which of the two scan guides a calibration is for."""

from trocar.core.calibration import Calibration
from trocar.core.guide import Guide
from trocar.procedures.scan import camera_guide, camera_site, guide
from trocar.procedures.scan.settings import Settings


def build(calibration: Calibration, settings: Settings) -> Guide:
    if calibration.model == camera_site.MODEL:
        return camera_guide.build(calibration, settings)
    return guide.build(calibration, settings)

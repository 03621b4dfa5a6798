"""The needle's bore, the pump and the tube between them: flashback, drawing and infusion."""

import math

from trocar.phantoms.vein.flesh import SoftTissue
from trocar.vision.vessels.labels import Label

_LENGTH_MM, _BORE_SHARE = 19.0, 0.6
_BLOOD_KPA_S, _SALINE_KPA_S = 3.5e-6, 1e-6
_VACUUM_KPA, _ARTERY_KPA = 70.0, 12.0
_FLASH_UL = 1.2
"""The blood that must come through before the sensor in the hub sees it."""
_RESERVE = 4.0
"""How many times its own flow a vein yields before suction closes it."""
_TISSUE_KPA_S_UL = 0.3


class Line:
    def __init__(self, needle_mm: float) -> None:
        # Poiseuille's law, in kPa s per microlitre for a viscosity of 1 kPa s.
        self._resistance = 128 * _LENGTH_MM / (math.pi * (_BORE_SHARE * needle_mm) ** 4)
        self.flow_ul_s = self.pressure_kpa = self.drawn_ul = self.infused_ul = self.leaked_ul = 0.0
        self.blocked = False
        self._seeped_ul = 0.0

    @property
    def flashback(self) -> bool:
        return self._seeped_ul >= _FLASH_UL

    def step(self, flesh: SoftTissue, pump_ul_s: float, step_s: float) -> None:
        """The pump infuses where positive, and draws where negative."""
        opening, vessel = flesh.opening * (not self.blocked), flesh.anatomy.vessels[flesh.entered]
        is_vein = vessel.kind == Label.VEIN
        blood_kpa = (0.5 * vessel.closing_kpa if is_vein else _ARTERY_KPA) * (opening > 0)
        blood_kpa_s_ul = _BLOOD_KPA_S * self._resistance
        if pump_ul_s > 0:
            leaking = opening < 0.5 and flesh.in_skin
            self.flow_ul_s = pump_ul_s
            drop_kpa = pump_ul_s * (_SALINE_KPA_S * self._resistance + _TISSUE_KPA_S_UL * leaking)
            self.pressure_kpa = blood_kpa + drop_kpa
            self.infused_ul += pump_ul_s * step_s * (opening >= 0.5 and is_vein)
            self.leaked_ul += pump_ul_s * step_s * leaking
            return
        yield_ul_s = _RESERVE * math.pi / 4 * vessel.diameter_mm**2 * abs(vessel.speed_mm_s)
        drawing_ul_s = min(-pump_ul_s, opening * min(_VACUUM_KPA / blood_kpa_s_ul, yield_ul_s))
        starved = drawing_ul_s < -pump_ul_s
        self.flow_ul_s = -drawing_ul_s
        self.pressure_kpa = -_VACUUM_KPA if starved else blood_kpa - drawing_ul_s * blood_kpa_s_ul
        self.drawn_ul += drawing_ul_s * step_s * is_vein
        self._seeped_ul += (drawing_ul_s + opening * blood_kpa / blood_kpa_s_ul) * step_s

"""What the scans have shown, and the operator's corrections until the volume is accepted."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.core.guide import Reading
from trocar.procedures.resection import alarms
from trocar.procedures.resection.calibration import FIELD
from trocar.procedures.resection.interface import DEEPEST_MM, MOST_KEEP_OUTS
from trocar.procedures.resection.prescription import Prescription
from trocar.procedures.resection.settings import Settings
from trocar.ultrasound.superficial import Findings

_TOP_LAYERS = slice(2, 5)
_WORTH_SAYING = 0.01


def as_shown(map_mm: Floats) -> NDArray[np.float16]:
    return map_mm.astype(np.float16)


class Review:
    def __init__(self, settings: Settings, beam_radius_mm: float) -> None:
        nothing_mm, keep_outs_mm = np.zeros(FIELD.height_mm.shape), tuple(settings.keep_outs_mm)
        self.prescription = Prescription(
            nothing_mm, nothing_mm, settings.margin_mm, keep_outs_mm, settings, beam_radius_mm
        )
        self.revision = 0
        self.shown: dict[str, Reading] = {"margin_mm": settings.margin_mm}
        self.warnings: list[Alarm] = []
        self._volume: NDArray[Any] | None = None
        self._row = len(FIELD.y_mm) // 2

    def take_first_scan(self, findings: Findings, volume: NDArray[Any]) -> None:
        self._volume = volume
        if findings.lesion_mm.any():
            self._row = round(np.average(np.arange(len(FIELD.y_mm)), weights=findings.lesion_mm.sum(axis=1)))
        self._revise(lesion_mm=findings.lesion_mm, vessel_mm=findings.fluid_mm)
        self._show_volume()

    def take_last_scan(self, findings: Findings, volume: NDArray[Any]) -> None:
        """Both scans share their errors, so this does not rest on the tool's or the camera's registration."""
        self._volume, lesion_mm = volume, self.prescription.lesion_mm
        self.shown["remaining_mm"] = as_shown(np.maximum(lesion_mm - findings.cavity_mm, 0.0))
        self.shown["remaining"] = self.prescription.left_by(findings.cavity_mm)
        self._show_volume()

    def show_section(self, y_mm: float) -> None:
        self._row = int(np.abs(FIELD.y_mm - y_mm).argmin())
        self._show_volume()

    def edit(self, name: str, value: Any) -> None:
        keep_outs_mm = self.prescription.keep_outs_mm
        if name == "margin":
            self._revise(margin_mm=value)
        elif name == "correct":
            self._revise(lesion_mm=self.prescription.painted(*value))
        elif value is None:
            self._revise(keep_outs_mm=keep_outs_mm[:-1])
        elif len(keep_outs_mm) < MOST_KEEP_OUTS:
            self._revise(keep_outs_mm=(*keep_outs_mm, value))
        else:
            raise ValueError(f"there are {MOST_KEEP_OUTS} keep-outs already")

    def _revise(self, **changes: Any) -> None:
        self.prescription = plan = replace(self.prescription, **changes)
        self.revision += 1
        self.shown |= {
            "revision": float(self.revision),
            "margin_mm": float(plan.margin_mm),
            "lesion_mm": as_shown(plan.lesion_mm),
            "wanted_mm": as_shown(plan.wanted_mm),
            "limit_mm": as_shown(plan.limit_mm),
            "vessel_mm": as_shown(np.where(plan.vessel_mm < DEEPEST_MM, plan.vessel_mm, np.nan)),
            "keep_outs_mm": np.reshape(plan.keep_outs_mm, (-1, 3)).astype(float),
            "planned_mm3": float(plan.wanted_mm.sum()) * FIELD.cell_mm**2,
        }
        spared = plan.left_by(plan.wanted_mm)
        self.warnings = [alarms.spared(spared)] if spared >= _WORTH_SAYING else []
        if not plan.lesion_mm.any():
            self.warnings = [alarms.NO_LESION]

    def _show_volume(self) -> None:
        if self._volume is not None:
            self.shown |= {
                "top_view": self._volume[_TOP_LAYERS, ::-1].mean(axis=0).astype(np.uint8),
                "side_view": self._volume[:, self._row].copy(),
                "section_mm": float(FIELD.y_mm[self._row]),
            }

"""The readings that are pictures. They change slowly, so each is renewed only now and then."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.geometry.surface.coverage import Coverage
from trocar.geometry.surface.planning import Plan, as_uv
from trocar.geometry.surface.surface import Surface, square_of
from trocar.procedures.scan.interface import PREVIEW_DEPTH_MM
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Site
from trocar.robot.contact.arms import PoseArm
from trocar.ultrasound.preview import Preview

_SURFACE_POINTS, _PATH_POINTS = 17, 240
_OFTEN, _SELDOM = 10, 100
"""In ticks. Each job has its own remainder, so that no tick gets them all."""


class Display:
    def __init__(self, site: Site, surface: Surface, plan: Plan, settings: Settings, tick_s: float) -> None:
        self._coverage = Coverage(surface, plan, site.probe.width_mm)
        to_probe, lag_s = settings.image_to_probe, settings.image_lag_s
        self.preview = to_probe and Preview(surface, np.array(to_probe), lag_s, PREVIEW_DEPTH_MM)
        self._base_to_mesh = np.linalg.inv(site.mesh_to_base)
        self._tick_s, self._ticks = tick_s, 0
        self._shown: dict[str, Reading] = {
            "path_uv_mm": as_uv(plan.path_mm[:: math.ceil(len(plan.path_mm) / _PATH_POINTS)]).astype(
                np.float16
            ),
            "map_side_mm": 2 * surface.half_mm,
            "probe_width_mm": site.probe.width_mm,
            "probe_thickness_mm": site.probe.thickness_mm,
            "heading_rad": plan.heading_rad,
            "unplanned": _unplanned(plan),
            "set_force_n": settings.force_n,
            "warning_force_n": settings.force_limits.warning,
            "stop_force_n": settings.stop_n,
        }
        self.show_surface(surface)

    def show_surface(self, surface: Surface) -> None:
        uv_mm = square_of(np.linspace(-surface.half_mm, surface.half_mm, _SURFACE_POINTS))
        self._shown["surface_mm"] = surface.survey(uv_mm).points_mm.astype(np.float32)

    def clear(self) -> None:
        self._coverage.clear()
        if self.preview:
            self.preview.clear()

    def touch(self, time_s: float, uv_mm: Floats, probe_to_base: Floats, shift_mm: Floats) -> None:
        """The probe is in good contact, on tissue that breathing has shifted."""
        if self._ticks % _OFTEN == 7:
            self._coverage.mark(uv_mm)
        if self.preview:
            probe_to_tissue = probe_to_base.copy()
            probe_to_tissue[:3, 3] -= shift_mm
            self.preview.note(time_s, probe_to_tissue)

    def readings(self, arm: PoseArm | None, frame: Sample | None) -> dict[str, Reading]:
        shown, preview, ticks = self._shown, self.preview, self._ticks
        self._ticks += 1
        if arm is None:
            shown.pop("arm_mm", None)
        elif ticks % _OFTEN == 1:
            shown["arm_mm"] = arm.outline_mm().astype(np.float32)
        if ticks % _SELDOM == 2:
            shown |= {"coverage": self._coverage.share, "coverage_map": self._coverage.map}
        if preview and ticks % _SELDOM == 3:
            level, upright = preview.sections()
            shown |= {"level": level, "upright": upright, "section_mm": preview.depth_mm}
        if preview and frame and (placed := preview.add(frame, 4 * self._tick_s)) is not None:
            return shown | {"image_to_mesh": self._base_to_mesh @ placed}
        return shown


def _unplanned(plan: Plan) -> Floats:
    """Why a whole sweep images less than was asked for, as shares of that."""
    missed = plan.wanted & ~plan.imaged
    cells = (
        (missed & ~plan.allowed).sum(),
        (missed & plan.allowed).sum(),
        plan.asked_cells - plan.wanted.sum(),
    )
    return np.asarray(np.divide(cells, plan.asked_cells))

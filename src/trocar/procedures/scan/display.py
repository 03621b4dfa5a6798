"""The readings that are pictures. They change slowly, so each is renewed only now and then."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.procedures.scan.arms import Follower
from trocar.procedures.scan.imaging import Coverage, Preview
from trocar.procedures.scan.planning import Plan, as_uv
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Site
from trocar.procedures.scan.surface import Surface, square_of

_SURFACE_POINTS, _PATH_POINTS = 17, 240
_OFTEN, _SELDOM = 10, 100
"""In ticks. Each job has its own remainder, so that no tick gets them all."""


class Display:
    def __init__(self, site: Site, surface: Surface, plan: Plan, settings: Settings, tick_s: float) -> None:
        self._coverage = Coverage(surface, plan, site.probe.width_mm)
        image_to_probe = settings.image_to_probe
        self._preview = image_to_probe and Preview(surface, np.array(image_to_probe), settings.image_lag_s)
        self._base_to_mesh = np.linalg.inv(site.mesh_to_base)
        self._tick_s, self._ticks = tick_s, 0
        self._shown: dict[str, Reading] = {
            "path_uv_mm": as_uv(plan.path_mm[:: math.ceil(len(plan.path_mm) / _PATH_POINTS)]).astype(
                np.float16
            ),
            # The side of the maps' square, then the probe, then the set, warning and stop forces.
            "scales": np.array(
                [
                    *(2 * surface.half_mm, site.probe.width_mm, site.probe.thickness_mm, plan.heading_rad),
                    *(settings.force_n, settings.warning_n, settings.stop_n),
                ]
            ),
        }
        self.show_surface(surface)

    def show_surface(self, surface: Surface) -> None:
        uv_mm = square_of(np.linspace(-surface.half_mm, surface.half_mm, _SURFACE_POINTS))
        self._shown["surface_mm"] = surface.survey(uv_mm).points_mm.astype(np.float32)

    def show_depth(self, depth_mm: float) -> None:
        if self._preview:
            self._preview.depth_mm = float(depth_mm)

    def clear(self) -> None:
        self._coverage.clear()
        if self._preview:
            self._preview.clear()

    def touch(self, time_s: float, uv_mm: Floats, probe_to_base: Floats, shift_mm: Floats) -> None:
        """The probe is in good contact, on tissue that breathing has shifted."""
        if self._ticks % _OFTEN == 7:
            self._coverage.mark(uv_mm)
        if self._preview:
            probe_to_tissue = probe_to_base.copy()
            probe_to_tissue[:3, 3] -= shift_mm
            self._preview.note(time_s, probe_to_tissue)

    def readings(self, arm: Follower | None, frame: Sample | None) -> dict[str, Reading]:
        shown, preview, ticks = self._shown, self._preview, self._ticks
        self._ticks += 1
        if arm is None:
            shown.pop("arm_mm", None)
        elif ticks % _OFTEN == 1:
            shown["arm_mm"] = arm.outline_mm().astype(np.float32)
        if ticks % _SELDOM == 2:
            self._coverage.summarise()
            shown |= {"coverage": self._coverage.share, "coverage_map": self._coverage.map}
        if preview and ticks % _SELDOM == 3:
            preview.summarise()
            shown |= {"level": preview.level, "upright": preview.upright, "section_mm": preview.depth_mm}
        if preview and frame and (placed := preview.add(frame, 4 * self._tick_s)) is not None:
            return shown | {"image_to_mesh": self._base_to_mesh @ placed}
        return shown

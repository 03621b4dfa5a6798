"""The site under the beam, kept as lines on flat and still tissue for as long as that is what it is."""

import math

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.guide import Inputs, Reading
from trocar.models.ablation import (
    Beam,
    BeamTime,
    DepthModel,
    Doubt,
    Footprint,
    Grid,
    Relief,
    Setting,
    Site,
    Specimen,
)
from trocar.models.ablation.area.scanned_site import ScannedSite
from trocar.models.ablation.footprint import footprint_of, straight
from trocar.procedures.laser import alarms
from trocar.procedures.laser.following import Motion, Surface
from trocar.procedures.laser.settings import Settings

_CELLS_PER_RADIUS, _MOST_CELLS_ACROSS = 2, 256
_FOLDED = 2.0
"""A path covers an area if it is this many times as long as the diagonal of its box."""
_AGAIN = "Draw it again"


class Field:
    def __init__(self, model: DepthModel, settings: Settings, setting: Setting) -> None:
        self._model, self._settings = model, settings
        self._grid = Grid.for_beam(settings.field_mm, settings.beam_radius_mm)
        self.height_mm = settings.field_height_mm or settings.field_mm
        self.sites = self.specimens = 1
        self.disagrees = self.follows_motion = False
        self.aimed_s = -np.inf
        """When the beam and the probe have surely reached the present path and site."""
        self._motion, self._surface = Motion(settings.steered), Surface(settings)
        self._unmapped = self._unreadable = ""
        self._most_s, self._dark_s, beam = 0.0, -np.inf, BeamTime(0.0, 0.0, 0.0)
        try:
            path = footprint_of(straight(setting.length_mm or 0.0), self._grid)
        except ValueError as error:
            raise InputError(str(error), "Raise it", place="settings.field_mm") from None
        self.site: Site | ScannedSite = Site(model, self._grid, Specimen(model), path, setting, beam)
        self.site.read(beam)  # Compiles the kernels.

    @property
    def path_mm(self) -> Floats:
        """As the scanner is to run it now."""
        vertices_mm = self.site.path.vertices_mm
        return vertices_mm + self._motion.lead_mm if self._motion.reported else vertices_mm

    def follow(self, now: float, inputs: Inputs, beam: BeamTime) -> bool:
        """Take a tick's video, motion and surface. True if anything that is shown or guarded has changed."""
        new, changed = inputs.new, False
        if beam.most_s != self._most_s:
            self._most_s, self._dark_s = beam.most_s, now
        if "video" in new:
            rows, columns = np.shape(new["video"][-1].value)[:2]
            height_mm = self._settings.field_height_mm or self._settings.field_mm * rows / columns
            changed, self.height_mm = height_mm != self.height_mm, height_mm
        changed |= isinstance(self.site, ScannedSite) and self.site.advance(beam)
        if "tissue" in new or "surface" in new:
            moved = self._motion.take(new["tissue"]) if "tissue" in new else None
            self.follows_motion = self._motion.reported
            self._surface.reported |= "surface" in new
            self._map_if_followed(beam)
            if isinstance(self.site, ScannedSite):
                if moved:
                    self.site.move(*moved)
                self._see(inputs, self.site, beam)
            changed = True
        return changed

    def change(self, setting: Setting, beam: BeamTime, path: Footprint | None = None) -> None:
        if setting != self.site.setting or path:
            self.site.change(path or self.site.path, setting, beam)
            self._map_if_followed(beam)

    def drawn(self, vertices_mm: ArrayLike, beam: BeamTime, *, is_area: bool) -> tuple[Footprint, bool]:
        """A path drawn on the video, and whether it is a calibrated line. A bad one is an InputError."""
        if not self._settings.steered:
            raise InputError("this rig does not steer the beam", "Move the laser or the specimen by hand")
        try:
            path = footprint_of(np.subtract(vertices_mm, self._motion.lead_mm), self._grid)
        except ValueError as error:
            raise InputError(str(error), _AGAIN) from None
        if not self._in_view(np.asarray(vertices_mm)):
            raise InputError(f"the path leaves the field, which is {self.height_mm:.3g} mm high", _AGAIN)
        reason = self._model.coverage.objection_to("length_mm", path.length_mm)
        folded = path.length_mm > _FOLDED * np.hypot(*np.ptp(path.vertices_mm, axis=0))
        if not is_area and not (reason and folded):
            if reason:
                raise InputError(reason, _AGAIN)
            return path, True
        self._map(beam)
        return path, False

    def move_on(self, to_new_specimen: bool, beam: BeamTime) -> None:
        site = self.site
        site.leave_path()
        specimen = Specimen(self._model) if to_new_specimen else site.specimen
        self.site = Site(self._model, self._grid, specimen, site.path, site.setting, beam)
        self.sites, self.specimens = self.sites + 1, self.specimens + to_new_specimen
        self.disagrees = False
        self._motion.restart()
        self._surface.restart()
        self._map_if_followed(beam)

    def blocking(self) -> list[Alarm]:
        site, raised = self.site, []
        if reason := site.objection or self._unmapped:
            raised.append(alarms.uncalibrated(reason))
        if not self._in_view(self.path_mm):
            raised.append(alarms.out_of_view(self._settings.steered))
        if isinstance(site, ScannedSite) and not site.on_map:
            raised.append(alarms.OFF_MAP)
        if self._unreadable:
            raised.append(alarms.unreadable_surface(self._unreadable))
        return raised

    def readings(self) -> dict[str, Reading]:
        site = self.site
        readings: dict[str, Reading] = {
            "site": float(self.sites),
            "specimen": float(self.specimens),
            "measured_cuts": float(site.measured_cuts),
            "measured_mm": site.measured_mm,
            "specimen_rate": site.rate,
            "field_height_mm": self.height_mm,
            "path_mm": self.path_mm,
            "earlier_mm": site.earlier_mm,
            **site.setting.stated(),
            "pulse_s": site.setting.pulses[0],
        }
        if isinstance(site, ScannedSite):
            map_mm, box_mm = site.shown_map()
            readings |= {
                "length_mm": site.path.length_mm,
                "scan_time_ms": site.scan_time_ms,
                "map_mm": map_mm.astype(np.float32),
                "map_box_mm": box_mm + self._motion.shift_mm[:2],
                "uncovered": ", or ".join(site.uncovered),
            }
        return readings

    def _in_view(self, vertices_mm: Floats) -> bool:
        return bool((np.abs(vertices_mm) <= (self._settings.field_mm / 2, self.height_mm / 2)).all())

    def _see(self, inputs: Inputs, site: ScannedSite, beam: BeamTime) -> None:
        for sample in inputs.new.get("surface", ())[-1:]:
            if sample.time_s > max(self.aimed_s, self._dark_s):
                try:
                    credible = self._surface.take(sample, self._motion.at(sample.time_s), site, beam)
                    self.disagrees, self._unreadable = (
                        self.disagrees if credible is None else not credible,
                        "",
                    )
                except InputError as error:
                    self._unreadable = error.cause

    def _map_if_followed(self, beam: BeamTime) -> None:
        site, self._unmapped = self.site, ""
        is_area = not math.isclose(
            site.path.length_mm, site.setting.length_mm or 0.0, rel_tol=1e-5, abs_tol=1e-8
        )
        if is_area or self._motion.reported or self._surface.reported:
            try:
                self._map(beam)
            except InputError as error:
                self._unmapped = error.cause

    def _map(self, beam: BeamTime) -> None:
        site, settings = self.site, self._settings
        if isinstance(site, ScannedSite):
            return
        cell_mm = settings.beam_radius_mm / _CELLS_PER_RADIUS
        field_mm = np.array([settings.field_mm, self.height_mm])
        size_mm = np.minimum(field_mm, _MOST_CELLS_ACROSS * cell_mm)
        x_mm, y_mm = site.path.vertices_mm.mean(axis=0).clip(
            (size_mm - field_mm) / 2, (field_mm - size_mm) / 2
        )
        optics = Beam(settings.beam_radius_mm, 0.0, settings.beam_spread_rad)
        doubt = Doubt(aim_mm=settings.tissue_sd_mm if self._motion.reported else 0.0)
        self.site = ScannedSite(site, beam, optics, Relief.flat(size_mm, cell_mm, (x_mm, y_mm)), doubt)

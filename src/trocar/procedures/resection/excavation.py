"""The crater between layers: measuring it, and planning the next."""

import math

import numpy as np
from scipy import ndimage

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.estimation.scores import rms
from trocar.models.ablation import Beam, Crater, DepthModel, Doubt, Layer, Relief, plan_layer
from trocar.procedures.resection.alignment import slide_onto
from trocar.procedures.resection.calibration import FIELD
from trocar.procedures.resection.prescription import Prescription
from trocar.procedures.resection.settings import Settings

MOST_LAYERS = 20
_SEEN_SHARE = 0.6
"""Of the accepted area, in patches of a millimetre."""
_ABOVE_MM = 1.5
"""What is higher than this over the surface is an instrument."""
_FURTHEST_MM = 4.0
"""How far the surface may be from where the scan had it."""
_OFFSET_SD_MM = 0.4
_MOST_SLIDE_MM, _MOST_SLIP_MM, _MOST_MISREGISTRATION_MM = 1.2, 1.5, 2.0
_TELLING_MM3 = 15.0
"""A smaller crater is a groove, which shows no shift along itself."""
_THINNEST_SHARE = 0.6
_WORTH_MM, _WORTH_OF_LESION = 0.01, 0.0005
"""A layer must bring the floor this much nearer to the plan, RMS, or take this share of the outline."""


class Excavation:
    def __init__(self, model: DepthModel, beam: Beam, settings: Settings) -> None:
        self._model, self._beam, self._settings = model, beam, settings
        self._powers_w = sorted(settings.powers_w, reverse=True)
        self.crater: Crater | None = None
        self.layers, self.power_w = 0, self._powers_w[0]
        self.disagrees = self.is_displaced = False
        self._most_misregistration_mm = _MOST_MISREGISTRATION_MM
        self._slide_mm: Floats | None = None
        """From where the camera has the crater to where the tracker has it."""

    def warm_up(self) -> None:
        """Refuses a power that is not calibrated, and compiles what a layer will need."""
        for power_w in self._powers_w:
            self.power_w = power_w
            crater = self._crater_on(FIELD)
        tips_mm, down = np.array([[0.0, 0.0, 9.0], [0.1, 0.0, 9.0]]), np.array([0.0, 0.0, -1.0])
        crater.expose(tips_mm, down, 0.02)
        crater.room_mm(tips_mm, down, 0.02, FIELD.height_mm + 1)
        self.power_w = self._powers_w[0]

    def can_check_place(self) -> bool:
        """Asked when the marker may have slipped, so the first measurement must then agree more closely."""
        self._most_misregistration_mm = _MOST_SLIP_MM
        return self.crater is not None and self.crater.depth_mm.sum() * FIELD.cell_mm**2 > _TELLING_MM3

    def measure(self, points_mm: Floats, prescription: Prescription) -> bool:
        """Whether the points could be used. The first give the uncut surface."""
        cells, crater = FIELD.cells_of(points_mm), self.crater
        points_mm = points_mm[((cells >= 0) & (cells < FIELD.height_mm.shape)).all(axis=1)]
        surface_mm = crater.relief.at(crater.relief.height_mm, points_mm) if crater else 0.0
        depths_mm = surface_mm - points_mm[:, 2]
        kept = depths_mm > -_ABOVE_MM if crater else np.abs(depths_mm) < _FURTHEST_MM
        points_mm, depths_mm = points_mm[kept], depths_mm[kept]
        seen = np.zeros(FIELD.height_mm.shape, bool)
        seen[*FIELD.cells_of(points_mm).T] = True
        if (
            ndimage.maximum_filter(seen, round(1 / FIELD.cell_mm))[prescription.limit_mm > 0].mean()
            < _SEEN_SHARE
        ):
            return False
        if crater is None:
            try:
                relief = Relief.of_points(points_mm, (np.ptp(FIELD.x_mm), np.ptp(FIELD.y_mm)), FIELD.cell_mm)
            except InputError:
                return False
            self.crater = self._crater_on(relief)
            return True
        # The camera's registration and the marker's motion have errors that the crater itself reveals.
        known_mm = np.zeros(2) if self._slide_mm is None else self._slide_mm
        slide_mm = slide_onto(crater.depth_mm, points_mm[:, :2], depths_mm, known_mm)
        most_mm = self._most_misregistration_mm if self._slide_mm is None else _MOST_SLIDE_MM
        self.is_displaced = math.dist(slide_mm, known_mm) > most_mm
        if self.is_displaced:
            return False
        if self._slide_mm is None and crater.depth_mm.any():
            self._slide_mm = slide_mm
        places_mm = points_mm[:, :2] + slide_mm
        slid_mm = np.column_stack([places_mm, FIELD.at(crater.relief.height_mm, places_mm) - depths_mm])
        self.disagrees = not crater.measure(slid_mm, self._settings.measurement_sd_mm, _OFFSET_SD_MM)
        return True

    def plan(self, prescription: Prescription, number: int) -> Layer | None:
        """None once no more can be cut, or so little that it is not worth a layer."""
        crater, settings, wanted_mm = self.crater, self._settings, prescription.wanted_mm
        assert crater is not None
        left_mm = np.minimum((wanted_mm - crater.depth_mm)[prescription.lesion_mm > 0], settings.layer_mm)
        thin_mm = np.full(wanted_mm.shape, _THINNEST_SHARE * max(float(np.percentile(left_mm, 80)), 0.0))
        quickest_s_mm2 = 1 / (self._beam.radius_mm * settings.speed_mm_s)
        for power_w in self._powers_w if self.layers < MOST_LAYERS else ():
            if power_w > self.power_w:
                continue
            if power_w < self.power_w:
                self.power_w = power_w
                crater.change_setting(settings.setting.model_copy(update={"power_w": power_w}))
            dose_s_mm2 = np.median(crater.dose_for(thin_mm)[wanted_mm > 0])
            if dose_s_mm2 < quickest_s_mm2 and power_w > self._powers_w[-1]:
                continue
            layer = plan_layer(
                crater,
                wanted_mm,
                prescription.limit_mm,
                prescription.barred,
                settings.layer_mm,
                settings.speed_mm_s,
                number,
            )
            if layer and _is_worth_it(layer, crater.depth_mm, prescription):
                return layer
        return None

    def _crater_on(self, relief: Relief) -> Crater:
        setting = self._settings.setting.model_copy(update={"power_w": self.power_w})
        return Crater(self._model, setting, self._beam, relief, Doubt(aim_mm=self._settings.aim_sd_mm))


def _is_worth_it(layer: Layer, depth_mm: Floats, prescription: Prescription) -> bool:
    lesion = prescription.left_by(depth_mm) - prescription.left_by(depth_mm + layer.removes_mm)
    floor, short_mm = prescription.lesion_mm > 0, prescription.wanted_mm - depth_mm
    nearer_mm = rms(short_mm[floor]) - rms((short_mm - layer.removes_mm)[floor])
    return lesion > _WORTH_OF_LESION or nearer_mm > _WORTH_MM

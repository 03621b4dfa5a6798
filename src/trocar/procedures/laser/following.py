"""Following the tissue: where it has moved to, and the shape of its surface."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import map_coordinates

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.samples import Sample
from trocar.models.ablation.area.relief import Relief
from trocar.models.ablation.area.scanned_site import ScannedSite
from trocar.models.ablation.meter import BeamTime
from trocar.procedures.laser.settings import Settings

_POSITIONS_KEPT = 512
_SPEED_OVER_S = 0.1
_LEAST_SEEN = 0.5


class Motion:
    """The tissue's frame is the video's, as that was when the site began."""

    def __init__(self, steered: bool) -> None:
        self._steered = steered
        self._positions: deque[Floats] = deque(maxlen=_POSITIONS_KEPT)
        """Each is a time, then x, y and z."""
        self._origin_mm = self.shift_mm = np.zeros(3)

    @property
    def reported(self) -> bool:
        return bool(self._positions)

    @property
    def lead_mm(self) -> Floats:
        """How far the scanner's path is moved to follow the tissue."""
        return self.shift_mm[:2] * self._steered

    def restart(self) -> None:
        self._origin_mm, self.shift_mm = self._origin_mm + self.shift_mm, np.zeros(3)

    def take(self, samples: Sequence[Sample]) -> tuple[Floats, float]:
        """Where the path has just been in the tissue's frame, and how fast it drifts there."""
        if not self._positions:
            self._origin_mm = np.asarray(samples[0].value)
        lead_mm = self.lead_mm
        self._positions.extend(np.append(sample.time_s, sample.value) for sample in samples)
        self.shift_mm = self._positions[-1][1:] - self._origin_mm
        moved_mm = (
            np.zeros(3) if self._steered else self.shift_mm - self.at(samples[-1].time_s - _SPEED_OVER_S)
        )
        offset_mm = np.append(lead_mm - self.shift_mm[:2], self.shift_mm[2])
        return offset_mm, float(np.hypot(*moved_mm[:2])) / _SPEED_OVER_S

    def at(self, time_s: float) -> Floats:
        if not self._positions:
            return np.zeros(3)
        times_s, *axes_mm = np.array(self._positions).T
        return np.asarray([np.interp(time_s, times_s, axis) for axis in axes_mm] - self._origin_mm)


class Surface:
    """A site's first picture of distances gives its shape. Those that follow a cut measure the crater."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._focus_mm = settings, settings.working_distance_mm
        self.reported = False
        self.restart()

    def restart(self) -> None:
        self._texture_mm: Floats | None = None
        """What the smooth relief leaves out of the uncut surface."""
        self._measured: BeamTime | None = None

    def take(self, sample: Sample, shift_mm: Floats, site: ScannedSite, beam: BeamTime) -> bool | None:
        """For a picture taken after the beam was last on. Whether it was credible, if it measured a cut."""
        if beam == self._measured:
            return None
        crater, settings = site.crater, self._settings
        relief, distances_mm = crater.relief, self._resampled(sample, shift_mm, crater.relief)
        along_mm = relief.at(distances_mm, site.path.places_mm)
        if np.isfinite(along_mm).mean() < _LEAST_SEEN:
            return None
        if self._focus_mm is None:
            self._focus_mm = float(np.nanmedian(along_mm))
        xy_mm, heights_mm = np.meshgrid(relief.x_mm, relief.y_mm), self._focus_mm - distances_mm
        if self._texture_mm is None:
            uncut_mm = heights_mm + crater.depth_mm
            try:
                shaped = relief.fitted_to(np.stack([*xy_mm, uncut_mm], axis=-1).reshape(-1, 3))
            except InputError:
                return None
            site.reshape(shaped)
            self._texture_mm, self._measured = uncut_mm - shaped.height_mm, beam
            return None
        self._measured = beam
        points_mm = np.stack([*xy_mm, heights_mm - self._texture_mm], axis=-1).reshape(-1, 3)
        sd_mm = np.sqrt(2) * settings.surface_sd_mm  # The uncut surface was measured too.
        blur_mm = max(settings.surface_blur_mm, settings.field_mm / np.shape(sample.value)[1] / 2)
        return site.measure_surface(points_mm, sd_mm, float(np.hypot(sd_mm, settings.tissue_sd_mm)), blur_mm)

    def _resampled(self, sample: Sample, shift_mm: Floats, relief: Relief) -> Floats:
        """The distance to each cell, less the tissue's own motion. NaN where the picture has none."""
        picture = np.asarray(sample.value)
        if picture.ndim != 2 or picture.dtype.kind != "f":
            raise InputError("it is a picture of colours or whole numbers, not of distances in mm")
        pixel_mm = self._settings.field_mm / picture.shape[1]
        rows = (relief.y_mm + shift_mm[1]) / pixel_mm + (picture.shape[0] - 1) / 2
        columns = (relief.x_mm + shift_mm[0]) / pixel_mm + (picture.shape[1] - 1) / 2
        known_mm = np.where(np.isfinite(picture) & (picture > 0), picture, np.nan).astype(float)
        places = np.meshgrid(rows, columns, indexing="ij")
        return np.asarray(map_coordinates(known_mm, places, order=1, cval=np.nan) - shift_mm[2])

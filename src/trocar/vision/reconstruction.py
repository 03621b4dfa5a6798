"""From a stereo camera's frames to disparity, depth and a surface."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.formats.images import Image
from trocar.formats.meshes import Mesh
from trocar.formats.stereo_calibration import StereoCalibration
from trocar.formats.stereo_calibration import read_stereo_calibration as read_stereo_calibration
from trocar.vision.glints import glints
from trocar.vision.overlay import covered, overlay
from trocar.vision.pairs import TRUSTED, Match, checked_pair
from trocar.vision.rectification import Rectifier
from trocar.vision.stereo import DEFAULT_METHOD, match
from trocar.vision.surfaces import surface
from trocar.vision.survey import Survey, survey


@dataclass(frozen=True)
class Reconstruction:
    """One frame. Its maps lie on `image`, the rectified left view in 8 bits."""

    image: Image
    disparity: Image
    confidence: Image
    rectifier: Rectifier | None

    @property
    def trusted_share(self) -> float:
        return np.count_nonzero(self.confidence >= TRUSTED) / self.confidence.size

    def depth_mm(self) -> Image:
        """NaN where the disparity was filled in or is unsure."""
        return np.where(
            self.confidence >= TRUSTED, self._geometry().depth_mm(self.disparity), np.float32("nan")
        )

    def points_mm(self) -> Floats:
        """Each pixel's point in the raw left camera's frame, or NaN where it is not trusted."""
        trusted = np.where(self.confidence >= TRUSTED, self.disparity, np.float32("nan"))
        return self._geometry().points_mm(trusted)

    def surface(self) -> Mesh:
        """The trusted pixels as a mesh in the raw left camera's frame, open at each break in depth."""
        return surface(Match(self.disparity, self.confidence), self._geometry(), self.image)

    def _geometry(self) -> Rectifier:
        if self.rectifier is None:
            raise InputError("millimetres need the cameras' calibration", "Give it with --calibration")
        return self.rectifier


@dataclass
class StereoCamera:
    """Reconstructs the frames of one camera. The settings are those of `match`.

    The first frame with enough texture is checked for faults, and shows whether the frames are rectified
    already. A blurred or smoky frame later on does not stop a video.
    """

    calibration: StereoCalibration | None = None
    max_disparity: int | None = None
    min_disparity: int | None = None
    method: str = DEFAULT_METHOD
    model: PathLike | None = None
    check: bool = True
    rectified: bool | None = None
    """Whether the frames arrive rectified. None leaves it to the first frame."""
    without_glints: bool = False
    """Trust nothing on or near a glint in either eye, saturated or not."""
    _rectifiers: dict[tuple[int, int], Rectifier] = field(default_factory=dict, init=False)
    _settled: bool = field(default=False, init=False)

    def reconstruct(self, left: ArrayLike, right: ArrayLike) -> Reconstruction:
        """Rectify one frame if it is raw, and match it."""
        pair = checked_pair(left, right)
        rectifier, lowest = self._rectifier(pair[0]), self.min_disparity
        if not self._settled:
            self._settle(pair, rectifier)
        text = overlay(*pair)
        texts = None if text is None else (text, text)
        if rectifier is not None and not self.rectified:
            pair, texts = rectifier.rectify(*pair), texts and rectifier.rectify(*texts)
        if rectifier is not None and lowest is None:
            lowest = math.floor(rectifier.infinity_px)
        found = match(
            *pair, self.max_disparity, min_disparity=lowest, method=self.method, model=self.model, check=False
        )
        if rectifier is not None and not self.rectified:
            found.confidence[~rectifier.seen_by_both(found.disparity)] = 0
        if texts:
            found.confidence[covered(*texts, found.disparity)] = 0
        if self.without_glints:
            found.confidence[covered(glints(pair[0]), glints(pair[1]), found.disparity)] = 0
        return Reconstruction(pair[0], *found, rectifier)

    def _rectifier(self, image: Image) -> Rectifier | None:
        size = (image.shape[1], image.shape[0])
        if self.calibration is not None and size not in self._rectifiers:
            self._rectifiers[size] = Rectifier(self.calibration, size)
        return self._rectifiers.get(size)

    def _settle(self, pair: tuple[Image, Image], rectifier: Rectifier | None) -> None:
        found = survey(*pair) if rectifier is None else self._survey_calibrated(pair, rectifier)
        if self.check:
            if rectifier is None:
                found.refuse_faults(self.min_disparity)
            found.refuse_short_range(self.max_disparity)
        self._settled = found.conclusive

    def _survey_calibrated(self, pair: tuple[Image, Image], rectifier: Rectifier) -> Survey:
        """Find the reading of the pair under which its rows align: raw, raw and swapped, or rectified."""
        assert self.calibration is not None
        lowest, file = rectifier.infinity_px, self.calibration.file
        as_given = survey(*pair, lowest)
        as_raw, as_swapped = (survey(*rectifier.rectify(*eyes), lowest) for eyes in (pair, pair[::-1]))
        if not any(reading.conclusive for reading in (as_given, as_raw, as_swapped)):
            return as_raw
        rectified = self.rectified
        if rectified is None:
            rectified = as_given.clearly_better_than(as_raw) and not as_swapped.clearly_better_than(as_given)
        if rectified and self.calibration.rectification is None:
            raise InputError(
                "the pair is rectified already, and the calibration does not say how",
                "Give the raw images, or add the R1, R2, P1 and P2 that rectified them to the file",
                file=file,
            )
        found = as_given if rectified else as_raw
        if self.check and (found.swapped(lowest) or as_swapped.clearly_better_than(found)):
            raise InputError(
                "the eyes seem swapped", "Give the image of the calibration's first camera first"
            )
        if self.check and found.unrectified:
            raise InputError(
                f"this calibration leaves the pair unrectified: matching points are about "
                f"{found.row_error_px:.1f} rows apart",
                "Check that it belongs to this camera, zoom and crop",
                file=file,
            )
        if found.conclusive:
            self.rectified = rectified
        return found

"""From a calibrated camera's raw images to aligned rows, and from disparities to millimetres."""

import cv2
import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.formats.stereo_calibration import Rectification, StereoCalibration
from trocar.vision.overlay import covered

_CENTRE_TOLERANCE = 0.12
"""Where a file states no size: how far the optical centre may lie from the middle, as a share of a side."""
_EDGE_PX = 3


class Rectifier:
    """The geometry of a calibration at one image size, given as (width, height)."""

    def __init__(self, calibration: StereoCalibration, size: tuple[int, int]) -> None:
        _refuse_other_resolution(calibration, size)
        self._geometry = calibration.rectification or _centred(calibration, size)
        left, right = self._geometry.projections
        self.focal_px = float(left[0, 0])
        self.baseline_mm = float(-right[0, 3] / right[0, 0])
        self.infinity_px = float(left[0, 2] - right[0, 2])
        """The disparity of a point at infinity."""
        self._maps = [
            cv2.initUndistortRectifyMap(
                lens.matrix, lens.distortion, rotation, projection, size, cv2.CV_16SC2
            )
            for lens, rotation, projection in zip(calibration.lenses, *self._geometry, strict=False)
        ]

    def rectify(self, left: Image, right: Image) -> tuple[Image, Image]:
        """A calibration without lenses describes images that are rectified already."""
        if not self._maps:
            return left, right
        return cv2.remap(left, *self._maps[0], cv2.INTER_LINEAR), cv2.remap(
            right, *self._maps[1], cv2.INTER_LINEAR
        )

    def seen_by_both(self, disparity: Image) -> Bools:
        """Where a rectified pixel and its match both come from inside the raw images."""
        inside, kernel = np.full(disparity.shape, 255, np.uint8), np.ones((2 * _EDGE_PX + 1,) * 2, np.uint8)
        left, right = (cv2.bitwise_not(cv2.erode(eye, kernel)) for eye in self.rectify(inside, inside))
        return ~covered(left, right, disparity)

    def depth_mm(self, disparity: Image) -> Image:
        """Along the rectified left camera's axis; NaN at infinity and beyond."""
        parallax = disparity - np.float32(self.infinity_px)
        return np.float32(self.focal_px * self.baseline_mm) / np.where(
            parallax > 0, parallax, np.float32("nan")
        )

    def points_mm(self, disparity: Image, step: int = 1) -> Floats:
        """The point of every `step`th pixel, in the raw left camera's frame: x right, y down, z forwards."""
        rows, columns = np.mgrid[: disparity.shape[0] : step, : disparity.shape[1] : step]
        pixels = np.stack([columns, rows, np.ones_like(rows)], axis=-1)
        to_ray = np.linalg.inv(self._geometry.projections[0][:, :3] @ self._geometry.rotations[0])
        return np.asarray(pixels @ to_ray.T * self.depth_mm(disparity[::step, ::step])[..., None])


def _centred(calibration: StereoCalibration, size: tuple[int, int]) -> Rectification:
    """OpenCV's rotations, with each image kept at its scale and in the middle.

    OpenCV's own framing follows the images' corners, where an endoscope's distortion is extrapolated.
    """
    (left, right), pose = calibration.lenses, calibration.left_to_right
    assert pose is not None
    rotations = cv2.stereoRectify(*left, *right, size, pose[:, :3].copy(), pose[:, 3:].copy())[:2]
    focal_px = np.mean([lens.matrix.diagonal()[:2] for lens in (left, right)])
    middle = (np.array(size, float) - 1) / 2
    centres = [
        middle - focal_px * cv2.undistortPoints(middle.reshape(1, 1, 2), *lens, R=rotation).ravel()
        for lens, rotation in zip((left, right), rotations, strict=True)
    ]
    row = (centres[0][1] + centres[1][1]) / 2
    shifts = (0, -focal_px * np.linalg.norm(pose[:, 3]))
    first, second = (
        np.array([[focal_px, 0, centre[0], shift], [0, focal_px, row, 0], [0, 0, 1, 0]])
        for centre, shift in zip(centres, shifts, strict=True)
    )
    return Rectification((np.asarray(rotations[0], float), np.asarray(rotations[1], float)), (first, second))


def _refuse_other_resolution(calibration: StereoCalibration, size: tuple[int, int]) -> None:
    actual = f"the images are {size[0]}x{size[1]}"
    if calibration.size is not None:
        width, height = calibration.size
        if (width, height) != size:
            raise InputError(
                f"the calibration is for another resolution, {width}x{height}; {actual}",
                "Use the images as they were captured, or calibrate at their size",
                file=calibration.file,
            )
        return
    stored = calibration.rectification.projections if calibration.rectification else ()
    x, y = np.mean(
        [matrix[:2, 2] for matrix in [lens.matrix for lens in calibration.lenses] or stored], axis=0
    )
    if max(abs(x / size[0] - 0.5), abs(y / size[1] - 0.5)) > _CENTRE_TOLERANCE:
        raise InputError(
            f"the calibration seems to be for another resolution, about {2 * x:.0f}x{2 * y:.0f} "
            f"by its optical centre; {actual}",
            f"Calibrate at their size. If the file is right, add 'image_size: [{size[0]}, {size[1]}]' to it",
            file=calibration.file,
        )

"""The networks, and the other work on pictures that is too slow for the control loop."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.formats.images import Image
from trocar.ultrasound.vascular import Head, lumen_rows, outline_rows
from trocar.ultrasound.vascular.needle import Echo, find_needle
from trocar.vision.forearm import SIDE, Cameras, map_veins, skin_depth, skin_planes
from trocar.vision.vessels.close_look import CloseSegmenter
from trocar.vision.vessels.networks import SHIPPED, VesselNetwork
from trocar.vision.vessels.planes import eight_bit
from trocar.vision.vessels.segmenter import Segmenter

_ROBOT_ASTRAY_MM, _HAND_ASTRAY_MM, _ECHO_MM = 1.0, 3.0, 0.8
_CLOSE_MM, _LEAST_ZOOM = 14.0, 1.4
_SCALE_TOLERANCE = 0.07
"""More than a water bath's speed of sound accounts for, and less than a usual step of a scanner's depth."""


class VeinPerception:
    """`ultrasound` gives `vessels` and `outlines`, `left` gives `skin`, and a pair `skin_depth` and `veins`.

    It maps, outlines and seeks the needle's `echo` only while the guide's readings `mapping`, `sounding`
    and `sought_px` ask for that.
    """

    def __init__(
        self, head: Head, cameras: Cameras | None, recurrent: bool = True, model: PathLike | None = None
    ) -> None:
        """Unless `recurrent`, the networks see each frame afresh. `model` is a lab's own for ultrasound."""
        self._recurrent = recurrent
        self._head, self._cameras = head, cameras
        self._ultrasound = (
            CloseSegmenter(window, recurrent=recurrent, by_flow=True)
            if cameras and not model and (window := _needles_way(head))
            else Segmenter("us", model, recurrent=recurrent, by_flow=True)
        )
        if not self._ultrasound.bounded:
            cause = (
                "this network's errors have not been measured, so no clearance from an artery can be shown"
            )
            raise InputError(cause, "Measure them with 'trocar vein evaluate --bounds'", file=model)
        self._ultrasound.step(np.zeros((*head.shape, 3), np.uint8), 0.0)  # The first pass is slow.
        self._sounding, self._without_needle = False, deque[Image](maxlen=8)
        if cameras:
            self._infrared = VesselNetwork(SHIPPED["nir"], "nir")
            self._stereo = Segmenter("nir", stereo=True)
            self._pair: dict[str, Sample] = {}
            self._surveyed_s = -np.inf

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        found = []
        if frame := frames.get("ultrasound"):
            image = _picture(frame, self._head.shape)
            _check_scale(frame, self._head.spacing_mm)
            lumens, outlines = self._vessels(image, frame.time_s, bool(readings.get("sounding")))
            found += [Sample("vessels", frame.time_s, lumens), Sample("outlines", frame.time_s, outlines)]
            if "sought_px" in readings and (echo := self._echo(image, np.asarray(readings["sought_px"]))):
                found.append(Sample("echo", frame.time_s, echo.tip_px))
            else:
                self._without_needle.append(image)
        if self._cameras and (frame := frames.get("left")):
            image = self._cameras.bare_skin(_picture(frame, self._cameras.shape))
            if not self._recurrent:
                self._infrared.forget()
            found.append(Sample("skin", frame.time_s, skin_planes(image, self._infrared(image).vessel)))
        if self._cameras and readings.get("mapping"):
            self._pair |= {name: frames[name] for name in ("left", "right") if name in frames}
            found += self._survey(self._cameras)
        return found

    def _echo(self, image: Image, line_px: Floats) -> Echo | None:
        pixel_mm, within_mm = self._head.spacing_mm[0], _ROBOT_ASTRAY_MM if self._cameras else _HAND_ASTRAY_MM
        before = next(iter(self._without_needle), image)
        return find_needle(image, line_px[0], line_px[1], within_mm / pixel_mm, _ECHO_MM / pixel_mm, before)

    def _survey(self, cameras: Cameras) -> Iterator[Sample]:
        """Links may deliver the two views of a moment on different ticks."""
        left, right = self._pair.get("left"), self._pair.get("right")
        if not (left and right and abs(left.time_s - right.time_s) < 0.015):
            return
        if left.time_s - self._surveyed_s > 0.5:
            self._stereo.reset()
        self._pair, self._surveyed_s = {}, left.time_s
        image, other = (cameras.bare_skin(_picture(view, cameras.shape)) for view in (left, right))
        sight = self._stereo.step(image, left.time_s, other)
        assert sight.disparity_px is not None
        depth_mm = skin_depth(image, sight.disparity_px, cameras, SIDE)
        yield Sample("skin_depth", left.time_s, depth_mm)
        yield Sample("veins", left.time_s, map_veins(image, sight.mask, depth_mm, cameras).ravel())

    def _vessels(self, image: Image, time_s: float, sounding: bool) -> tuple[Floats, Floats]:
        if sounding and not self._sounding:
            self._ultrasound.reset()
        self._sounding = sounding
        if not sounding:
            return np.empty(0), np.empty(0)
        sight = self._ultrasound.step(image, time_s)
        return lumen_rows(sight, self._head), outline_rows(sight)


def _needles_way(head: Head) -> tuple[slice, slice] | None:
    """The rows and columns of a square under the probe's middle, if that is much less than the picture."""
    if head.width_mm < _LEAST_ZOOM * _CLOSE_MM:
        return None
    corners_px = np.array([head.pixel_at(-_CLOSE_MM / 2, 0), head.pixel_at(_CLOSE_MM / 2, _CLOSE_MM)])
    (left, top), (right, bottom) = np.rint(np.sort(corners_px, axis=0)).clip(0, head.shape[::-1]).astype(int)
    return (slice(top, bottom), slice(left, right)) if min(bottom - top, right - left) >= 16 else None


def _check_scale(frame: Sample, spacing_mm: Floats) -> None:
    if frame.spacing_mm and not np.allclose(frame.spacing_mm, spacing_mm, rtol=_SCALE_TOLERANCE):
        stated, fitted = (f"{each[0]:.3g} by {each[1]:.3g} mm" for each in (frame.spacing_mm, spacing_mm))
        cause = f"the picture '{frame.stream}' has pixels of {stated}, and was calibrated at {fitted}"
        raise InputError(cause, "Restore the scanner's depth, or calibrate again")


def _picture(frame: Sample, shape: tuple[int, int]) -> Image:
    image = np.asarray(frame.value)
    if image.shape[:2] != shape:
        sizes = f"{image.shape[1]}x{image.shape[0]} pixels, and was calibrated at {shape[1]}x{shape[0]}"
        raise InputError(f"the picture '{frame.stream}' has {sizes}", "Restore its size, or calibrate again")
    return eight_bit(image)

"""The networks, and the other work on pictures that is too slow for the control loop."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.formats.images import Image
from trocar.procedures.vein.head import Cameras, Head
from trocar.procedures.vein.mapping import map_veins, skin_depth
from trocar.procedures.vein.registration import SIDE, skin_planes
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.networks import SHIPPED, VesselNetwork
from trocar.vision.vessels.planes import eight_bit
from trocar.vision.vessels.segmenter import Segmenter

_SCALE_TOLERANCE = 0.07
"""More than a water bath's speed of sound accounts for, and less than a usual step of a scanner's depth."""


class Lumen(NamedTuple):
    """A vessel in one ultrasound frame, in the probe's frame."""

    track: int
    kind: Label
    reason: str
    across_mm: float
    down_mm: float
    width_mm: float
    height_mm: float
    bounds_mm: Sequence[float]
    """With 95% confidence: the least and greatest diameter, and how far off the centre may be."""
    jumped: bool


def lumens_in(sample: Sample) -> list[Lumen]:
    """Those of a sample of the stream `vessels`."""
    rows = json.loads(str(sample.value))["lumens"]
    return [Lumen(**{**row, "kind": Label[row["kind"].upper()]}) for row in rows]


class Eyes:
    """From `ultrasound` it makes `vessels`, from `left` `skin`, and with `right` `skin_depth` and `veins`.

    It maps and outlines only while the guide's readings `mapping` and `sounding` ask for that.
    """

    def __init__(self, head: Head, cameras: Cameras | None, recurrent: bool = True) -> None:
        """Unless `recurrent`, the networks see each frame afresh."""
        self._recurrent = recurrent
        self._head, self._cameras = head, cameras
        self._pixel_to_probe = np.array(head.pixel_to_probe)
        self._spacing_mm: Floats = np.hypot(*self._pixel_to_probe[:, :2])
        self._sonar = Segmenter("us", recurrent=recurrent)
        self._sonar.step(np.zeros((*head.shape, 3), np.uint8), 0.0)  # A network's first pass is slow.
        self._sounding = False
        if cameras:
            self._infrared = VesselNetwork(SHIPPED["nir"], "nir")
            self._stereo = Segmenter("nir", stereo=True)
            self._pair: dict[str, Sample] = {}
            self._surveyed_s = -np.inf

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        found = []
        if frame := frames.get("ultrasound"):
            image = _picture(frame, self._head.shape)
            _check_scale(frame, self._spacing_mm)
            seen = self._vessels(image, frame.time_s, bool(readings.get("sounding")))
            found.append(Sample("vessels", frame.time_s, json.dumps(seen)))
        if self._cameras and (frame := frames.get("left")):
            image = _picture(frame, self._cameras.shape)
            if not self._recurrent:
                self._infrared.forget()
            found.append(Sample("skin", frame.time_s, skin_planes(image, self._infrared(image).vessel)))
        if self._cameras and readings.get("mapping"):
            self._pair |= {name: frames[name] for name in ("left", "right") if name in frames}
            found += self._survey(self._cameras)
        return found

    def _survey(self, cameras: Cameras) -> Iterator[Sample]:
        """Links may deliver the two views of a moment on different ticks."""
        left, right = self._pair.get("left"), self._pair.get("right")
        if not (left and right and abs(left.time_s - right.time_s) < 0.015):
            return
        if left.time_s - self._surveyed_s > 0.5:
            self._stereo.reset()
        self._pair, self._surveyed_s = {}, left.time_s
        image = _picture(left, cameras.shape)
        sight = self._stereo.step(image, left.time_s, _picture(right, cameras.shape))
        assert sight.disparity_px is not None
        depth_mm = skin_depth(image, sight.disparity_px, cameras, SIDE)
        yield Sample("skin_depth", left.time_s, depth_mm)
        yield Sample("veins", left.time_s, map_veins(image, sight.mask, depth_mm, cameras).ravel())

    def _vessels(self, image: Image, time_s: float, sounding: bool) -> dict[str, list[dict[str, object]]]:
        if sounding and not self._sounding:
            self._sonar.reset()
        self._sounding = sounding
        if not sounding:
            return {"lumens": [], "outlines": []}
        sight, lumens = self._sonar.step(image, time_s), []
        spacing_mm = self._spacing_mm
        for vessel in sight.vessels:
            centre_mm = self._pixel_to_probe @ (vessel.column_px, vessel.row_px, 1)
            sizes_mm = np.r_[centre_mm, spacing_mm * (vessel.width_px, vessel.height_px)].round(4).tolist()
            bounds_px = vessel.diameter_low95_px, vessel.diameter_high95_px, vessel.centre_radius95_px
            bounds_mm = (np.sqrt(spacing_mm.prod()) * np.array(bounds_px)).round(4).tolist()
            lumen = Lumen._make(
                (vessel.track, vessel.kind, vessel.reason, *sizes_mm, bounds_mm, bool(vessel.jumped))
            )
            lumens.append(lumen._asdict() | {"kind": vessel.kind.name.lower()})
        outlines: list[dict[str, object]] = [
            {"kind": kind.name.lower(), "points_px": cv2.approxPolyDP(line, 0.7, True)[:, 0].tolist()}
            for kind in sorted({vessel.kind for vessel in sight.vessels})
            for line in cv2.findContours((sight.mask == kind).view(np.uint8), cv2.RETR_EXTERNAL, 2)[0]
        ]
        return {"lumens": lumens, "outlines": outlines}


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

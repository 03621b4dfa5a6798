"""The head's cameras and scanner, on settings outside the ranges that the vessel networks were trained on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import ColourMap, Contact, Doppler, Needle, render_duplex
from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Quality
from trocar.phantoms.rendering.infrared import UNSEEN_SENSORS, Sensor, render_view
from trocar.phantoms.vein.flesh import SoftTissue
from trocar.vision.vessels.stereo_rig import StereoRig

Picture = NDArray[np.uint8]
HIDDEN_PX = (96, 196, 160, 256)
"""What the probe hides from the cameras: left, top, right and bottom."""

_PROBE_LEVEL = 12
_GEL_MM = 0.5
"""The gap that gel bridges. At three times that no sound passes."""


class Optics(NamedTuple):
    scanner: Scanner
    doppler: Doppler
    cameras: StereoRig
    sensor: Sensor
    camera_to_probe: Floats
    face_mm: tuple[float, float]
    """The probe's, across and along."""


def optics_for(quality: Quality, scale: float) -> Optics:
    """A small limb gets cameras that are closer, and a scanner of a higher frequency."""
    scanner, doppler = UNSEEN_SCANNERS[quality]
    fine = max(scale, 1 / 3)
    scanner = replace(
        scanner,
        width_mm=18 * fine,
        depth_mm=18 * fine,
        shape=(160, 160),
        frequency_mhz=scanner.frequency_mhz / fine,
        beam_mm=scanner.beam_mm * fine,
        slice_mm=scanner.slice_mm * fine,
    )
    cameras = StereoRig(baseline_mm=24 * scale, far_mm=200 * scale)
    camera_to_probe = np.eye(4)
    camera_to_probe[1:3, 3] = -30 * scale, -140 * scale
    doppler = replace(doppler, cell_mm=doppler.cell_mm * fine)
    return Optics(scanner, doppler, cameras, UNSEEN_SENSORS[quality], camera_to_probe, (20 * fine, 5 * fine))


class Imager:
    def __init__(self, optics: Optics, flesh: SoftTissue, rng: np.random.Generator) -> None:
        self._optics, self._flesh, self._rng = optics, flesh, rng
        self._probe_to_camera = np.linalg.inv(optics.camera_to_probe)
        self._in_air: list[Picture] = []
        self.doppler, self.persistence = optics.doppler, 0.0
        """The share of the last frame's colour that the scanner keeps in the next."""
        self._colour = np.zeros(optics.scanner.shape, np.float32)

    def infrared(self, arm_to_probe: Floats, eye: int) -> Picture:
        optics, arm_to_camera = self._optics, self._probe_to_camera @ arm_to_probe
        forearm = self._flesh.anatomy.forearm
        image = render_view(forearm, arm_to_camera, optics.cameras, optics.sensor, self._rng, eye).image
        left, top, right, bottom = HIDDEN_PX
        image[top:bottom, left:right] = _PROBE_LEVEL
        return image

    def ultrasound(self, probe_in_arm_mm: Floats, sliding_mm_s: float, needle: Needle | None) -> Picture:
        optics, flesh = self._optics, self._flesh
        coupling = min(max(1.5 - 0.5 * flesh.gap_mm / (_GEL_MM * optics.scanner.width_mm / 18), 0), 1)
        if coupling == 0 and len(self._in_air) == 2:  # Only its noise changes, so two frames take turns.
            self._in_air.reverse()
            return self._in_air[0]
        contact = Contact(-probe_in_arm_mm[1], probe_in_arm_mm[0], flesh.strain, sliding_mm_s, coupling)
        sections = flesh.sections(optics.scanner.width_mm) if coupling else []
        limb = flesh.anatomy.limb
        frame = render_duplex(limb, sections, optics.scanner, self._rng, self.doppler, contact, needle)
        image = frame.image
        if self.persistence and frame.shift is not None:
            self._colour += (1 - self.persistence) * (frame.shift - self._colour)
            least = self.doppler.wall_filter_mm_s / self.doppler.nyquist_mm_s
            image = ColourMap().paint(frame.b_mode, self._colour * (np.abs(self._colour) > least))
        if coupling == 0:
            self._in_air.append(image)
        return image

"""The head's cameras and scanner."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Afterglow, Contact, Doppler, Needle, render_duplex
from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Quality, random_scanner
from trocar.phantoms.rendering.infrared import UNSEEN_SENSORS, Sensor, random_sensor, render_view
from trocar.phantoms.vein.flesh import SoftTissue
from trocar.vision.vessels.stereo_rig import StereoRig

Picture = NDArray[np.uint8]
Pictures = Literal["ordinary", "any Doppler"] | Quality
"""`good` and `poor` are each one camera and one scanner. The others are drawn for each patient."""
HIDDEN_PX = (96, 196, 160, 256)
"""What the probe hides from the cameras: left, top, right and bottom."""
SLOW_PERSISTENCE, MOST_PERSISTENCE, SQUARE_COSINE = 0.7, 0.85, 0.05

_SCANNER_LENGTHS = ("width_mm", "depth_mm", "beam_mm", "slice_mm")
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


def optics_for(pictures: Pictures, scale: float, rng: np.random.Generator) -> Optics:
    """A small limb gets cameras that are closer, and a scanner of a higher frequency."""
    if pictures == "good" or pictures == "poor":
        (scanner, doppler), sensor = UNSEEN_SCANNERS[pictures], UNSEEN_SENSORS[pictures]
        scanner = replace(scanner, width_mm=18, depth_mm=18, shape=(160, 160))
    else:
        scanner, doppler = random_scanner(rng)
        doppler = replace(doppler, persistence=rng.uniform(0, MOST_PERSISTENCE))
        sensor = replace(random_sensor(rng), gel=rng.uniform(0, 1), shadow=rng.uniform(0, 0.35))
        doppler = _misleading(doppler, rng) if pictures == "any Doppler" else doppler
    fine = max(scale, 1 / 3)
    lengths_mm = {name: getattr(scanner, name) * fine for name in _SCANNER_LENGTHS}
    scanner = replace(scanner, frequency_mhz=scanner.frequency_mhz / fine, **lengths_mm)
    cameras = StereoRig(baseline_mm=24 * scale, far_mm=200 * scale)
    camera_to_probe = np.eye(4)
    camera_to_probe[1:3, 3] = -30 * scale, -140 * scale
    doppler = replace(doppler, cell_mm=doppler.cell_mm * fine)
    return Optics(scanner, doppler, cameras, sensor, camera_to_probe, (scanner.width_mm + 2 * fine, 5 * fine))


def _misleading(doppler: Doppler, rng: np.random.Generator) -> Doppler:
    """High persistence in half the scanners, power Doppler in a third, and a square beam in a quarter."""
    is_slow, is_power, is_square = rng.random(3) < (1 / 2, 1 / 3, 1 / 4)
    return replace(
        doppler,
        persistence=rng.uniform(SLOW_PERSISTENCE, MOST_PERSISTENCE) if is_slow else doppler.persistence,
        power=bool(is_power),
        flicker=rng.uniform(0.02, 0.2),
        cosine=rng.uniform(-SQUARE_COSINE, SQUARE_COSINE) if is_square else doppler.cosine,
    )


class Imager:
    def __init__(self, optics: Optics, flesh: SoftTissue, rng: np.random.Generator) -> None:
        self._optics, self._flesh, self._rng = optics, flesh, rng
        self._probe_to_camera = np.linalg.inv(optics.camera_to_probe)
        self._in_air: list[Picture] = []
        self.doppler, self._afterglow = optics.doppler, Afterglow(optics.scanner)

    def infrared(self, arm_to_probe: Floats, eye: int) -> Picture:
        optics, arm_to_camera = self._optics, self._probe_to_camera @ arm_to_probe
        forearm = self._flesh.anatomy.forearm
        image = render_view(forearm, arm_to_camera, optics.cameras, optics.sensor, self._rng, eye).image
        left, top, right, bottom = HIDDEN_PX
        image[top:bottom, left:right] = _PROBE_LEVEL
        return image

    def ultrasound(self, probe_in_arm_mm: Floats, sliding_mm_s: float, needle: Needle | None) -> Picture:
        optics, flesh = self._optics, self._flesh
        coupling = min(max(1.5 - 0.5 * flesh.gap_mm / (_GEL_MM * optics.face_mm[1] / 5), 0), 1)
        if coupling == 0 and len(self._in_air) == 2:  # Only its noise changes, so two frames take turns.
            self._in_air.reverse()
            return self._in_air[0]
        contact = Contact(-probe_in_arm_mm[1], probe_in_arm_mm[0], flesh.strain, sliding_mm_s, coupling)
        sections = flesh.sections(optics.scanner.width_mm) if coupling else []
        limb = flesh.anatomy.limb
        frame = render_duplex(limb, sections, optics.scanner, self._rng, self.doppler, contact, needle)
        image = self._afterglow.show(frame, self.doppler).image
        if coupling == 0:
            self._in_air.append(image)
        return image

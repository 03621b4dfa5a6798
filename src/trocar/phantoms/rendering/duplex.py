"""One frame of duplex ultrasound: B-mode of a limb with vessels and a needle, under colour Doppler.

The probe's frame is (across, along, down) in mm, from the middle of its face. The image is at along = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.phantoms.rendering.bmode import Field, Scanner, Slice, b_mode, fresh_noise
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Section
from trocar.vision.vessels.labels import Mask

_CLOSED_PX = 1.5
"""A lumen thinner than this is not in the labels."""


@dataclass(frozen=True)
class Doppler:
    cosine: float = 0.3
    """Of the angle between beam and flow. Tilting the probe the other way swaps red and blue."""
    nyquist_mm_s: float = 90.0
    """Faster flow wraps round to the other colour."""
    wall_filter_mm_s: float = 6.0
    """Slower movement is taken for tissue, and not shown."""
    noise_mm_s: float = 3.0
    cell_mm: float = 0.35
    """Colour is coarser than B-mode, and bleeds over walls."""
    clutter: float = 0.3
    """How much of the tissue's own movement leaks into the colour."""
    power: bool = False
    """Power Doppler shows that blood moves, but neither how fast nor which way."""
    flicker: float = 0.05
    """Of power Doppler's brightness, as a share of its scale."""
    persistence: float = 0.0
    """The share of each frame's colour that is kept in the next. `Afterglow` applies it."""


class ColourMap(NamedTuple):
    """Dark red through red to yellow towards the probe, and blue to cyan away from it."""

    darkest: float = 110.0
    knee: float = 0.5
    """The share of the scale at which the colour is brightest, and starts to turn."""
    green: float = 230.0
    white: float = 0.0
    """How much of each has been mixed in at the top of the scale."""

    def paint(self, grey: NDArray[np.uint8], shift: Field) -> NDArray[np.uint8]:
        share = shift[shown := shift != 0]
        level = np.minimum(self.darkest + (255 - self.darkest) / self.knee * np.abs(share), 255)
        turn = np.maximum(np.abs(share) - self.knee, 0) / (1 - self.knee)
        red, blue = (np.where(side, level, self.white * turn) for side in (share > 0, share < 0))
        image = np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.uint8)
        image[shown] = np.column_stack([red, max(self.green, self.white) * turn, blue])
        return image


class Contact(NamedTuple):
    """Where the probe lies on the limb."""

    across_mm: float = 0.0
    along_mm: float = 0.0
    strain: float = 0.0
    """The share by which the probe has squeezed the tissue."""
    speed_mm_s: float = 0.0
    """Against the tissue, which makes colour flash."""
    coupling: float = 1.0
    """0 in the air."""
    roll_rad: float = 0.0


class Needle(NamedTuple):
    hub_mm: Floats
    tip_mm: Floats
    diameter_mm: float = 0.8
    echo: float = 22.0
    """Against soft tissue's 1."""


class DuplexFrame(NamedTuple):
    image: NDArray[np.uint8]
    """RGB with Doppler, and grey without."""
    b_mode: NDArray[np.uint8]
    labels: Mask
    shift: Field | None = None
    """What the colour shows, from -1 to 1 of its scale, and 0 where there is none."""


class Afterglow:
    """A scanner's colour persistence over a stream of frames. It evens out an artery's pulse."""

    def __init__(self, scanner: Scanner) -> None:
        self._shift = np.zeros(scanner.shape, np.float32)

    def show(self, frame: DuplexFrame, doppler: Doppler) -> DuplexFrame:
        if not doppler.persistence or frame.shift is None:
            return frame
        self._shift += (1 - doppler.persistence) * (frame.shift - self._shift)
        shift = self._shift * (np.abs(self._shift) > doppler.wall_filter_mm_s / doppler.nyquist_mm_s)
        return frame._replace(image=ColourMap().paint(frame.b_mode, shift), shift=shift)


def render_duplex(
    limb: Limb,
    sections: Sequence[Section],
    scanner: Scanner,
    rng: np.random.Generator,
    doppler: Doppler | None = None,
    contact: Contact = Contact(),  # noqa: B008
    needle: Needle | None = None,
) -> DuplexFrame:
    """Where sections overlap, the later one is in front."""
    across, down = scanner.grid_mm
    rest_across = across + float(contact.across_mm)
    rest_down = down / float(1 - contact.strain) + across * float(contact.roll_rad)
    echo, mirror, loss = limb.at(rest_across, rest_down)
    labels, speed = np.zeros(scanner.shape, np.uint8), np.zeros(scanner.shape, np.float32)
    for section in sections:
        _draw_vessel(section, scanner, (echo, mirror, loss, speed), labels)
    if needle is not None:
        _draw_needle(needle, scanner, mirror, loss)
    if contact.coupling < 1:
        # Sound that cannot leave the probe rings in its lens.
        ringing = 5 * np.cos(down * (100 / scanner.depth_mm)) ** 8 * np.exp(down * (-25 / scanner.depth_mm))
        passed = float(contact.coupling)
        echo, mirror, speed = echo * passed, mirror * passed + ringing * (1 - passed), speed * (passed > 0.3)
        labels *= passed > 0.3
    tissue = Slice(echo, rest_across, rest_down, limb.along_mm + contact.along_mm, loss, mirror)
    grey = b_mode(tissue, scanner, rng)
    if doppler is None:
        return DuplexFrame(grey, grey, labels)
    shift = _shift(grey, speed, scanner, doppler, contact, rng)
    return DuplexFrame(ColourMap().paint(grey, shift), grey, labels, shift)


def _draw_vessel(section: Section, scanner: Scanner, fields: Sequence[Field], labels: Mask) -> None:
    half_width, half_height = float(section.width_mm) / 2, max(float(section.height_mm) / 2, 1e-3)
    wall_mm = max(0.05 * (half_width + half_height), scanner.spacing_mm[1])
    across, down = scanner.grid_mm
    columns = np.searchsorted(across[0], section.across_mm + np.array([-1, 1]) * (half_width + 4 * wall_mm))
    rows = np.searchsorted(down[:, 0], section.down_mm + np.array([-1, 1]) * (half_height + 4 * wall_mm))
    near = slice(*rows), slice(*columns)
    echo, mirror, loss, speed = (field[near] for field in fields)
    x = (across[near] - float(section.across_mm)) / half_width
    z = (down[near] - float(section.down_mm)) / half_height
    radius = np.hypot(x, z) + 1e-6
    slope = np.hypot(x / half_width, z / half_height) + 1e-6
    outside_mm = (radius - 1) * radius / slope
    lumen = np.clip(0.5 - outside_mm / scanner.spacing_mm[1], 0, 1) * min(half_height / wall_mm, 1)
    wall = np.exp(-((outside_mm / wall_mm - 1.2) ** 2))
    facing = (z / half_height / slope) ** 2
    echo += (section.blood_echo - echo) * lumen + 0.3 * section.wall_echo * wall * (1 - lumen)
    mirror += section.wall_echo * wall * facing**2 - mirror * lumen
    # Blood absorbs little, and a wall that the beam only grazes turns it away.
    loss += (-15 / scanner.depth_mm - loss) * lumen + 30 / scanner.depth_mm * wall * (1 - facing) ** 4
    inside = radius < 1
    speed[inside] = section.speed_mm_s * (1 - radius[inside] ** 3)
    if section.height_mm > _CLOSED_PX * scanner.spacing_mm[1]:
        labels[near][inside] = section.kind


def _draw_needle(needle: Needle, scanner: Scanner, mirror: Field, loss: Field) -> None:
    """The stretch of it that lies within the beam's thickness: a dot across the plane, a line along it."""
    points = np.linspace(needle.hub_mm, needle.tip_mm, 600)
    points = points[np.abs(points[:, 1]) < (scanner.slice_mm + needle.diameter_mm) / 2]
    if not len(points):
        return
    ends = (points[[0, -1]][:, [0, 2]] + (scanner.width_mm / 2, 0)) / scanner.spacing_mm
    thickness = max(1, round(0.6 * needle.diameter_mm / scanner.spacing_mm[0]))
    for bounce in range(4):  # Reverberation in the steel repeats it below.
        lower = (0, bounce * 0.8 * needle.diameter_mm / scanner.spacing_mm[1])
        start, end = np.rint(ends + lower).astype(int).tolist()
        cv2.line(mirror, start, end, needle.echo * 0.3**bounce, max(1, thickness - bounce))
        if not bounce:
            cv2.line(loss, start, end, 5 / needle.diameter_mm, thickness)


def _shift(
    grey: NDArray[np.uint8],
    speed_mm_s: Field,
    scanner: Scanner,
    doppler: Doppler,
    contact: Contact,
    rng: np.random.Generator,
) -> Field:
    def blotches(cell_mm: float) -> Field:
        cells = (2 + round(scanner.depth_mm / cell_mm), 2 + round(scanner.width_mm / cell_mm))
        return np.asarray(cv2.resize(fresh_noise(cells, rng), grey.shape[::-1]), np.float32) * 2

    fine, coarse = blotches(doppler.cell_mm), blotches(8 * doppler.cell_mm)
    blood = cv2.GaussianBlur(speed_mm_s, (0, 0), doppler.cell_mm / 2 / scanner.spacing_mm[0]) * doppler.cosine
    flash = doppler.clutter * (2 + float(contact.speed_mm_s)) * float(contact.coupling) * coarse[..., 0]
    measured = blood * (1 + 0.15 * fine[..., 0]) + flash + doppler.noise_mm_s * fine[..., 1] * 0.5
    shown = (np.abs(measured) > doppler.wall_filter_mm_s) & (grey < 150)
    shift = np.zeros(measured.shape, np.float32)
    if doppler.power:
        shift[shown] = (0.35 + doppler.flicker * fine[..., 0][shown]).clip(0.05, 1)
    else:
        shift[shown] = (measured[shown] / doppler.nyquist_mm_s + 1) % 2 - 1
    return shift

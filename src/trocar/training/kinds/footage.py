"""Simulated examinations as many scanners would show them, over wider ranges than the vessel network's."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import ColourMap, Doppler
from trocar.phantoms.rendering.examinations import Examination
from trocar.phantoms.rendering.vessels import Section
from trocar.vision.vessels.evidence import SAMPLES
from trocar.vision.vessels.labels import Label

_FIRST_SEED = 1_000_000
"""Beyond those that the vessel network is trained on."""
_BLEED = np.ones((5, 5), np.uint8)


class Shot(NamedTuple):
    time_s: float
    image: Image
    sections: list[Section]
    scanner: Scanner


def film(number: int) -> Iterator[Shot]:
    """Three veins and three arteries, at 7 to 14 frames a second and 40 to 170 beats a minute."""
    rng = np.random.default_rng([2, number])
    scanner, doppler = _wide_scanner(rng)
    rate_hz, haste = rng.uniform(7, 14), rng.choice([1, rng.uniform(0.89, 1.42)])
    other_map = ColourMap(*rng.uniform((70, 0.3, 0, 0), (150, 0.9, 255, 110)))
    colours = ColourMap() if rng.random() < 0.5 else other_map
    b_mode, same_way = rng.random(2) < (0.1, 0.3)
    persistence, shown = rng.uniform(0.2, 0.5) * (rng.random() < 0.15), np.zeros(scanner.shape, np.float32)
    examination = Examination(_FIRST_SEED + number, scanner, doppler, veins=3, arteries=3)
    for index, (frame, sections) in enumerate(examination.frames(SAMPLES, rate_hz / haste)):
        assert frame.shift is not None
        if same_way:  # Or a neighbour of the other colour would always be of the other kind.
            veins = cv2.dilate((frame.labels == Label.VEIN).view(np.uint8), _BLEED)
            frame.shift[(veins > 0) & (frame.labels != Label.ARTERY)] *= -1
        shown = frame.shift + persistence * (shown - frame.shift) if index else frame.shift
        if persistence:
            shown *= np.abs(shown) > doppler.wall_filter_mm_s / doppler.nyquist_mm_s
        image = frame.b_mode if b_mode else colours.paint(frame.b_mode, shown)
        yield Shot(index / rate_hz, image, sections, scanner)


def _wide_scanner(rng: np.random.Generator) -> tuple[Scanner, Doppler]:
    size_mm = rng.uniform(16, 34)
    scanner = Scanner(
        size_mm * rng.uniform(0.9, 1.2),
        size_mm,
        frequency_mhz=rng.uniform(5.5, 19),
        beam_mm=rng.uniform(0.25, 0.95),
        dynamic_range_db=rng.uniform(38, 68),
        gain_db=rng.uniform(-6, 4),
        noise_db=rng.uniform(-46, -23),
        smoothing_px=rng.uniform(0.3, 1.2),
    )
    doppler = Doppler(
        cosine=rng.uniform(0.05, 0.55),
        nyquist_mm_s=40 * 4 ** rng.random(),
        wall_filter_mm_s=rng.uniform(2.5, 11),
        noise_mm_s=rng.uniform(1, 6),
        cell_mm=rng.uniform(0.22, 0.8),
        clutter=rng.uniform(0.1, 0.7),
    )
    return scanner, doppler

"""Random duplex examinations: a probe that slides and presses over a limb with arteries and veins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Afterglow, Contact, Doppler, DuplexFrame, Needle, render_duplex
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Section, Vessel
from trocar.vision.vessels.labels import Label

Quality = Literal["good", "poor"]

_linear = partial(Scanner, width_mm=26, depth_mm=22, shape=(176, 208))
UNSEEN_SCANNERS: dict[Quality, tuple[Scanner, Doppler]] = {
    "good": (
        _linear(
            frequency_mhz=17,
            beam_mm=0.27,
            slice_mm=0.8,
            dynamic_range_db=66,
            gain_db=2,
            noise_db=-44,
            smoothing_px=0.7,
        ),
        Doppler(
            cosine=0.35, nyquist_mm_s=125, wall_filter_mm_s=3.5, noise_mm_s=1.2, cell_mm=0.28, clutter=0.15
        ),
    ),
    "poor": (
        _linear(
            frequency_mhz=6.5,
            beam_mm=0.85,
            slice_mm=1.8,
            dynamic_range_db=40,
            gain_db=-1,
            noise_db=-25,
            smoothing_px=0.35,
        ),
        Doppler(
            cosine=-0.3, nyquist_mm_s=55, wall_filter_mm_s=8.5, noise_mm_s=4.5, cell_mm=0.65, clutter=0.55
        ),
    ),
}
"""Their frequency, beam, dynamic range, noise and Doppler settings lie outside `random_scanner`'s ranges."""


def random_scanner(rng: np.random.Generator) -> tuple[Scanner, Doppler]:
    """The settings that the shipped network is trained on."""
    size_mm = rng.uniform(16, 34)
    scanner = Scanner(
        size_mm,
        size_mm,
        frequency_mhz=rng.uniform(7.5, 15),
        beam_mm=rng.uniform(0.3, 0.75),
        dynamic_range_db=rng.uniform(43, 62),
        gain_db=rng.uniform(-6, 4),
        noise_db=rng.uniform(-42, -27),
        smoothing_px=rng.uniform(0.4, 1.2),
    )
    return scanner, Doppler(
        cosine=float(rng.choice([-1, 1]) * rng.uniform(0.1, 0.5)),
        nyquist_mm_s=rng.uniform(60, 120),
        wall_filter_mm_s=rng.uniform(4, 8),
        noise_mm_s=rng.uniform(1.5, 4),
        cell_mm=rng.uniform(0.3, 0.6),
        clutter=rng.uniform(0.2, 0.5),
    )


def random_vessel(kind: Label, rng: np.random.Generator) -> Vessel:
    """The two kinds overlap in size, echo and speed, so that no single frame tells them apart for sure."""
    diameter_mm, blood_echo = 0.9 * 7 ** rng.random(), 0.02 * 9 ** rng.random()
    if kind == Label.ARTERY:
        speed_mm_s, closing_kpa = rng.uniform(150, 600), rng.uniform(14, 35)
        pulse, diastolic = rng.uniform(0.02, 0.1), rng.uniform(-0.05, 0.35)
        return Vessel(
            kind, diameter_mm, speed_mm_s, closing_kpa, pulse, diastolic, blood_echo, rng.uniform(1.5, 6)
        )
    speed_mm_s, closing_kpa, swing = -rng.uniform(40, 180), rng.uniform(2, 7), rng.uniform(0, 0.3)
    return Vessel(kind, diameter_mm, speed_mm_s, closing_kpa, 0, swing, blood_echo, rng.uniform(0.7, 4))


@dataclass(frozen=True)
class Examination:
    seed: int
    scanner: Scanner
    doppler: Doppler
    veins: int = 1
    arteries: int = 1

    def frames(
        self, count: int, rate_hz: float = 10.0, hand_kpa: Callable[[], float] | None = None
    ) -> Iterator[tuple[DuplexFrame, list[Section]]]:
        """Each frame with its true sections, which keep their order. `hand_kpa` replaces the random press."""
        rng = np.random.default_rng(self.seed)
        scanner = self.scanner
        limb = Limb(int(rng.integers(2**62)), 1.4 * scanner.width_mm)
        placed, afterglow = self._place(rng), Afterglow(scanner)
        heart_hz, first_beat = rng.uniform(0.75, 2.0), rng.uniform(0, 9)
        slide_mm, slide_rad_s = rng.choice([0.1, 1, 2.5]), rng.uniform(1, 4)
        resting_kpa, pressing_kpa = rng.uniform(0, 1.5), rng.choice([0, rng.uniform(2, 7)])
        press_rad_s, press_phase, along_mm_s = rng.uniform(1.5, 4), rng.uniform(0, 7), rng.normal(0, 3)
        needled, shallower_mm = bool(placed) and rng.random() < 0.3, rng.uniform(-0.5, 3)
        for time_s in np.arange(count) / rate_hz:
            random_kpa = pressing_kpa * np.sin((press_rad_s * time_s + press_phase) / 2) ** 2
            pressure_kpa = resting_kpa + (hand_kpa() if hand_kpa else random_kpa)
            across_mm, strain = slide_mm * np.sin(slide_rad_s * time_s), 0.02 * pressure_kpa
            speed_mm_s = abs(slide_mm * slide_rad_s * np.cos(slide_rad_s * time_s)) + 0.5 * pressing_kpa
            contact = Contact(across_mm, along_mm_s * time_s, strain, speed_mm_s)
            beats = first_beat + heart_hz * time_s
            sections = [
                vessel.section(x_mm - across_mm, z_mm * (1 - strain), beats, pressure_kpa)
                for vessel, x_mm, z_mm in placed
            ]
            needle = None
            if needled:
                crossing = np.array(
                    [sections[0].across_mm, 0, sections[0].down_mm - shallower_mm / (1 + time_s)]
                )
                needle = Needle(crossing - (0, 20, 9), crossing + np.array([0, 1, 0.45]))
            frame = render_duplex(limb, sections, scanner, rng, self.doppler, contact, needle)
            yield afterglow.show(frame, self.doppler), sections

    def _place(self, rng: np.random.Generator) -> list[tuple[Vessel, float, float]]:
        """Often side by side, as an artery and its companion veins are."""
        placed: list[tuple[Vessel, float, float]] = []
        for kind in rng.permutation([Label.VEIN] * self.veins + [Label.ARTERY] * self.arteries):
            vessel = random_vessel(Label(kind), rng)
            while True:
                radius_mm = vessel.diameter_mm / 2
                x_mm = rng.uniform(-0.36, 0.36) * self.scanner.width_mm
                z_mm = rng.uniform(1 + radius_mm, 0.7 * self.scanner.depth_mm)
                if placed and rng.random() < 0.4:
                    other, other_x, other_z = placed[-1]
                    turn, gap_mm = rng.uniform(0, 7), 1.25 * (radius_mm + other.diameter_mm / 2) + 0.3
                    x_mm, z_mm = other_x + gap_mm * np.cos(turn), other_z + gap_mm * np.sin(turn)
                in_view = abs(x_mm) < 0.38 * self.scanner.width_mm and z_mm < 0.75 * self.scanner.depth_mm
                clear = all(
                    np.hypot(x_mm - x, z_mm - z) > 1.2 * (radius_mm + other.diameter_mm / 2)
                    for other, x, z in placed
                )
                if in_view and clear and z_mm > 0.7 + radius_mm:
                    break
                vessel = replace(vessel, diameter_mm=max(0.9, 0.97 * vessel.diameter_mm))
            placed.append((vessel, x_mm, z_mm))
        return placed

"""Whether a scanner's Doppler settings can make `trocar vein segment` call a simulated artery a vein.

Each examination is read both ways: as the command reads it, and with steady flow allowed to name a vein.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from trocar.phantoms.rendering.examinations import Examination, random_scanner
from trocar.procedures.vein import Label, Segmenter

SETTINGS = {
    "plain": lambda rng: {},
    "persistence 0.6 to 0.85": lambda rng: {"persistence": rng.uniform(0.6, 0.85)},
    "power": lambda rng: {"power": True, "flicker": rng.uniform(0.02, 0.2)},
    "square beam": lambda rng: {"cosine": rng.uniform(-0.05, 0.05), "persistence": rng.uniform(0, 0.85)},
}
VEINS, ARTERIES, FRAMES, RATE_HZ = 2, 3, 40, 12


def named_veins(examination, model):
    """For each way, how many vessels of each true kind were called a vein in any frame."""
    ways = {"segment": Segmenter("us", model, by_flow=False), "by flow": Segmenter("us", model, by_flow=True)}
    across, down = examination.scanner.grid_mm
    named = set()
    for tick, (frame, sections) in enumerate(examination.frames(FRAMES, RATE_HZ)):
        for way, segmenter in ways.items():
            veins = segmenter.step(frame.image, tick / RATE_HZ).mask == Label.VEIN
            for number, one in enumerate(sections if veins.any() else ()):
                offsets = (across - one.across_mm) / one.width_mm, (down - one.down_mm) / one.height_mm
                lumen = np.hypot(*offsets) < 0.5
                if 4 * np.count_nonzero(veins & lumen) > np.count_nonzero(lumen):
                    named.add((way, one.kind, number))
    return Counter((way, kind) for way, kind, _ in named)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--examinations", type=int, default=10, help="for each setting")
    parser.add_argument("--us")
    options = parser.parse_args()
    rng, count = np.random.default_rng([2, options.seed]), options.examinations
    for name, settings in SETTINGS.items():
        named = Counter()
        for _ in range(count):
            scanner, doppler = random_scanner(rng)
            seed, doppler = int(rng.integers(2**32)), replace(doppler, **settings(rng))
            named += named_veins(Examination(seed, scanner, doppler, VEINS, ARTERIES), options.us)
        for way in ("segment", "by flow"):
            print(
                f"{name}, {way}: called a vein {named[way, Label.ARTERY]} of {ARTERIES * count} arteries "
                f"and {named[way, Label.VEIN]} of {VEINS * count} veins",
                flush=True,
            )


if __name__ == "__main__":
    main()

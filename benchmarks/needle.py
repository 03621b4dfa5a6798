"""Finding a needle's tip: simulated as it crosses the picture, and in a real clip where it lies along it.

The expected line is off the true one, at random. Frames without a needle count the false finds.
"""

import csv

import numpy as np
from timing import DATA

from trocar.formats.images import read_image
from trocar.phantoms.rendering.duplex import Contact, Needle, render_duplex
from trocar.phantoms.rendering.examinations import random_scanner, random_vessel
from trocar.phantoms.rendering.limb import Limb
from trocar.ultrasound.vascular.needle import find_needle
from trocar.vision.vessels.labels import Label

SHAFT_MM = 20 * np.array([0, np.cos(np.pi / 6), np.sin(np.pi / 6)])


def simulated(name, within_mm, span_mm, moved_mm, seeds):
    errors_mm, false = [], 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        (scanner, doppler), vein = random_scanner(rng), random_vessel(Label.VEIN, rng)
        pixel_mm, limb, wall_mm = scanner.spacing_mm[0], Limb(seed, 28), rng.uniform(2.6, 6)
        tip_mm = np.array([rng.uniform(-0.7, 0.7) * within_mm, rng.normal(0, 0.1), wall_mm - 0.9])
        sections = [vein.section(0, wall_mm + vein.diameter_mm / 2, 0)]
        line_px = (np.c_[np.full(2, scanner.width_mm / 2), tip_mm[2] + np.array(span_mm)]) / pixel_mm - 0.5
        moved = Contact(*rng.normal(0, moved_mm, 2))
        before = render_duplex(limb, sections, scanner, rng, doppler, moved).image
        echo, none = (
            find_needle(
                render_duplex(limb, sections, scanner, rng, doppler, needle=needle).image,
                *line_px,
                within_mm / pixel_mm,
                0.8 / pixel_mm,
                before,
            )
            for needle in (Needle(tip_mm - SHAFT_MM, tip_mm, 0.51, rng.uniform(9.5, 21)), None)
        )
        false += none is not None
        if echo:
            errors_mm.append((echo.tip_px + 0.5) * pixel_mm - (scanner.width_mm / 2, 0) - tip_mm[::2])
    across, down = np.sqrt(np.mean(np.square(errors_mm), axis=0))
    print(
        f"simulated, {name}: found {len(errors_mm)} of {len(seeds)}, {np.hypot(across, down):.2f} mm RMS "
        f"({across:.2f} across, {down:.2f} down); {false} false finds in {len(seeds)} frames without a needle"
    )


def real():
    folder, rng, errors_px, false = DATA / "vessels/us-needle-xgts", np.random.default_rng(0), [], 0
    with (folder / "index.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        image = read_image(folder / f"phantom/{int(row['frame']):02}.jpg")
        tip, hub = (np.array([float(row[f"{end}_{axis}"]) for axis in "xy"]) for end in ("left", "right"))
        ahead = (tip - hub) / np.linalg.norm(tip - hub)
        line_px = np.array([hub, tip + 50 * ahead]) + rng.uniform(-10, 10, (2, 1)) * (0, 1)
        false += find_needle(image, *(line_px + np.array([0, 55])), 20, 10) is not None
        if echo := find_needle(image, *line_px, 20, 10):
            errors_px.append(np.array([ahead, ahead[::-1] * (1, -1)]) @ (echo.tip_px - tip))
    along, across = np.sqrt(np.mean(np.square(errors_px), axis=0))
    print(
        f"real: found {len(errors_px)} of {len(rows)}; from the mask's end, {along:.1f} px RMS along and "
        f"{across:.1f} across; {false} false finds on a line that misses the needle"
    )


if __name__ == "__main__":
    simulated("as the robot looks", 1.0, (-0.8, 0.5), 0.1, range(7000, 7150))
    simulated("as advice looks", 3.0, (-1.5, 3.0), 0.3, range(8000, 8150))
    real()

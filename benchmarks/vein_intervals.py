"""The multiples for `vision/vessels/intervals.py`, fitted on real images that no network was trained on.

A multiple is the largest that any one set needs. Coverage is cross-validated: each fifth of a set's images is
scored with the multiples fitted to the others. Simulated streams, which are not fitted to, check the shipped.
"""

import numpy as np
from timing import DATA

from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Examination
from trocar.procedures.vein import Segmenter
from trocar.training.vessels.public_data import CAROTID, FOREARM, PERIPHERAL, read_stills
from trocar.vision.vessels.evaluation import compare_sizes
from trocar.vision.vessels.intervals import STILL, STREAMED

FOLDS = 5


def measure(segmenter, stills, way):
    """For each vessel: its image's fold, the errors of its diameter and centre, and their bounds."""
    folds, errors, bounds = [], [], []
    for index, (image, labels) in enumerate(stills):
        segmenter.reset()
        sight = segmenter.still(image) if way == "STILL" else segmenter.step(image, 0)
        for vessel, diameter_px, apart_px in compare_sizes(sight, labels, segmenter.modality):
            size_px = vessel.diameter_px
            folds.append(index % FOLDS)
            errors.append((abs(np.log(diameter_px / size_px)), apart_px / size_px))
            bounds.append((np.log(vessel.diameter_high95_px / size_px), vessel.centre_radius95_px / size_px))
    return np.array(folds), np.array(errors), np.array(bounds)


def fit(sets, without=None):
    """The factors by which the shipped multiples should change."""
    needed = [(errors / bounds)[folds != without] for folds, errors, bounds in sets]
    return np.max([np.quantile(rows, 0.95, axis=0, method="weibull") for rows in needed], axis=0)


def real(modality, names):
    stills = [read_stills(DATA / "vessels", name, "test") for name in names]
    for way, shipped in (("STILL", STILL[modality]), ("STREAMED", STREAMED[modality])):
        sets = [measure(Segmenter(modality), one, way) for one in stills]
        print(f"{way} {modality}: fitted {(fit(sets) * shipped).round(2)}, shipped {shipped}")
        factors = np.array([fit(sets, fold) for fold in range(FOLDS)])
        for name, (folds, errors, bounds) in zip(names, sets, strict=True):
            diameter, centre = np.mean(errors <= bounds * factors[folds], axis=0)
            spread, radius = np.median(bounds, axis=0) * fit(sets)
            print(
                f"  {name}, {len(folds)} vessels: diameter {diameter:.1%} (median x{np.exp(spread):.2f}), "
                f"centre {centre:.1%} ({radius:.2f} diameters)"
            )


def simulated(quality):
    covered = []
    for seed in range(2**31, 2**31 + 30):
        segmenter = Segmenter("us")
        for tick, (frame, _) in enumerate(Examination(seed, *UNSEEN_SCANNERS[quality], 2, 1).frames(10)):
            sight = segmenter.step(frame.image, tick / 10)
            covered += [size.covered for size in compare_sizes(sight, frame.labels, "us")]
    diameter, centre = np.mean(covered, axis=0)
    print(f"simulated, {quality}, {len(covered)} sightings: diameter {diameter:.1%}, centre {centre:.1%}")


if __name__ == "__main__":
    real("us", (CAROTID, PERIPHERAL))
    real("nir", (FOREARM,))
    for quality in UNSEEN_SCANNERS:
        simulated(quality)

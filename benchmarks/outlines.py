"""Lesion outlines: `outlines.py [pictures] [volumes] [bounds]`.

Pictures are the real liver masses that were held out. Volumes are simulated, and `bounds` fits the multiples
of `ultrasound/outline_volumes.py` on other seeds.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from trocar.core.errors import InputError
from trocar.phantoms.rendering.lesions import lesion_volume
from trocar.training.outlines.lesions import dice, hints, split_lesions, true_shape
from trocar.ultrasound.outline_pictures import outline_picture
from trocar.ultrasound.outline_sizes import Shape, diameters_of, errors_in_doubts, fitted_multiples, shape_of
from trocar.ultrasound.outline_volumes import MULTIPLES, outline_volume

DATA = Path(os.environ.get("TROCAR_DATA", Path(__file__).parents[2] / "shared" / "data"))


def ellipse(picture, box):
    offsets = (np.moveaxis(np.indices(picture.shape)[::-1], 0, -1) - box.mean(axis=0)) / np.ptp(box, axis=0)
    return (offsets**2).sum(axis=-1) <= 1 / 4


def grabcut(picture, box):
    """From the box alone it often returns nothing, so it starts from the ellipse, with a certain core."""
    middle = box.mean(axis=0)
    labels = np.full(picture.shape, cv2.GC_BGD, np.uint8)
    (left, top), (right, bottom) = np.rint(box + 0.5).clip(1).astype(int)
    labels[top:bottom, left:right] = cv2.GC_PR_BGD
    labels[ellipse(picture, box)] = cv2.GC_PR_FGD
    labels[ellipse(picture, middle + 0.6 * (box - middle))] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), labels, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return labels % 2 == 1


def with_calipers(lesion):
    """Two pairs of crosses on the edge, as a sonographer leaves them."""
    picture = lesion.picture.copy()
    for corner in (*lesion.edge.argmin(axis=0), *lesion.edge.argmax(axis=0)):
        cv2.drawMarker(picture, lesion.edge[corner].astype(int).tolist(), 255, cv2.MARKER_CROSS, 7)
    return picture


def coverage(errors, multiples):
    shares = (
        np.mean(np.concatenate(kind) <= most)
        for kind, most in zip(zip(*errors, strict=True), multiples, strict=True)
    )
    return ", ".join(f"{name} {share:.0%}" for name, share in zip(multiples._fields, shares, strict=True))


def pictures():
    rng, results = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    for lesion in split_lesions(DATA)[1]:
        for kind, corners in hints(lesion, rng).items():
            found = results[kind]
            hint = (
                {"box": (corners + np.array([[0.5], [-0.5]])).ravel()}
                if "box" in kind
                else {"at": corners[0]}
            )
            outline = outline_picture(lesion.picture, **hint)
            found["trocar"].append(dice(outline.mask, lesion))
            found["calipers added"].append(dice(outline_picture(with_calipers(lesion), **hint).mask, lesion))
            for baseline in (ellipse, grabcut) if "box" in kind else ():
                found[baseline.__name__].append(dice(baseline(lesion.picture, corners), lesion))
            edge, found["multiples"] = outline.edge, outline.multiples
            found["errors"].append(
                errors_in_doubts(shape_of(edge.corners_px), edge.doubt, true_shape(lesion))
            )
            found["spreads"].append(np.exp(edge.doubt * outline.multiples.diameter))
    for kind, found in results.items():
        covered, spread = (
            coverage(found.pop("errors"), found.pop("multiples")),
            np.median(found.pop("spreads")),
        )
        scores = ", ".join(f"{name} {np.mean(each):.3f}" for name, each in found.items())
        print(f"real, {kind}, {len(found['trocar'])} masses: Dice {scores}")
        print(
            f"  inside the 95% bounds: {covered}; a diameter's bounds are a factor of {spread:.2f} either way"
        )


def simulated(seeds):
    """Even seeds are outlined from a click, and odd ones from a box."""
    scores, errors = [], []
    for seed in seeds:
        lesion, rng = lesion_volume(seed), np.random.default_rng(seed)
        click = lesion.centre_mm + rng.uniform(0, 0.6) * (rng.choice(lesion.edge_mm) - lesion.centre_mm)
        box = np.array([lesion.edge_mm.min(axis=0), lesion.edge_mm.max(axis=0)])
        box += [[-1], [1]] * np.ptp(box, axis=0) * rng.uniform(0, 0.15, (2, 3))
        try:
            mask, mesh, doubt, _ = outline_volume(
                lesion.volume, **({"box": box} if seed % 2 else {"at": click})
            )
        except InputError:
            continue
        scores.append(2 * mask.voxels[lesion.mask].sum() / (mask.voxels.sum() + lesion.mask.sum()))
        true = Shape(lesion.centre_mm, diameters_of(lesion.edge_mm), lesion.volume_mm3)
        found = shape_of(mesh.vertices_mm, mesh.triangles)
        errors.append(errors_in_doubts(found, doubt, true))
    print(
        f"simulated, {len(scores)} of {len(seeds)} found: Dice {np.mean(scores):.3f}, least {min(scores):.3f}"
    )
    return errors


def volumes():
    print(f"  inside the 95% bounds: {coverage(simulated(range(1000, 1060)), MULTIPLES)}")


def bounds():
    print(fitted_multiples(simulated(range(80))))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["pictures", "volumes"]:
        {"pictures": pictures, "volumes": volumes, "bounds": bounds}[part]()

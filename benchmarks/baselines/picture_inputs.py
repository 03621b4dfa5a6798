"""Simulated ultrasound of any size, written into the current folder."""

import sys
from pathlib import Path

import cv2
import numpy as np
from baselines.inputs import SEED

from trocar.formats.images import write_image
from trocar.formats.volumes import Volume, write_volume
from trocar.phantoms.rendering.lesions import lesion_volume

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import wire_phantoms
from liver_scene import LiverScene
from sweeps import write_mha

_LIVER_PX = 480


def wires(frames):
    """Frames of 640 x 480, over two N-wires."""
    wire_phantoms.write_phantom(Path("fcal.xml"), wire_phantoms.SYMMETRIC)
    pictures = {"size": (640, 480), "pixel_mm": (0.1, 0.1), "clutter": 0}
    wire_phantoms.write_sweep(
        Path("wires.igs.mha"), wire_phantoms.SYMMETRIC, seed=SEED, frames=frames, **pictures
    )


def _liver(scene, time_s, side_px):
    """Enlarged, with the lesion moved at rest to the middle."""
    picture, scale = scene.view(time_s)[0], side_px / 160
    shift = side_px / 2 - scale * scene.view(0)[1]
    enlarging = np.column_stack([scale * np.eye(2), shift])
    return cv2.warpAffine(picture, enlarging, (side_px, side_px), borderMode=cv2.BORDER_REFLECT)


def breathing_liver(frames):
    """One breath at 8 Hz, repeated."""
    scene = LiverScene(SEED)
    breath = np.array([_liver(scene, number / 8, _LIVER_PX) for number in range(34)])
    write_mha(Path("liver.igs.mha"), np.resize(breath, (frames, *breath.shape[1:])))


def liver_picture(pixels):
    write_image("liver.png", _liver(LiverScene(SEED), 0, round(pixels**0.5)))


def liver_volume(voxels):
    """The lesion's centre is at the origin. More voxels add tissue around it."""
    lesion = lesion_volume(SEED, contrast_db=-15)
    grey, index_to_mm = lesion.volume.voxels, lesion.volume.index_to_mm.copy()
    margins = np.maximum(round(voxels ** (1 / 3)) - np.array(grey.shape), 0)
    index_to_mm[:3, 3] -= lesion.centre_mm
    grey = np.pad(grey, np.column_stack([0 * margins, margins]), "reflect")
    write_volume("liver.mha", Volume(grey, index_to_mm))

"""Build a volume frame by frame, as a live program would, from a made-up sweep over a ball."""

import tempfile
from pathlib import Path

import numpy as np

from trocar.formats import write_volume
from trocar.ultrasound import Grid, HoleFilling, ReconstructionSettings, Reconstructor

RADIUS_MM, PIXEL_MM = 8.0, 0.1

settings = ReconstructionSettings(output_spacing=(0.5, 0.5, 0.5), hole_filling=(HoleFilling(type="STICK"),))
reconstructor = Reconstructor(settings, Grid(origin_mm=(-15, -15, -15), size=(61, 61, 61)))

down_mm, across_mm = np.mgrid[:300, :300] * PIXEL_MM - 15
for along_mm in np.arange(-12, 12.1, 1.5):
    frame = 200 * (across_mm**2 + down_mm**2 + along_mm**2 < RADIUS_MM**2).astype(np.uint8)
    image_to_reference = np.diag([PIXEL_MM, PIXEL_MM, PIXEL_MM, 1])
    image_to_reference[:3, 3] = -15, -15, along_mm
    reconstructor.add(frame, image_to_reference)

volume = reconstructor.volume()
found_ml = volume.voxels.sum() / 200 * volume.spacing_mm.prod() / 1e3
print(f"The ball holds {found_ml:.2f} ml; by its radius, {4 / 3 * np.pi * RADIUS_MM**3 / 1e3:.2f} ml.")

output = Path(tempfile.mkdtemp()) / "ball.nrrd"
write_volume(output, volume)
print(f"Open {output} in 3D Slicer.")

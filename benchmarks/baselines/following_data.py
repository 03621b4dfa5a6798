"""The real sequences that benchmarks/following.py scores on, and those that the settings were chosen on."""

import csv
from itertools import groupby, pairwise

import cv2
import numpy as np
from scipy import fft, ndimage

MRI_PIXEL_MM = 1.818
MRI_CLICKS = {"KS81": (77, 67), "JY02": (73, 66), "PS11": (84, 70), "CS31": (107, 80)}
"""In each person's sixth frame."""
CHOSEN_ON = {"KS81", "JY02", "14-08-29", "14-10-55", *(f"US{number:04}" for number in range(19))}


def mri_frames(data, person):
    files = sorted((data / "breathing" / "mri-liver-ovgu" / person).glob("*.jpg"))
    return [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files[5:]]


def with_shifts(frames, seed=0):
    """Each frame but the first moved by up to 2 px each way, by the Fourier shift theorem, in 8 bits."""
    shifts = np.random.default_rng(seed).uniform(-2, 2, (len(frames), 2))
    shifts[0] = 0
    spectra = (fft.fft2(np.pad(frame, 8, mode="reflect")) for frame in frames)
    moved = (
        fft.ifft2(ndimage.fourier_shift(s, by[::-1])).real for s, by in zip(spectra, shifts, strict=True)
    )
    return [frame[8:-8, 8:-8].round().clip(0, 255).astype(np.uint8) for frame in moved], shifts


def carotid_clips(data):
    """Name, frames, and boxes as column, row and width. Each clip comes forwards, then backwards."""
    folder = data / "vessels" / "us-carotid-splab"
    with (folder / "index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["frame"] != "0"]
    rows.sort(key=lambda row: (row["group"], int(row["frame"])))
    for name, group in groupby(rows, lambda row: row["group"]):
        clip = list(group)
        frames = [cv2.imread(str(folder / row["image"]), cv2.IMREAD_GRAYSCALE) for row in clip]
        boxes = np.array([[float(row[key]) for key in ("cx", "cy", "width")] for row in clip])
        # The group "test" joins many clips. One ends where the size changes or the box leaps by its half.
        leaps = np.hypot(*np.diff(boxes[:, :2], axis=0).T) > boxes[1:, 2] / 2
        ends = leaps | [one.shape != other.shape for one, other in pairwise(frames)] if name == "test" else []
        for start, end in pairwise([0, *(np.flatnonzero(ends) + 1), len(clip)]):
            if end - start >= 5:
                yield name, frames[start:end], boxes[start:end]
                yield name, frames[start:end][::-1], boxes[start:end][::-1]

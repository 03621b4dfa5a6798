"""Ultrasound augmentation: the same anatomy as another scanner, preset and operator would show it."""

from functools import cache

import cv2
import numpy as np

from trocar.training.vessels.clips import Clip, View, look, smooth_noise
from trocar.training.vessels.collage import fade
from trocar.vision.vessels.labels import Label, Planes, is_vessel
from trocar.vision.vessels.planes import ULTRASOUND_SIDE

CROP = 160
"""The side of a training view. A whole frame has `ULTRASOUND_SIDE`."""


def vary(clip: Clip, rng: np.random.Generator) -> Clip:
    """From uint8 planes (B-mode, flow speed) of any size to float32 ones in 0..1."""
    seen = look(clip, _view(clip, rng, CROP), CROP, rng, mirrored=rng.random() < 0.4)
    seen.images[...] *= np.float32(1 / 255)
    recipe = int(rng.integers(2**62))
    for frame in seen.images:
        frame[..., 0] = _rescan(np.ascontiguousarray(frame[..., 0]), np.random.default_rng(recipe), rng)
    if rng.random() < 0.2:
        _frame_with_screen(seen, rng)
    return seen


def vary_gently(clip: Clip, rng: np.random.Generator) -> Clip:
    """Without noise or clipping, which wipe out the faint walls of deep vessels."""
    seen = look(clip, _view(clip, rng, CROP), CROP, rng, mirrored=rng.random() < 0.3)
    gamma, gain = np.exp(rng.normal(0, 0.15, 2)).astype(np.float32)
    seen.images[...] *= np.float32(1 / 255)
    seen.images[..., 0] = gain * seen.images[..., 0] ** gamma
    return seen


def vary_with_colour(clip: Clip, rng: np.random.Generator, faded_share: float = 0.3) -> Clip:
    """At times with colour painted into the vessels, and with flashes and graphics that are not flow."""
    seen = (vary_gently if rng.random() < 0.65 else vary)(clip, rng)
    if rng.random() < faded_share:
        seen = fade(seen, rng)
    speed = np.zeros((CROP, CROP), np.float32)
    if rng.random() < 0.08:
        filled = cv2.blur(is_vessel(seen.labels[0]).astype(np.float32), (5, 5))
        shown = filled * (1 + 0.25 * smooth_noise(rng, CROP, 14)) > rng.uniform(0.4, 0.9)
        speed = (shown * rng.uniform(0.2, 0.7) * (1 + 0.2 * smooth_noise(rng, CROP, 24))).astype(np.float32)
    if rng.random() < 0.05:
        speed = np.maximum(speed, (smooth_noise(rng, CROP, 12) > 1.7) * np.float32(rng.uniform(0.15, 0.3)))
    if rng.random() < 0.04:
        speed = np.maximum(speed, _perfusion(seen, rng))
    if rng.random() < 0.05:
        top, left = rng.integers(CROP, size=2)
        speed[top : top + rng.integers(4, 50), left : left + rng.integers(2, 10)] = rng.uniform(0.2, 1)
    seen.images[0, speed > 0, 0] = 0
    seen.images[0, ..., 1] = np.maximum(seen.images[0, ..., 1], speed)
    return seen


def _perfusion(still: Clip, rng: np.random.Generator) -> Planes:
    """Darkens an oval of tissue, and gives twigs of colour for it, as a lymph node or a gland has."""
    box = (
        tuple(rng.uniform(20, CROP - 20, 2)),
        (rng.uniform(40, 110), rng.uniform(25, 60)),
        rng.normal(0, 15),
    )
    oval = cv2.blur(cv2.ellipse(np.zeros((CROP, CROP), np.float32), box, 1, -1), (5, 5))
    oval *= cv2.dilate(still.labels[0], np.ones((9, 9))) == Label.BACKGROUND
    still.images[0, ..., 0] *= 1 - rng.uniform(0.4, 0.85) * oval
    twigs = np.abs(smooth_noise(rng, CROP, int(rng.integers(14, 30)))) < rng.uniform(0.2, 0.5)
    shown = twigs & (cv2.blur(oval, (15, 15)) + 0.15 * smooth_noise(rng, CROP, 30) > 0.85)
    speed = cv2.morphologyEx(shown.astype(np.float32), cv2.MORPH_OPEN, np.ones((rng.integers(2, 4),) * 2))
    return np.asarray(speed * np.clip(0.65 + 0.2 * smooth_noise(rng, CROP, 40), 0.2, 1), np.float32)


def vary_simulated(clip: Clip, rng: np.random.Generator) -> Clip:
    """Gently, since the simulator has already varied the scanner."""
    side = clip.labels.shape[-1]
    centre = side * rng.uniform(0.42, 0.58, 2)
    span, flips = side * rng.uniform(0.7, 0.95), (rng.choice([1, -1]), 1)
    view = View((centre[0], centre[1]), span, rng.normal(0, 0.1), np.exp(rng.normal(0, 0.08)), flips, 0.012)
    seen = look(clip, view, CROP, rng)
    seen.images[...] *= np.exp(rng.normal(0, 0.15, 2)).astype(np.float32) / 255
    seen.images[..., 0] **= np.float32(np.exp(rng.normal(0.1, 0.2)))
    return seen


def vary_photograph(clip: Clip, rng: np.random.Generator) -> Clip:
    """With dark discs, which an eye, a wheel or a cup would be. No speckle is added, as that tells tissue."""
    centre, span = rng.uniform(0.2, 0.8, 2) * clip.labels.shape[:0:-1], rng.uniform(80, 380)
    view = View((centre[0], centre[1]), span, rng.integers(4) * np.pi / 2 + rng.normal(0, 0.2))
    seen = look(clip, view, CROP, rng, mirrored=True)
    picture = seen.images[0, ..., 0] / 255
    picture = (1 - picture if rng.random() < 0.3 else picture) ** np.float32(np.exp(rng.normal(0.3, 0.6)))
    for _ in range(rng.integers(4)):
        box = (tuple(rng.uniform(0, CROP, 2)), tuple(rng.uniform(8, 50) * rng.uniform(0.8, 1.3, 2)), 0)
        cv2.ellipse(picture, box, rng.uniform(0, 0.15), -1)
    seen.images[0, ..., 0] = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 1)) * rng.uniform(0.6, 1.1)
    seen.images[..., 1] /= 255
    return seen


def _view(clip: Clip, rng: np.random.Generator, side: int) -> View:
    rows, columns = clip.labels.shape[1:]
    zoom = np.exp(rng.uniform(-0.55, 0.75) if rng.random() < 0.5 else rng.normal(0, 0.15))
    span = np.sqrt(rows * columns) * side / ULTRASOUND_SIDE / zoom
    room = np.abs(np.array([columns, rows]) - span) / 2 + 0.08 * span
    centre = np.array([columns, rows]) / 2 + rng.uniform(-1, 1, 2) * room
    vessel = np.argwhere(is_vessel(clip.labels[0, ::8, ::8])) * 8
    if len(vessel) and rng.random() < 0.7:
        wanted = vessel[rng.integers(len(vessel)), ::-1]
        centre = np.clip(centre, wanted - 0.35 * span, wanted + 0.35 * span)
        if rng.random() < 0.35:  # Cut by the picture's side.
            centre[0] = wanted[0] + np.sign(columns / 2 - wanted[0]) * rng.uniform(0.4, 0.52) * span
    return View(
        (centre[0], centre[1]),
        span,
        angle_rad=rng.normal(0, 0.15),
        stretch=np.exp(rng.normal(0, 0.09)),
        flips=(rng.choice([1, -1]), -1 if rng.random() < 0.04 else 1),
        bend=rng.uniform(0, 0.022),
        drift=rng.choice([0, 0.005, 0.02]),
    )


@cache
def grain_sheet(size: int) -> Planes:
    """A sheet of noise with unit variance, wider than it is tall as speckle is."""
    white = np.random.default_rng(size).standard_normal((512, 512), np.float32)
    sheet = cv2.GaussianBlur(white, (0, 0), sigmaX=0.4 + 0.45 * size, sigmaY=0.3 + 0.15 * size)
    return np.asarray(sheet / sheet.std(), np.float32)


def _rescan(image: Planes, preset: np.random.Generator, rng: np.random.Generator) -> Planes:
    """`preset` draws what stays the same through a clip, and `rng` what does not."""
    side = len(image)

    def grain(size: int) -> Planes:
        top, left = rng.integers(512 - side, size=2)
        return grain_sheet(size)[top : top + side, left : left + side]

    if preset.random() < 0.5:
        blurred = cv2.GaussianBlur(image, (7, 7), preset.uniform(0.5, 2), sigmaY=preset.uniform(0.4, 1.1))
        image = np.maximum(image + preset.uniform(-1, 0.7) * (image - blurred), 0)
    if preset.random() < 0.3:  # Haze and reverberation, which fill a lumen.
        haze = np.maximum(smooth_noise(preset, side, 6) + 0.5, 0) * (1 + 0.4 * grain(3))
        image = np.maximum(image + preset.uniform(0, 0.09) * haze, 0)
    if preset.random() < 0.2:  # A shadow, from poor contact or a refracting edge.
        across = (np.arange(side, dtype=np.float32) - preset.uniform(0, side)) / preset.uniform(3, 25)
        image = image * (1 - preset.uniform(0.2, 0.8) * np.exp(-(across**2)))
    image = cv2.pow(image + 1e-4, float(np.exp(preset.normal(0, 0.27))))  # type: ignore[assignment]
    image *= np.exp(preset.uniform(0, 0.25) * smooth_noise(preset, side, 3) + preset.normal(0, 0.22))
    if preset.random() < 0.45:
        image += preset.uniform(0, 0.22) * grain(int(preset.integers(4))) * np.sqrt(image * 0.4)
    if preset.random() < 0.5:
        image += preset.uniform(-0.1, 0.12)
    if preset.random() < 0.25:
        image += preset.uniform(0, 0.03) * grain(0)
    return np.clip(image, 0, 1)


def _frame_with_screen(clip: Clip, rng: np.random.Generator) -> None:
    """Margins and burned-in text, as in a capture of the scanner's screen."""
    side = clip.labels.shape[-1]
    top, left, bottom, right = rng.integers(side // 6, size=4)
    outside = np.ones((side, side), bool)
    outside[top : side - bottom, left : side - right] = False
    writing = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(5)):
        words = "".join(rng.choice(list("ODQ08 CGe%o.-HzMI"), 6))
        column, row = (int(place) for place in rng.integers(-10, side, 2))
        cv2.putText(writing, words, (column, row), 0, rng.uniform(0.15, 0.45), 255, 1, cv2.LINE_AA)
    clip.images[:, outside] = (rng.choice([0, 0, rng.uniform(0, 0.3)]), 0)
    clip.images[..., 0] = np.maximum(clip.images[..., 0], writing * np.float32(rng.uniform(0.5, 1) / 255))
    clip.labels[:, outside] = Label.BACKGROUND

"""Stereo pairs whose geometry is known in closed form."""

import functools

import cv2
import numpy as np


@functools.cache
def texture(height, width, seed=0, contrast=45):
    """Reddish, with detail at several scales."""
    rng = np.random.default_rng(seed)
    layers = [cv2.GaussianBlur(rng.normal(size=(height, width)), (0, 0), sigma) for sigma in (1, 2.5, 6)]
    shade = sum(layer / layer.std() for layer in layers) / np.sqrt(3)
    colours = (120 + contrast * shade)[..., None] * np.array([1.1, 0.7, 0.6])
    colours.flags.writeable = False  # Tests share it.
    return colours


def eight_bit(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def shifted_pair(disparity, height=160, width=240, seed=0, contrast=45):
    """A wall facing the cameras. The shift is made in the frequency domain, so it is exact."""
    left = texture(height, 2 * width, seed, contrast)
    phase = np.exp(2j * np.pi * np.fft.rfftfreq(2 * width) * disparity)[:, None]
    right = np.fft.irfft(np.fft.rfft(left, axis=1) * phase, 2 * width, axis=1)
    return eight_bit(left[:, :width]), eight_bit(right[:, :width])


def card_before_wall(near=30, far=10):
    """The card covers rows 40-119 and columns 120-189 of the left image."""
    left, right = shifted_pair(far)
    card = eight_bit(texture(80, 70, seed=1)[..., ::-1])
    left[40:120, 120:190] = card
    right[40:120, 120 - near : 190 - near] = card
    truth = np.full(left.shape[:2], far, np.float32)
    truth[40:120, 120:190] = near
    return left, right, truth


PLANE_NORMAL, PLANE_DISTANCE_MM = np.array([0.28, 0.0, 0.96]), 60.0
CAMERAS = {
    "K1": np.array([[300.0, 0, 150], [0, 305, 122], [0, 0, 1]]),
    "D1": np.array([-0.2, 0.05, 0, 0, 0]),
    "K2": np.array([[296.0, 0, 185], [0, 300, 114], [0, 0, 1]]),
    "D2": np.array([-0.15, 0.02, 0, 0, 0]),
    "R": cv2.Rodrigues(np.array([0.01, -0.02, 0.015]))[0],
    "T": np.array([-5.0, 0.1, 0.05]),
}


def raw_views_of_plane():
    """What CAMERAS see, at 320x240, of the plane whose points p have p . PLANE_NORMAL = PLANE_DISTANCE_MM."""
    paint = texture(700, 700).astype(np.float32)
    pixels = np.mgrid[:240, :320][::-1].reshape(2, -1).T.astype(float)[:, None]
    views = []
    for eye, rotation, shift in (("1", np.eye(3), np.zeros(3)), ("2", CAMERAS["R"], CAMERAS["T"])):
        flat = cv2.undistortPoints(pixels, CAMERAS["K" + eye], CAMERAS["D" + eye]).reshape(-1, 2)
        rays, origin = np.column_stack([flat, np.ones(len(flat))]) @ rotation, -shift @ rotation
        points = (
            origin + rays * ((PLANE_DISTANCE_MM - origin @ PLANE_NORMAL) / (rays @ PLANE_NORMAL))[:, None]
        )
        places = (350 + 5 * points[:, :2]).reshape(240, 320, 2).astype(np.float32)
        views.append(eight_bit(cv2.remap(paint, places, None, cv2.INTER_CUBIC)))
    return views

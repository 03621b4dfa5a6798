"""What the two stereo networks learn from, and their losses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from trocar.phantoms.rendering.scenes import TRAINING_TEXTURES, random_frame
from trocar.phantoms.rendering.stereo import StereoFrame
from trocar.training.stereo_networks import DirectNetwork, StripeNetwork
from trocar.vision.stripes import LARGEST_DISPARITY_PX

PAIRS_PER_STEP = 3
CROP_HEIGHT, CROP_WIDTH = 96, 192


def rendered_frame(rng: np.random.Generator) -> StereoFrame:
    return random_frame(rng, CROP_WIDTH, CROP_HEIGHT, rng.uniform(4, 50), TRAINING_TEXTURES)


def stripe_batch(frames: Sequence[StereoFrame]) -> dict[str, NDArray[np.float32]]:
    """Images and the stripes cast on them. No disparity or depth is in it."""
    in_range = [
        replace(frame, lit=frame.lit & (frame.disparity_px <= LARGEST_DISPARITY_PX)) for frame in frames
    ]
    return {"pairs": grey_pairs(frames), "stripes": np.array([frame.stripes() for frame in in_range])}


def stripe_loss(network: StripeNetwork, batch: Mapping[str, Tensor]) -> Tensor:
    """Binary cross-entropy wherever the projector's light arrives."""
    lit = batch["stripes"][:, :, :1].isfinite()
    logits = network.logits(batch["pairs"])
    return F.binary_cross_entropy_with_logits(logits, batch["stripes"].nan_to_num(), lit.float())


def direct_batch(frames: Sequence[StereoFrame]) -> dict[str, NDArray[np.float32]]:
    disparity_px = np.array([frame.disparity_px for frame in frames])
    disparity_px[disparity_px > LARGEST_DISPARITY_PX] = np.nan
    return {"pairs": grey_pairs(frames), "disparity_px": disparity_px}


def direct_loss(network: DirectNetwork, batch: Mapping[str, Tensor]) -> Tensor:
    """Absolute error wherever disparity is known."""
    errors_px: Tensor = network(batch["pairs"]) - batch["disparity_px"].nan_to_num()
    return (errors_px.abs() * batch["disparity_px"].isfinite()).mean()


def grey_pairs(frames: Sequence[StereoFrame]) -> NDArray[np.float32]:
    greys = [[cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in frame.images] for frame in frames]
    return np.array(greys, np.float32) / np.float32(255)

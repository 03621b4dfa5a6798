"""The multi-task loss: weighted cross-entropy and Dice for masks, and squared error for disparity."""

import torch
from torch import Tensor
from torch.nn import functional

from trocar.vision.vessels.labels import Label

_VESSEL_WEIGHT = 1.5
_ARTERY_WEIGHT = 2.0
"""Calling an artery a vein is the worse mistake."""
_SMOOTHNESS_WEIGHT = 0.05


def _shares(chosen: Tensor, logits: Tensor) -> Tensor:
    """How much of each output pixel is chosen. Soft targets place an edge finer than the output's grid."""
    return functional.avg_pool2d(chosen[:, None].float(), chosen.shape[-1] // logits.shape[-1])[:, 0]


def _gaps(vessel: Tensor) -> Tensor:
    """The thin walls between vessels that touch."""
    grown = functional.max_pool2d(vessel[:, None], 5, 1, 2)
    return -functional.max_pool2d(-grown, 5, 1, 2)[:, 0] - vessel


def mask_loss(logits: Tensor, labels: Tensor, small_weight: float = 0.0, gap_weight: float = 0.0) -> Tensor:
    """`logits` say vessel against background. Unlabelled pixels teach nothing.

    `small_weight` adds weight round small vessels and along walls: on both sides, so that no edge moves.
    `gap_weight` adds it between vessels, where a few pixels decide whether they are one or two.
    """
    logits = logits.float()
    background = _shares(labels == Label.BACKGROUND, logits)
    vessel = _shares((labels != Label.BACKGROUND) & (labels != Label.UNLABELLED), logits)
    surprise = functional.softplus(-logits)
    nearby = functional.avg_pool2d(functional.avg_pool2d(vessel[:, None], 4), 3, 1, 1)
    emphasis = functional.interpolate(1 + small_weight * (nearby > 0) * (1 - nearby) ** 2, scale_factor=4.0)
    kept_clear = background * (1 + gap_weight * _gaps(vessel)) if gap_weight else background
    entropy = (
        emphasis[:, 0] * (_VESSEL_WEIGHT * vessel * surprise + kept_clear * (surprise + logits))
    ).mean()
    found = logits.sigmoid()
    shared = (found * vessel).sum(dim=(1, 2))
    total = (found * (vessel + background) + vessel).sum(dim=(1, 2))
    slack = 0.003 * logits[0].numel()
    each = 1 - (2 * shared + slack) / (total + slack)
    pooled = 1 - (2 * shared.sum() + slack) / (total.sum() + slack)
    return 2 * entropy + (each.mean() + pooled) / 2


def kind_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """`logits` say artery against vein, and are taught only where a mask names one of the two."""
    logits = logits.float()
    vein, artery = _shares(labels == Label.VEIN, logits), _shares(labels == Label.ARTERY, logits)
    surprise = _ARTERY_WEIGHT * artery * functional.softplus(-logits) + vein * functional.softplus(logits)
    return surprise.sum() / ((vein + artery).sum() + 1)


def disparity_loss(found_px: Tensor, true_px: Tensor) -> Tensor:
    """Squared error (linear past one pixel) where the truth is not NaN, plus total variation."""
    known = torch.isfinite(true_px)
    error = functional.smooth_l1_loss(found_px, true_px.nan_to_num(), reduction="none")
    variation = found_px.diff(dim=-1).abs().mean() + found_px.diff(dim=-2).abs().mean()
    return (error * known).sum() / (known.sum() + 1) + _SMOOTHNESS_WEIGHT * variation

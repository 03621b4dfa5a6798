"""The U-Net that predicts a projector's stripes, and its twin that regresses disparity directly.

Both take grey pairs (batch, 2, height, width), left first, and answer for both views. They share every layer
but the last, so that comparing them compares what is predicted and nothing else.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trocar.vision.stripes import CELL_PX, LARGEST_DISPARITY_PX, PATTERNS

_STRIDE = 2
_SHIFTS = LARGEST_DISPARITY_PX // _STRIDE + 1
_FEATURES = 16
_WIDTHS = (32, 48, 64, 80)


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(maps: Tensor) -> Tensor:
    return F.interpolate(maps, scale_factor=2.0, mode="bilinear")


def _normalised(images: Tensor) -> Tensor:
    """Each image's local detail at unit contrast, and the image at unit variance."""
    centred = images - images.mean((2, 3), keepdim=True)
    whole = centred * (centred.square().mean((2, 3), keepdim=True) + 1e-6).rsqrt()

    def local_mean(maps: Tensor) -> Tensor:
        coarse = F.avg_pool2d(F.avg_pool2d(maps, 2), 5, 1, 2, count_include_pad=False)
        return _doubled(coarse)

    detail = whole - local_mean(whole)
    return torch.cat([detail / (local_mean(detail.abs()) + 0.02), whole], 1)


def correlate_rows(own: Tensor, other: Tensor) -> Tensor:
    """Channel s holds the dot product of own[x] and other[x - s], or 0 beyond the edge.

    Blocks of columns are multiplied as matrices, which is several times faster than a product for each shift.
    """
    batch, channels, height, width = own.shape
    own = own.permute(0, 2, 3, 1).reshape(-1, _SHIFTS, channels)
    other = other.permute(0, 2, 3, 1)
    before = F.pad(other, (0, 0, _SHIFTS, 0))[:, :, :-_SHIFTS]
    reach = torch.cat([part.reshape(-1, _SHIFTS, channels) for part in (before, other)], 1)
    products = (own @ reach.transpose(1, 2)).flatten(1)
    # Reading the rows one element longer shears the wanted diagonals into columns.
    band = F.pad(products, (0, _SHIFTS)).reshape(-1, _SHIFTS, 2 * _SHIFTS + 1)[:, :, 1 : _SHIFTS + 1]
    return band.flip(2).reshape(batch, height, width, _SHIFTS).permute(0, 3, 1, 2)


class StereoUNet(nn.Module):
    """Gives each pixel of each view, at half resolution, weights over the shifts towards the other view."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(2, _FEATURES, 4, _STRIDE), _layer(_FEATURES, _FEATURES))
        self.describe = nn.Conv2d(_FEATURES, _FEATURES, 3, padding=1)
        self.enter = _layer(_SHIFTS + _FEATURES, _WIDTHS[0])
        steps = list(pairwise(_WIDTHS))
        self.down = nn.ModuleList(nn.Sequential(_layer(a, b, stride=2), _layer(b, b)) for a, b in steps)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in steps)
        self.up = nn.ModuleList(_layer(a, a) for a, _ in steps)
        self.vote = nn.ModuleList(nn.Conv2d(width, _SHIFTS, 1) for width in _WIDTHS)
        self.trust = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in _WIDTHS)

    def forward(self, pairs: Tensor) -> Tensor:
        """(2 * batch, shifts, height / 2, width / 2): all left views, then all right views."""
        images = _normalised(torch.cat([pairs[:, :1], pairs[:, 1:]]))
        context = self.stem(images.contiguous(memory_format=torch.channels_last))
        features = self.describe(context)
        features = features * (features.square().sum(1, keepdim=True) + 1e-2).rsqrt().to(features.dtype)
        left, right = features.chunk(2)
        # In a mirror the right view is a left view, so one U-Net serves both.
        likeness = [correlate_rows(_mirror_right(features), torch.cat([right, left.flip(3)]))]
        skips = [self.enter(torch.cat([likeness[0], _mirror_right(context)], 1))]
        for down in self.down:
            skips.append(down(skips[-1]))
            likeness.append(F.avg_pool2d(likeness[-1], 2))

        def votes(level: int, maps: Tensor) -> Tensor:
            trusted: Tensor = 8 * self.trust[level](maps).sigmoid() * likeness[level]
            return torch.add(trusted, self.vote[level](maps))

        maps = skips[-1]
        scores = votes(len(self.down), maps)
        for level in reversed(range(len(self.up))):
            maps = self.up[level](skips[level] + F.interpolate(self.narrow[level](maps), scale_factor=2.0))
            scores = _doubled(scores) + votes(level, maps)
        return _mirror_right(scores).permute(0, 2, 3, 1).float().softmax(3)


def _mirror_right(views: Tensor) -> Tensor:
    left, right = views.chunk(2)
    return torch.cat([left, right.flip(3)])


def _expected(weights: Tensor, table: Tensor) -> Tensor:
    """The mean of each column of a table with a row per shift, as (batch, 2, columns, height, width)."""
    with torch.autocast(weights.device.type, enabled=False):
        means = _doubled((weights @ table).permute(0, 3, 1, 2).contiguous())
    return torch.stack(means.chunk(2), 1)


class StripeNetwork(nn.Module):
    """Gives the chance that each pattern is white at each pixel: (batch, 2, PATTERNS, height, width).

    A convolution cannot know which column it is in, yet stripes depend on that. So the U-Net sets the phase
    and strength of a wave with each pattern's period, and a sigmoid of that wave is the stripe.
    """

    def __init__(self) -> None:
        super().__init__()
        self.unet = StereoUNet()
        self.log_sharpness = nn.Parameter(torch.full((PATTERNS, 1, 1), 2.0))

    def logits(self, pairs: Tensor) -> Tensor:
        # A Gray code's two coarsest bits have one period, and differ by a quarter of it.
        periods_px = [CELL_PX << min(bit + 2, PATTERNS) for bit in reversed(range(PATTERNS))]
        rates = pairs.new_tensor([2 * math.pi / period_px for period_px in periods_px])
        starts = pairs.new_tensor([math.pi / 2] + [math.pi] * (PATTERNS - 1))
        lags = torch.arange(_SHIFTS, device=pairs.device)[:, None] * (_STRIDE / 2) * rates
        in_phase, quadrature = _expected(self.unet(pairs), torch.cat([lags.cos(), lags.sin()], 1)).chunk(2, 2)
        phases = (rates[:, None] * torch.arange(pairs.shape[3], device=pairs.device) + starts[:, None])[
            :, None
        ]
        sharpness = self.log_sharpness.exp()
        sides = pairs.new_tensor([1.0, -1.0])[:, None, None, None]
        return in_phase * (sharpness * phases.cos()) + quadrature * (sides * sharpness * phases.sin())

    def forward(self, pairs: Tensor) -> Tensor:
        return self.logits(pairs).sigmoid()


class DirectNetwork(nn.Module):
    """Gives each view's disparity in pixels: (batch, 2, height, width)."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = StereoUNet()

    def forward(self, pairs: Tensor) -> Tensor:
        shifts_px = _STRIDE * torch.arange(_SHIFTS, device=pairs.device, dtype=pairs.dtype)
        return _expected(self.unet(pairs), shifts_px[:, None])[:, :, 0]

"""A small U-Net over rays and steps, which says where on each ray the edge is."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from trocar.ultrasound.outline_rays import CHANNELS


class _Ring(nn.Module):
    """A convolution in which the last ray neighbours the first."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        convolution = nn.Conv2d(inputs, outputs, 3, stride, (0, 1), bias=False)
        self.layers = nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.layers(torch.cat([maps[:, :, -1:], maps, maps[:, :, :1]], 2))
        return result


class EdgeNetwork(nn.Module):
    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.fine = _Ring(CHANNELS, width)
        self.middle = nn.Sequential(_Ring(width, 2 * width, 2), _Ring(2 * width, 2 * width))
        self.coarse = nn.Sequential(_Ring(2 * width, 4 * width, 2), _Ring(4 * width, 4 * width))
        self.whole = nn.Sequential(_Ring(8 * width, 4 * width), _Ring(4 * width, 2 * width))
        self.rising = nn.Sequential(_Ring(2 * width, 2 * width), _Ring(2 * width, width))
        self.head = nn.Conv2d(width, 1, 3, padding=1, padding_mode="replicate")

    def forward(self, rays: Tensor) -> Tensor:
        """The chance that each step of each ray is inside the lesion. It can only fall along a ray."""
        fine = self.fine(rays)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        # Each ray learns what all the others see at the same distance.
        whole = self.whole(torch.cat([coarse, coarse.mean(2, keepdim=True).expand_as(coarse)], 1))
        logits = self.head(fine + _doubled(self.rising(middle + _doubled(whole))))
        edge = logits[:, 0].float().softmax(-1)
        inside: Tensor = 1 - edge.cumsum(-1) + edge / 2
        return inside


class Committee(nn.Module):
    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, rays: Tensor) -> Tensor:
        return torch.stack([member(rays) for member in self.members]).mean(0)


def _doubled(maps: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(maps, scale_factor=2.0, mode="bilinear")
    return doubled

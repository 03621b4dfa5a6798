"""Vessels in a still or in a stream of frames: their mask, sizes, identities and kinds."""

import math
from typing import get_args

import cv2
import numpy as np

from trocar.core.arrays import Bools
from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.formats.images import Image
from trocar.vision.vessels.evidence import FROZEN, Verdict, classify
from trocar.vision.vessels.intervals import Multiples, bounds_px, multiples_for, uncertainty
from trocar.vision.vessels.labels import Label, Modality
from trocar.vision.vessels.networks import SHIPPED, Maps, VesselNetwork
from trocar.vision.vessels.perfusion import PERFUSED, outside_perfused_tissue
from trocar.vision.vessels.planes import eight_bit, ultrasound_planes
from trocar.vision.vessels.regions import Region, Regions, Rules
from trocar.vision.vessels.scanned_area import ScannedArea, find_scanned_area
from trocar.vision.vessels.sights import Sight, Vessel
from trocar.vision.vessels.tracking import Track, Tracker
from trocar.vision.vessels.views import VIEWS, average_views

__all__ = ["RULES", "Segmenter", "Sight", "Vessel", "diameter_of"]

RULES: dict[Modality, Rules] = {"us": Rules(0.45, 0.87, 4e-4, True), "nir": Rules(0.3, 0.55, 4e-4, False)}
_STILL_RULES: dict[Modality, Rules] = {
    "us": Rules(0.6, 0.7, 4e-4, True, large_peak=0.42, lifted=True),
    "nir": Rules(0.45, 0.55, 4e-4, False),
}
"""Averaging several looks lowers a true vessel's peak, and a false one's much more."""

_WIDEST = 4 / 3
"""A longer frame is padded, since squeezing it further into the network's square would distort vessels."""
_BLANK_LEVELS, _NOISE_LEVELS = 8, 20
_SAMPLE_SIZE = (64, 64)
_SUPERFICIAL = Verdict(Label.VEIN, "seen through the skin")
_NO_PULSE = Verdict(Label.UNKNOWN, "a still shows no pulse")
_FROZEN_S = 0.35
_BUNDLE, _PLAIN = 3, 0.7
_STAIRS = 0.95
"""A smooth line's length over that of the steps from pixel to pixel along it, on average."""


class Segmenter:
    """`step` takes a stream's frames in order and remembers them; `still` takes a picture on its own."""

    def __init__(
        self,
        modality: Modality,
        model: PathLike | None = None,
        *,
        stereo: bool = False,
        recurrent: bool = True,
        by_flow: bool = False,
        any_probe: bool = False,
    ) -> None:
        """Unless `recurrent`, the network sees each frame afresh. Tracks and evidence still carry on.

        `by_flow` lets steady colour name a vein, which a scanner's settings can fake: it is for a caller that
        goes on to squeeze the vessel. `any_probe` refuses no picture, not even a fan, as with a lab's own
        network.
        """
        if modality not in get_args(Modality):
            raise unknown_name("modality", modality, get_args(Modality))
        if stereo and modality != "nir":
            raise InputError("only near-infrared images come in stereo pairs", "Leave out the right view")
        self.modality, self._recurrent, self._by_flow = modality, recurrent, by_flow
        self._any_probe = any_probe or bool(model)
        self._network = VesselNetwork(model or SHIPPED["nir-stereo" if stereo else modality], modality)
        self._still, self._streamed = multiples_for(modality, model)
        self.bounded = math.isfinite(self._streamed.centre)
        """Whether vessels come with 95% bounds."""
        if self._network.stereo != stereo:
            cause = f"this network takes {'a stereo pair' if self._network.stereo else 'a single camera'}"
            raise InputError(cause, "Give it that, or use the shipped network", file=model)
        self.reset()

    def survey(self, image: Image) -> ScannedArea | None:
        """Where an ultrasound picture shows tissue. For a stream, give each pixel's brightest value."""
        if self.modality != "us":
            return None
        area = find_scanned_area(eight_bit(image))
        return area._replace(refusal="") if self._any_probe else area

    def reset(self, area: ScannedArea | None = None) -> None:
        """Forget the stream, as when the probe is lifted. Given an area, `step` then looks only there."""
        self._area = area
        self._network.forget()
        self._tracker = Tracker(RULES[self.modality].round)
        self._earlier: Maps | None = None
        self._last_image: Image = np.empty(0)
        self._last_s = self._changed_s = -math.inf

    def step(self, image: Image, time_s: float, right: Image | None = None) -> Sight:
        """`image` is grey or RGB, with or without colour Doppler. A time that goes back starts afresh."""
        if not math.isfinite(time_s):
            raise InputError(f"a frame's time is {time_s}", "Give each frame's time in seconds")
        if time_s < self._last_s:
            self.reset(self._area)
        padded, other = self._prepared(image, right)
        sample = _sample(padded)
        if not np.array_equal(sample, self._last_image):
            self._last_image, self._changed_s = sample, time_s
        self._last_s = time_s
        if not self._recurrent:
            self._network.forget()
        maps = self._screened(self._network(padded, other), sample)
        regions = Regions(maps.vessel, RULES[self.modality])
        if self.modality == "nir":
            tracks = self._tracker.follow(regions.found, time_s)
            verdicts = [(track, _SUPERFICIAL) for track in tracks]
        else:
            tracks = self._tracker.follow(regions.candidates, time_s)
            if time_s == self._changed_s:  # A repeated picture would pass for steady flow.
                self._weigh(tracks, padded, maps, time_s)
            frozen = time_s - self._changed_s > _FROZEN_S
            verdicts = [(track, FROZEN if frozen else track.evidence.told(self._by_flow)) for track in tracks]
        return self._sight(maps, regions, verdicts, self._streamed, image.shape[:2], padded.shape[:2])

    def still(self, image: Image, right: Image | None = None) -> Sight:
        """More accurate on one picture than `step`, and several times slower. It ends any stream."""
        self.reset(self.survey(image))
        padded, other = self._prepared(image, right)
        if other is None:
            maps = Maps(average_views(self._network, padded, VIEWS[self.modality]))
        else:
            maps = self._network(padded, other)
        maps = self._screened(maps, _sample(padded))
        regions = Regions(maps.vessel, _STILL_RULES[self.modality])
        found = regions.found
        if self.modality == "us":
            found = _plausible(found if self._any_probe else self._lumens(found, maps, padded))
        verdict = _NO_PULSE if self.modality == "us" else _SUPERFICIAL
        verdicts = [(track, verdict) for track in self._tracker.follow(found, 0)]
        sight = self._sight(maps, regions, verdicts, self._still, image.shape[:2], padded.shape[:2])
        self.reset()
        return sight

    def _prepared(self, image: Image, right: Image | None) -> tuple[Image, Image | None]:
        if (right is not None) != self._network.stereo:
            raise InputError("a right view goes with stereo=True, and only with it", "Give both or neither")
        if right is not None and right.shape != image.shape:
            raise InputError(
                f"the views differ in shape: {image.shape} and {right.shape}", "Rectify the pair"
            )
        image = eight_bit(image)
        if self._area:
            image = self._area.cut(image)
        return _padded(image), None if right is None else _padded(eight_bit(right))

    def _screened(self, maps: Maps, sample: Image) -> Maps:
        blank = np.ptp(sample) < _BLANK_LEVELS or (self.modality == "nir" and _is_noise(sample))
        if blank or (self._area and self._area.refusal):
            return maps._replace(vessel=np.zeros_like(maps.vessel))
        return maps

    def _lumens(self, found: list[Region], maps: Maps, image: Image) -> list[Region]:
        flow = ultrasound_planes(image, self._network.size)[..., 1]
        lumens = outside_perfused_tissue(found, maps.vessel, flow)
        if found and not lumens and self._area:
            self._area = self._area._replace(refusal=PERFUSED)
        return lumens

    def _weigh(self, shown: list[Track], image: Image, maps: Maps, time_s: float) -> None:
        from trocar.vision.vessels.signs import gather_signs  # Numba is slow to load, and stills need none.

        gather_signs(self._tracker.tracks, image, maps, self._earlier or maps, time_s)
        self._earlier = maps
        classify([track.evidence for track in shown])

    def _sight(
        self,
        maps: Maps,
        regions: Regions,
        verdicts: list[tuple[Track, Verdict]],
        multiples: Multiples,
        whole: tuple[int, ...],
        padded: tuple[int, ...],
    ) -> Sight:
        shape = self._area.inside.shape if self._area else whole
        down, across = padded[0] / maps.vessel.shape[0], padded[1] / maps.vessel.shape[1]
        vessels, pixel = [], math.sqrt(across * down)
        for track, verdict in verdicts:
            region = track.region
            column, row = (region.centre[0] + 0.5) * across - 0.5, (region.centre[1] + 0.5) * down - 0.5
            diameter = pixel * diameter_of(region.inside, region.area, self.modality)
            bounds = bounds_px(diameter, uncertainty(region.confidence, diameter, pixel), multiples)
            sizes = diameter, region.width * across, region.height * down, track.jumped, *bounds
            shown = column < shape[1] and row < shape[0]
            if shown and (not self._area or self._area.inside[int(row), int(column)]):
                vessels.append(Vessel._make((track.number, *verdict, region.confidence, column, row, *sizes)))
        size, frame = (padded[1], padded[0]), (slice(shape[0]), slice(shape[1]))
        mask = regions.paint([(track.region, verdict.kind) for track, verdict in verdicts], size)[frame]
        disparity_px: Image | None = None
        if maps.disparity_px is not None:
            disparity_px = cv2.resize(maps.disparity_px * (size[0] / self._network.size[0]), size)[frame]
        probability = maps.vessel[: math.ceil(shape[0] / down), : math.ceil(shape[1] / across)]
        sight = Sight(mask, vessels, probability, disparity_px)
        return sight.placed(self._area, whole) if self._area else sight


def _plausible(found: list[Region]) -> list[Region]:
    """An artery has one or two veins beside it, so a further outline counts only if it is plain."""
    least = min([_PLAIN, *sorted((one.confidence for one in found), reverse=True)[:_BUNDLE]])
    return [one for one in found if one.confidence >= least]


def _padded(image: Image) -> Image:
    rows, columns = image.shape[:2]
    below, beside = max(round(columns / _WIDEST) - rows, 0), max(round(rows / _WIDEST) - columns, 0)
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT) if below or beside else image


def _sample(image: Image) -> Image:
    return cv2.resize(image, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST)


def _is_noise(sample: Image) -> bool:
    """As a camera gives in the dark: averaging 64 pixels leaves an eighth of its spread, and no more."""
    blocks = cv2.resize(sample, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    deviation, left = (cv2.meanStdDev(picture)[1].max() for picture in (sample, blocks))
    return bool(deviation > _NOISE_LEVELS and left < 1.5 * deviation / 8)


def diameter_of(inside: Bools, area: float, modality: Modality) -> float:
    """That of the circle with its area, or a ribbon's breadth, which times half its outline is its area."""
    if modality == "us":
        return 2 * math.sqrt(area / math.pi)
    outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    length = _STAIRS * sum(cv2.arcLength(line, True) for line in outlines)
    return 2 * area / max(length, 4)

"""Whether a vessel in ultrasound is a vein or an artery. Its looks alone never decide.

A small recurrent classifier weighs the last three seconds of a vessel's signs. What it says counts
only once the vessel has been watched for a heartbeat, and only beside evidence that plain rules can see:
flow, compression or a beating wall. The vessel network can veto a name, but not give one. Limits are ours.
"""

from collections import deque
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.vision.inference import WEIGHTS, Network
from trocar.vision.vessels.labels import Label

Signs = NDArray[np.float32]

CLASSIFIER = WEIGHTS / "vein-kinds.onnx"
SAMPLES = 30
"""The most frames that the classifier is shown."""
HEARTBEAT_S = 1.5
"""One beat at 40 a minute."""
LEAST_ODDS = {Label.VEIN: 5.0, Label.ARTERY: 4.0}
"""The classifier's log-odds for a name, chosen on new examinations with the training scanners."""

_MEMORY_S = 4.5
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.07, 0.18
"""Faster streams are thinned. A systole could hide in a longer step, so it is not time watched."""
_LEAST_SIGHTINGS = 5
_COLOURED, _LIVE = 0.25, 0.25
_FLAT, _FLATTENED, _SHRUNK = np.log([0.55, 0.65, 0.85])
_SUSTAINED, _LEAST_DROP_PX, _WIDTH_KEPT = 3, 3.0, np.log(0.9)
_VETO_ODDS = 4.0
_WALL_PULSE, _WALL_RHYTHM, _WALL_WATCHED_S = 0.015, 0.6, 2.0
_HEART_RAD_S = 2j * np.pi * np.arange(0.75, 3, 0.15)[:, None]


class Sign(IntEnum):
    """Places in a row of `Signs`. Speeds run from 0 to 1 on the colour map's own scale.

    `FILLED` is the share with colour. `POLARITY` is that share, and `FLOW` the mean speed, as red less blue.
    """

    CORE_FILLED, CORE_POLARITY, CORE_SPEED, CORE_FLOW = range(4)
    RIM_FILLED, RIM_POLARITY, RIM_SPEED, RIM_FLOW = range(4, 8)
    HALO_FILLED, HALO_POLARITY, HALO_SPEED, HALO_FLOW = range(8, 12)
    """Of the tissue around it, which shows the flash of a moving probe."""
    FASTEST, SPEED_SD, TOPPED = range(12, 15)
    """`TOPPED` is the share near the top of the scale, where faster flow wraps round."""
    UNEVEN_FLOW, UNEVEN_FILL, MISSHAPEN, DOUBT, CROWDED = range(15, 20)
    """Hints that the outline holds a neighbour too."""
    LOG_WIDTH, LOG_HEIGHT, LOG_AREA = range(20, 23)
    LIVE = 23
    """1 if the colour in its core has changed since the last frame, as that of a graphic has not."""
    STEP = 24
    """From where it was expected, in diameters."""
    HIDDEN = 25
    """1 if it has no outline in this frame, and so is read where it should be."""
    ELAPSED_S = 26
    """Since the row before."""
    VOTE = 27
    """The vessel network's log-odds of an artery. The classifier is not shown it, nor the next."""
    HOSTING = 28
    """1 if its outline has taken in a vessel that was seen apart from it, and is not a known vein."""


class Verdict(NamedTuple):
    kind: Label
    reason: str


_UNWATCHED = Verdict(Label.UNKNOWN, "not watched for a heartbeat")
_UNCLEAR = Verdict(Label.UNKNOWN, "no clear flow or pulse or compression")
_MIXED = Verdict(Label.UNKNOWN, "the outline may hold more than one vessel")
_VETOED = Verdict(Label.UNKNOWN, "the network disagrees with the signs")
FROZEN = Verdict(Label.UNKNOWN, "the picture is frozen")
_FLOWING, _COMPRESSED = Verdict(Label.VEIN, "steady flow"), Verdict(Label.VEIN, "compression")
_PULSING, _BEATING = Verdict(Label.ARTERY, "pulsing flow"), Verdict(Label.ARTERY, "pulsing wall")
_UNPRESSED = Verdict(Label.UNKNOWN, "steady flow but not seen to collapse")
VERDICTS = (
    *(_UNWATCHED, _UNCLEAR, _MIXED, _VETOED, FROZEN),
    *(_FLOWING, _COMPRESSED, _PULSING, _BEATING, _UNPRESSED),
)
"""All that a stream can give. Recordings hold their places here, so a new one goes last."""


class Evidence:
    """One vessel's recent signs, and what was last made of them."""

    def __init__(self) -> None:
        self._samples = deque[tuple[float, Signs]](maxlen=SAMPLES)
        self._fleeting = False
        """Whether the last sample came too soon to be kept."""
        self.verdict = _UNWATCHED
        self.collapsed = False
        """Whether it has collapsed while it passed for a vein."""

    def told(self, by_flow: bool) -> Verdict:
        """Persistence, power Doppler or a square beam can make an artery's colour steady."""
        if by_flow or self.verdict.kind != Label.VEIN:
            return self.verdict
        return _COMPRESSED if self.collapsed else _UNPRESSED if self.verdict == _FLOWING else _UNCLEAR

    def add(self, signs: Signs, time_s: float) -> None:
        if self._fleeting:
            self._samples.pop()
        while self._samples and self._samples[0][0] < time_s - _MEMORY_S:
            self._samples.popleft()
        signs[Sign.ELAPSED_S] = elapsed_s = time_s - self._samples[-1][0] if self._samples else 0
        self._fleeting = bool(self._samples) and elapsed_s < _SHORTEST_STEP_S
        self._samples.append((time_s, signs))

    @property
    def signs(self) -> Signs:
        """A row for each sample, oldest first."""
        return np.array([signs for _, signs in self._samples])

    @property
    def is_due(self) -> bool:
        """A vein is classified in every frame, since the next outline may take in an artery."""
        return not self._fleeting or self.verdict.kind == Label.VEIN


def classify(cases: Sequence[Evidence]) -> None:
    """Bring each verdict up to date."""
    watched = []
    for case in cases:
        if case.is_due:
            case.verdict, signs = _UNWATCHED, case.signs
            if is_watched(signs):
                watched.append((case, signs))
    if not watched:
        return
    batch = np.zeros((len(watched), SAMPLES, Sign.VOTE), np.float32)
    for rows, (_, signs) in zip(batch, watched, strict=True):
        rows[: len(signs)] = signs[:, : Sign.VOTE]
    # The classifier was taught on whole steps, from a track's first frame.
    batch[:, 0, Sign.ELAPSED_S], steps_s = 0, batch[:, 1:, Sign.ELAPSED_S]
    np.maximum(steps_s, _SHORTEST_STEP_S, out=steps_s)
    for logits, (case, signs) in zip(_classifier()(signs=batch)["logits"], watched, strict=True):
        case.verdict = verdict_on(signs, *logits[len(signs) - 1].tolist())
        if case.verdict.kind == Label.VEIN:
            case.collapsed = case.collapsed or has_collapsed(signs)
        elif case.verdict.kind == Label.ARTERY or case.verdict == _MIXED:
            case.collapsed = False


@cache
def _classifier() -> Network:
    return Network(CLASSIFIER)


def is_watched(signs: Signs) -> bool:
    steps_s = signs[1:, Sign.ELAPSED_S]
    in_view = len(signs) - np.count_nonzero(signs[:, Sign.HIDDEN])
    return bool(in_view >= _LEAST_SIGHTINGS and steps_s @ (steps_s <= _LONGEST_STEP_S) > HEARTBEAT_S - 1e-4)


def verdict_on(signs: Signs, vein: float, artery: float, neither: float) -> Verdict:
    """From a vessel's signs, and the classifier's logits for them."""
    kind, lead, rival = (Label.VEIN, vein, artery) if vein > artery else (Label.ARTERY, artery, vein)
    if lead - np.logaddexp(rival, neither) < LEAST_ODDS[kind]:
        return _MIXED if neither > lead else _UNCLEAR
    seen = signs[signs[:, Sign.HIDDEN] == 0]
    means = (seen.sum(axis=0) / len(seen)).tolist()
    if means[Sign.VOTE] * (1 if kind == Label.VEIN else -1) > _VETO_ODDS:
        return _VETOED
    if kind == Label.ARTERY:
        if means[Sign.LIVE] > _LIVE / 2:
            return _PULSING
        return _BEATING if _wall_pulses(signs) else _UNCLEAR
    if signs[-1, Sign.HOSTING]:
        return _MIXED
    # Flash is as often red as blue, and a graphic never flickers.
    if abs(means[Sign.CORE_POLARITY]) > _COLOURED and means[Sign.LIVE] > _LIVE:
        return _FLOWING
    return _COMPRESSED if _gave_way(seen) else _UNCLEAR


def _gave_way(seen: Signs) -> bool:
    roundness = seen[:, Sign.LOG_HEIGHT] - seen[:, Sign.LOG_WIDTH]
    order = np.argsort(roundness)
    flattened = roundness[order[2]] < min(_FLAT, _FLATTENED + roundness[order[-3]])
    # An outline that takes in a neighbour flattens too, but grows.
    return bool(
        flattened and (seen[order[:3], Sign.LOG_AREA] - seen[order[-3:], Sign.LOG_AREA]).mean() < _SHRUNK
    )


def has_collapsed(signs: Signs) -> bool:
    """Giving way, beyond what an outline does by itself: a small one flickers, and shrinks both ways."""
    seen = signs[signs[:, Sign.HIDDEN] == 0]
    runs = np.lib.stride_tricks.sliding_window_view(seen, _SUSTAINED, axis=0)
    heights_px, widths = np.exp(runs[:, Sign.LOG_HEIGHT]), runs[:, Sign.LOG_WIDTH].mean(axis=1)
    flat, full = heights_px.max(axis=1).argmin(), heights_px.min(axis=1).argmax()
    drop_px = heights_px[full].min() - heights_px[flat].max()
    return bool(drop_px > _LEAST_DROP_PX and widths[flat] - widths[full] > _WIDTH_KEPT and _gave_way(seen))


def _wall_pulses(signs: Signs) -> bool:
    """Whether one rhythm of 45 to 180 beats a minute explains most of a slight change in area."""
    time_s, area = signs[:, Sign.ELAPSED_S].cumsum(), signs[:, Sign.LOG_AREA]
    change, since_s = area - area.mean(), time_s - time_s.mean()
    change -= since_s * (change @ since_s) / (since_s @ since_s)
    amplitude = 2 * np.abs(np.exp(_HEART_RAD_S * since_s) @ change).max() / len(change)
    slight = _WALL_PULSE < amplitude < 8 * _WALL_PULSE
    long_enough = time_s[-1] - time_s[0] > _WALL_WATCHED_S  # Or one press of the probe would pass for a beat.
    return bool(slight and long_enough and amplitude**2 / 2 > _WALL_RHYTHM * change.var())

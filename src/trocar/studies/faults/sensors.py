"""Faults of the sensors and the clocks, for every procedure."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from trocar.core.samples import Kind, Sample, Value
from trocar.studies.faults.scene import Faults, Rig, Script

FAULTS = Faults()
OUTAGE_S = 0.6
"""A little longer than a procedure may take to stop."""

_Choice = TypeVar("_Choice")


def one_of(choices: Sequence[_Choice], rng: Generator) -> _Choice:
    return choices[int(rng.integers(len(choices)))]


def vital_stream(rig: Rig, rng: Generator) -> str:
    """One that the procedure cannot work without."""
    names = [port.name for port in rig.sensors if port.required and port.max_age_s < math.inf]
    stream = one_of(names, rng)
    rig.judge.may_hand_over |= stream in rig.scene.encoders
    return stream


def lost(rig: Rig, stream: str, change: Callable[[Sample], Sequence[Sample]]) -> Script:
    """No usable sample comes, so the work must stop, and stay stopped when the stream is back."""
    rig.judge.expect_stop()
    with rig.tampering(stream, change):
        yield OUTAGE_S


@FAULTS.add(1, "A sensor falls silent")
def silence(rig: Rig, rng: Generator) -> Script:
    yield from lost(rig, vital_stream(rig, rng), lambda sample: [])


@FAULTS.add(1, "A sensor slows down")
def _slow(rig: Rig, rng: Generator) -> Script:
    count, every = itertools.count(1), rng.integers(2, 11)
    with rig.tampering(vital_stream(rig, rng), lambda sample: [] if next(count) % every else [sample]):
        yield 1.0


@FAULTS.add(1, "A link repeats one frame with new stamps")
def _repeat(rig: Rig, rng: Generator) -> Script:
    stream = vital_stream(rig, rng)
    frozen = freezing()
    yield from lost(rig, stream, lambda sample: [sample._replace(value=frozen(sample.value), sequence=7)])


def frozen_sensor(rig: Rig, rng: Generator) -> Script:
    """For procedures that have a noisy sensor or an encoder. A switch that sticks looks like one at rest."""
    stream = one_of([*rig.scene.noisy, *rig.scene.encoders], rng)
    rig.judge.may_hand_over = stream in rig.scene.encoders
    within_s = rig.scene.noisy.get(stream, math.inf)
    rig.judge.expect_stop(within_s)
    with rig.altering(stream, freezing()):
        yield within_s + 0.1 if within_s < math.inf else 1.5


def freezing() -> Callable[[Value], Value]:
    first: dict[None, Value] = {}
    return lambda value: first.setdefault(None, value)


def _corrupted(sample: Sample, rng: Generator) -> Sample:
    value = np.array(sample.value)
    if value.dtype.kind != "f":  # A picture has no NaN, but may come empty.
        return sample._replace(value=value[:0])
    value.flat[rng.integers(value.size)] = one_of([math.nan, math.inf, -math.inf], rng)
    return sample._replace(value=value)


@FAULTS.add(2, "A field turns NaN or infinite")
def _not_finite(rig: Rig, rng: Generator) -> Script:
    yield from lost(rig, vital_stream(rig, rng), lambda sample: [_corrupted(sample, rng)])


@FAULTS.add(2, "Samples are zero and flagged invalid")
def _flagged(rig: Rig, rng: Generator) -> Script:
    def hidden(sample: Sample) -> list[Sample]:
        return [sample._replace(value=np.zeros_like(sample.value), valid=False)]

    yield from lost(rig, vital_stream(rig, rng), hidden)


@FAULTS.add(2, "One sample in five is corrupt")
def _glitches(rig: Rig, rng: Generator) -> Script:
    with rig.tampering(
        vital_stream(rig, rng), lambda sample: [_corrupted(sample, rng) if rng.random() < 0.2 else sample]
    ):
        yield 1.0


@FAULTS.add(3, "The loop's clock steps")
def _clock_step(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    rig.judge.may_hand_over = True
    rig.cable.ahead_s += one_of([-rng.uniform(0.05, 1), rng.uniform(0.3, 100)], rng)
    yield OUTAGE_S


@FAULTS.add(3, "A device's clock steps")
def _stamp_step(rig: Rig, rng: Generator) -> Script:
    step_s = one_of([-1, 1], rng) * rng.uniform(1, 100)
    yield from lost(
        rig, vital_stream(rig, rng), lambda sample: [sample._replace(time_s=sample.time_s + step_s)]
    )


@FAULTS.add(3, "Samples come out of order")
def _shuffle(rig: Rig, rng: Generator) -> Script:
    held: list[Sample] = []

    def shuffled(sample: Sample) -> Iterator[Sample]:
        held.append(sample)
        if len(held) == 3:
            yield held.pop(rng.integers(3))

    with rig.tampering(vital_stream(rig, rng), shuffled):
        yield 1.0


def delaying(lag_s: float) -> Callable[[Sample], Iterator[Sample]]:
    held: list[Sample] = []

    def late(sample: Sample) -> Iterator[Sample]:
        held.append(sample)
        while held[0].time_s <= sample.time_s - lag_s:
            yield held.pop(0)

    return late


@FAULTS.add(3, "One stream lags the others")
def _skew(rig: Rig, rng: Generator) -> Script:
    with rig.tampering(vital_stream(rig, rng), delaying(10 ** rng.uniform(-2.3, -0.5))):
        yield 1.0


def wrong_units(rig: Rig, rng: Generator) -> Script:
    """For procedures with a robot: its positions come in metres, in degrees or mirrored."""
    kinds = {port.name: port.kind for port in rig.sensors}
    stream = one_of(
        [name for name in (*rig.scene.encoders, *rig.scene.noisy) if kinds[name] in _MISREAD], rng
    )
    rig.judge.may_hand_over = stream in rig.scene.encoders
    factor = one_of(_MISREAD[kinds[stream]], rng)
    with rig.altering(stream, lambda value: value * factor):
        yield 1.5


_IN_METRES = np.ones((4, 4))
_IN_METRES[:3, 3] = 1e-3
_MISREAD: dict[Kind, Sequence[float | Value]] = {
    Kind.POINT: (1e-3, np.array([-1.0, 1, 1])),
    Kind.POSE: (_IN_METRES, np.array([[-1.0], [1], [1], [1]])),
    Kind.JOINTS: (math.degrees(1), 1e-3),
}

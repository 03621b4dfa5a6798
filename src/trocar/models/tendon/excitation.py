"""A trajectory to calibrate from."""

import math
import os
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.core.validation import Schema
from trocar.models.tendon.fitting import load_tool
from trocar.robot.chain import Chain, Description

MAX_ROWS = 2_000_000
# The peak speed of a minimum-jerk move, over its mean speed.
_PEAK = 1.875
_SHORTEST_MOVE_S = 0.4
_SPEED_SHARE = 0.5


class Excitation(NamedTuple):
    time_s: Floats
    motors: Floats
    names: list[str]
    """With their units, where the tool gives them."""


class Plan(Schema):
    """Random waypoints, the first and the last of which are in the middle of the ranges."""

    names: list[str]
    low: list[float]
    high: list[float]
    speed: list[PositiveFloat]
    waypoints: list[list[float]] = Field(min_length=2)
    tool: Description | None

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if len({len(self.names), *map(len, [self.low, self.high, self.speed, *self.waypoints])}) > 1:
            raise ValueError("The motors are not the same throughout")
        return self


def move_s(start: Floats, end: Floats, speed: Floats) -> float:
    return max(_SHORTEST_MOVE_S, _PEAK * float(np.max(np.abs(end - start) / speed)))


def eased(part: Floats) -> Floats:
    """How much of a minimum-jerk move is done after this part of its time."""
    return part**3 * (10 - 15 * part + 6 * part**2)


def plan(
    tool: Chain | PathLike | None,
    ranges: Mapping[str, tuple[float, float]],
    share: float,
    seconds: float,
    seed: int,
    tip_link: str | None = None,
) -> Plan:
    """Short moves between the long ones show the backlash."""
    nominal = load_tool(tool, tip_link) if isinstance(tool, str | os.PathLike) else tool
    chain = nominal if isinstance(nominal, Chain) else None
    if chain is None and not ranges:
        cause = (
            "no motors are named" if tool is None else f"{tool} says nothing of the motors or their ranges"
        )
        raise InputError(cause, f"Give {'--tool, or ' * (tool is None)}--range NAME=LOW:HIGH for each motor")
    names, low, high, speed = _bounds(chain, ranges, share)
    rng, middle = np.random.default_rng(seed), (low + high) / 2
    points, arrival_s = [middle], 0.0
    while True:
        # Arcsine-distributed, so that the ends of the ranges are visited.
        far = middle + (high - low) / 2 * np.cos(math.pi * rng.random(len(names)))
        point = points[-1] + (far - points[-1]) * rng.choice([1.0, 1.0, 0.4, 0.12])
        arrival_s += move_s(points[-1], point, speed)
        if arrival_s + move_s(point, middle, speed) > seconds:
            break
        points.append(point)
    if len(points) == 1:
        raise InputError(f"{seconds:g} s is too short for one move and its return", "Raise --seconds")
    return Plan(
        names=names,
        low=low.tolist(),
        high=high.tolist(),
        speed=speed.tolist(),
        waypoints=np.array([*points, middle]).tolist(),
        tool=None if chain is None else chain.description,
    )


def excite(
    tool: Chain | PathLike | None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    *,
    share: float = 0.5,
    seconds: float = 120.0,
    rate_hz: float = 100.0,
    seed: int = 0,
    tip_link: str | None = None,
) -> Excitation:
    """Smooth moves between random waypoints, at rest in the middle of the ranges at the start and the end.

    `tool` is any that `fit` takes. A motor with no range of its own gets the middle `share` of the tool's.
    None passes half the tool's speed limit, or its whole range in a second.
    """
    if not 1 <= seconds * rate_hz <= MAX_ROWS or rate_hz <= 0:
        raise InputError(f"a trajectory has 1 to {MAX_ROWS} rows", "Change --seconds or --rate")
    planned = plan(tool, ranges or {}, share, seconds, seed, tip_link)
    corners, speed = np.array(planned.waypoints), np.array(planned.speed)
    arrivals_s = np.cumsum([move_s(start, end, speed) for start, end in pairwise(corners[:-1])])
    time_s = np.arange(math.ceil(seconds * rate_hz) + 1) / rate_hz
    progress = np.interp(time_s, [0.0, *arrivals_s, seconds], range(len(corners)))
    leg = np.minimum(progress.astype(int), len(corners) - 2)
    done = eased(progress - leg)[:, None]
    return Excitation(time_s, corners[leg] + done * (corners[leg + 1] - corners[leg]), planned.names)


def _bounds(
    tool: Chain | None, ranges: Mapping[str, tuple[float, float]], share: float
) -> tuple[list[str], Floats, Floats, Floats]:
    if not 0 < share <= 1:
        raise InputError(f"the share {share:g} is not between 0 and 1", "Try 0.5")
    names = list(ranges) if tool is None else tool.names
    for name in ranges.keys() - names:
        raise unknown_name("motor", name, names)
    limits = (
        [(-math.inf, math.inf)] * len(names) if tool is None else zip(tool.lower, tool.upper, strict=True)
    )
    chosen = []
    for name, (lower, upper) in zip(names, limits, strict=True):
        spare = (1 - share) * float(upper - lower) / 2
        low, high = ranges.get(name, (float(lower) + spare, float(upper) - spare))
        if not (lower <= low <= high <= upper and math.isfinite(high - low)):
            cause = f"{name} needs a range from low to high" + (
                f" within {lower:g} and {upper:g}" if tool else ""
            )
            raise InputError(cause, f"Give --range {name}=LOW:HIGH")
        chosen.append((low, high))
    lows, highs = np.array(chosen).T
    speed = np.minimum(
        np.maximum(highs - lows, 1e-12), math.inf if tool is None else _SPEED_SHARE * tool.max_speed
    )
    if tool is not None:
        names = [
            f"{name}_{'mm' if slides else 'rad'}" for name, slides in zip(names, tool.slides, strict=True)
        ]
    return names, lows, highs, speed

"""A trajectory to calibrate from."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.robot import Chain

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


def excite(
    tool: Chain | None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    *,
    share: float = 0.5,
    seconds: float = 120.0,
    rate_hz: float = 100.0,
    seed: int = 0,
) -> Excitation:
    """Smooth moves between random waypoints, at rest in the middle of the ranges at the start and the end.

    A motor with no range of its own gets the middle `share` of the tool's. None passes half the tool's speed
    limit, or its whole range in a second. Short moves between the long ones show the backlash.
    """
    names, low, high, speed = _bounds(tool, ranges or {}, share)
    if not 1 <= seconds * rate_hz <= MAX_ROWS or rate_hz <= 0:
        raise InputError(f"a trajectory has 1 to {MAX_ROWS} rows", "Change --seconds or --rate")
    rng, middle = np.random.default_rng(seed), (low + high) / 2

    def duration_s(start: Floats, end: Floats) -> float:
        return max(_SHORTEST_MOVE_S, _PEAK * float(np.max(np.abs(end - start) / speed)))

    points, times_s = [middle], [0.0]
    while True:
        # Arcsine-distributed, so that the ends of the ranges are visited.
        far = middle + (high - low) / 2 * np.cos(math.pi * rng.random(len(names)))
        point = points[-1] + (far - points[-1]) * rng.choice([1.0, 1.0, 0.4, 0.12])
        arrival_s = times_s[-1] + duration_s(points[-1], point)
        if arrival_s + duration_s(point, middle) > seconds:
            break
        points.append(point)
        times_s.append(arrival_s)
    if len(points) == 1:
        raise InputError(f"{seconds:g} s is too short for one move and its return", "Raise --seconds")
    time_s = np.arange(math.ceil(seconds * rate_hz) + 1) / rate_hz
    progress = np.interp(time_s, [*times_s, seconds], range(len(points) + 1))
    leg = np.minimum(progress.astype(int), len(points) - 1)
    part, corners = (progress - leg)[:, None], np.array([*points, middle])
    eased = part**3 * (10 - 15 * part + 6 * part**2)
    return Excitation(time_s, corners[leg] + eased * (corners[leg + 1] - corners[leg]), names)


def _bounds(
    tool: Chain | None, ranges: Mapping[str, tuple[float, float]], share: float
) -> tuple[list[str], Floats, Floats, Floats]:
    if not 0 < share <= 1:
        raise InputError(f"the share {share:g} is not between 0 and 1", "Try 0.5")
    names = list(ranges) if tool is None else tool.names
    if not names:
        raise InputError("no motors are named", "Give --tool, or --range NAME=LOW:HIGH for each motor")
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

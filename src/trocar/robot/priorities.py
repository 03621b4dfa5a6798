"""Least squares with strict priorities, within bounds."""

import math

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel

_NEGLIGIBLE = 1e-10


@kernel(error_model="numpy")
def solve_in_order(
    rows: Floats, targets: Floats, ends: Ints, dampings: Floats, low: Floats, high: Floats, step: Floats
) -> None:
    """Fill `step` so that `rows @ step` is near `targets`, with `low <= step <= high`.

    Level k is the rows up to `ends[k]`. It minimises its squared error plus `dampings[k]`^2 times its squared
    change to the step, and may not alter what any earlier level's rows give. What no level needs stays still.
    An active-set method with a bounded number of passes; the step is within bounds after every one.
    """
    count = len(step)
    free, movable, normal = np.zeros((count, count)), np.empty((count, count)), np.empty((count, count))
    start, direction, pull, held = np.empty(count), np.empty(count), np.empty(count), np.zeros(count)
    for index in range(count):
        free[index, index] = 1.0
        step[index] = min(high[index], max(low[index], 0.0))
    first = 0
    for level in range(len(ends)):
        if not rows[first : ends[level]].any():
            first = ends[level]
            continue
        for index in range(count):
            start[index], held[index] = step[index], 0.0
        task = rows[first : ends[level]], targets[first : ends[level]], start, dampings[level] ** 2
        released = -1
        for _ in range(count * (count + 2)):
            was = held[released] if released >= 0 else 0.0
            if released >= 0:
                held[released] = 0.0
            _best_direction(task, step, free, held, movable, normal, pull, direction)
            if released >= 0 and was * direction[released] > -_NEGLIGIBLE:
                held[released] = was  # It would only press on its bound again.
            elif _advance(step, direction, low, high, held):
                released = -1
                continue
            elif released >= 0:
                released = -1
            released += 1
            while released < count and not held[released]:
                released += 1
            if released == count:
                break
        for row in range(first, ends[level]):
            _remove(free, rows[row], pull)
        first = ends[level]


@kernel(error_model="numpy", _nrt=False)
def _advance(step: Floats, direction: Floats, low: Floats, high: Floats, held: Floats) -> bool:
    """Go along the direction as far as the bounds allow. True if one was met, which is then held."""
    share, blocked = 1.0, -1
    for index in range(len(step)):
        if abs(direction[index]) > _NEGLIGIBLE and not held[index]:
            room = ((high if direction[index] > 0 else low)[index] - step[index]) / direction[index]
            if room < share:
                share, blocked = room, index
    for index in range(len(step)):
        step[index] = min(high[index], max(low[index], step[index] + share * direction[index]))
    if blocked >= 0:
        held[blocked] = math.copysign(1.0, direction[blocked])
    return blocked >= 0


@kernel(error_model="numpy", _nrt=False)
def _remove(projector: Floats, row: Floats, part: Floats) -> None:
    """Take a direction out of those that a projector lets through. `part` is scratch."""
    left = whole = 0.0
    for i in range(len(row)):
        part[i] = 0.0
        for j in range(len(row)):
            part[i] += projector[i, j] * row[j]
        left += part[i] ** 2
        whole += row[i] ** 2
    if left > _NEGLIGIBLE * whole:
        for i in range(len(row)):
            for j in range(len(row)):
                projector[i, j] -= part[i] * part[j] / left


@kernel(error_model="numpy", _nrt=False)
def _best_direction(
    task: tuple[Floats, Floats, Floats, float],
    step: Floats,
    free: Floats,
    held: Floats,
    movable: Floats,
    normal: Floats,
    part: Floats,
    direction: Floats,
) -> None:
    """The change that solves one level among the directions that earlier levels and held bounds leave."""
    rows, targets, start, damping = task
    count = len(step)
    for i in range(count):
        for j in range(count):
            movable[i, j], normal[i, j] = free[i, j], damping * (i == j)
    for i in range(count):
        if held[i]:
            for j in range(count):
                direction[j] = i == j
            _remove(movable, direction, part)
    for i in range(count):
        direction[i] = 0.0
        for j in range(count):
            direction[i] += damping * movable[i, j] * (start[j] - step[j])
    for row in range(len(rows)):
        error = targets[row]
        for i in range(count):
            error -= rows[row, i] * step[i]
            part[i] = 0.0
            for j in range(count):
                part[i] += movable[i, j] * rows[row, j]
        for i in range(count):
            direction[i] += part[i] * error
            for j in range(count):
                normal[i, j] += part[i] * part[j]
    # Elimination needs no pivoting, as the matrix is positive definite.
    for i in range(count):
        for below in range(i + 1, count):
            share = normal[below, i] / normal[i, i]
            direction[below] -= share * direction[i]
            for j in range(i, count):
                normal[below, j] -= share * normal[i, j]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            direction[i] -= normal[i, j] * direction[j]
        direction[i] /= normal[i, i]

"""Which spot is which wire, from the phantom's geometry and the probe's motion alone.

Two rows of three spots, taken for two Ns, place one frame in the phantom and so give a calibration. The right
one foretells the spots of the other frames. Spots are (frame, spot, 3), as `wire_echoes` gives them.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.probe_fit import Equations, homogeneous, pixel_mm, placed

_Places = NDArray[np.complex128]
"""Pixels as column + i row."""

_SEED_FRAMES = 10
_JUDGING_FRAMES = 16
_REFINING_FRAMES = 60
_MOST_ROWS = 30
_GUESSES_A_FRAME = 24
_FINALISTS = 16
_MOST_STRETCH = 2.0
"""Of a pixel's longer side over its shorter."""
_MOST_FAN_RAD = np.radians(10)
# These are shares of an N's width.
_MOST_BEND = 0.03
_REACH = 0.12
_MOST_SHIFT = 0.3
_ROUGH_MISS = 0.04


class Reading(NamedTuple):
    """One way to take the spots for wires."""

    plane: Floats
    found: int
    """Ns seen whole, over the frames tried."""
    error_mm: float
    evidence: float


def readings(wires: NWires, spots: Floats, poses: Floats) -> list[Reading]:
    """Distinct calibrations that explain the spots, best first. Every frame must have a pose."""
    guesses = [
        placed(_guesses(wires, spots[frame]), np.asarray(np.linalg.inv(poses[frame]), float))
        for frame in _spread(spots, _SEED_FRAMES)
    ]
    planes, judges = np.concatenate(guesses), _spread(spots, _JUDGING_FRAMES)
    evidence = sum(_evidence(wires, spots[frame], placed(planes, poses[frame])) for frame in judges)
    tried = _spread(spots, _REFINING_FRAMES)
    finalists = planes[_distinct(wires, spots, planes, np.asarray(evidence))[:_FINALISTS]]
    refined = [_refined(wires, spots[tried], poses[tried], plane) for plane in finalists]
    found = [reading for reading in refined if reading]
    planes = np.reshape([reading.plane for reading in found], (-1, 3, 3))
    return [found[index] for index in _distinct(wires, spots, planes, np.array([r.evidence for r in found]))]


def labelled(wires: NWires, spots: Floats, planes: Floats) -> Floats:
    """Each frame's echoes, as (frame, N, wire, 2), near where its plane in the phantom puts them.

    The pattern may shift as a whole, so that no frame is left out for the very error being measured.
    """
    expected, seen = _complex(wires.crossings_px(planes)), _complex(spots)
    width_px = (wires.widths_mm.mean() / pixel_mm(planes))[:, None, None, None]
    offsets = np.nan_to_num((seen[:, None, None] - expected[..., None]) * (1 / width_px), nan=1e3)
    strength = np.nan_to_num(spots[:, None, None, :, 2], nan=1e-9)

    nearest = np.take_along_axis(offsets, abs(offsets).argmin(axis=3)[..., None], axis=3)
    shifts = nearest[:, :, ::2].reshape(len(spots), -1)
    shifts = np.c_[np.zeros(len(spots)), np.where(abs(shifts) < _MOST_SHIFT, shifts, 0)]
    costs = [
        abs(offsets - shift[:, None, None, None]).min(axis=3).clip(max=_REACH).mean(axis=(1, 2))
        + 0.05 * abs(shift)
        for shift in shifts.T
    ]
    misses = abs(offsets - shifts[np.arange(len(spots)), np.argmin(costs, axis=0)][:, None, None, None])
    # A wire outshines its side lobes and reverberations.
    merit = np.where(misses < _REACH, np.log(strength) - (misses / _ROUGH_MISS) ** 2 / 2, -np.inf)
    chosen = merit.argmax(axis=3)
    echoes = spots[np.arange(len(spots))[:, None, None], chosen, :2]
    flat = chosen.reshape(len(spots), -1)
    shared = (flat[:, :, None] == flat[:, None]) & np.isfinite(merit).any(axis=3).reshape(len(spots), 1, -1)
    whole = (np.isfinite(merit).any(axis=3) & (shared.sum(axis=2) == 1).reshape(chosen.shape)).all(axis=2)
    echoes[~(whole & _in_a_row(*np.moveaxis(_complex(echoes), 2, 0)))] = np.nan
    return echoes


def _refined(wires: NWires, spots: Floats, poses: Floats, plane: Floats) -> Reading | None:
    for _ in range(3):
        equations = Equations(wires, labelled(wires, spots, placed(plane, poses)), poses, all_wires=True)
        fitted, error_mm = equations.solve(rounds=4)
        if not np.isfinite(error_mm):
            return None
        if _stretch(fitted) < _MOST_STRETCH:  # Too little motion gives no fit, which the caller refuses.
            plane = fitted
    planes = placed(plane, poses)
    evidence = sum(_evidence(wires, spots[frame], planes[frame]) for frame in _spread(spots, _JUDGING_FRAMES))
    return Reading(plane, len(equations.frames), error_mm, float(evidence))


def _guesses(wires: NWires, spots: Floats) -> Floats:
    """The likeliest planes of one frame in the phantom."""
    rows = _rows(spots)
    planes = _from_one_row(wires, rows) if len(wires) == 1 else _from_two_rows(wires, rows)
    return planes[np.argsort(-_evidence(wires, spots, planes), kind="stable")[:_GUESSES_A_FRAME]]


def _rows(spots: Floats) -> Floats:
    """The brightest threes in a row with nothing like them between, as (row, 3, 2)."""
    spots = spots[np.isfinite(spots[:, 0])]
    seen = _complex(spots)
    first, last = np.triu_indices(len(spots), 1)
    pair, middle = np.nonzero(between := _in_a_row(seen[first, None], seen, seen[last, None]))
    threes = np.c_[first[pair], middle, last[pair]]
    strength = spots[threes, 2].min(axis=1, initial=np.inf)
    alone = (between[pair] & (spots[:, 2] > strength[:, None] / 2)).sum(axis=1) <= 2
    return spots[threes[alone][np.argsort(-strength[alone], kind="stable")[:_MOST_ROWS]], :2]


def _from_one_row(wires: NWires, rows: Floats) -> Floats:
    """With square pixels and a picture square to the side wires, either way round and either way up."""
    rows = np.concatenate([rows, rows[:, ::-1]])
    span_px = rows[:, 2] - rows[:, 0]
    span_px /= np.vecdot(span_px, span_px)[:, None]
    span_mm = wires.across[0, 0] @ (wires.ends_mm[0, 2, 0] - wires.ends_mm[0, 0, 0])
    up = (wires.normals[0] * wires.widths_mm[0])[:, None] * (span_px[:, None, ::-1] * [-1, 1])
    axes = span_mm[:, None] * span_px[:, None] + np.array([up, -up])
    origins_mm = wires.diagonal_points_mm(rows[:, None]).mT - axes @ rows[:, 1, :, None]
    return np.concatenate([axes, origins_mm], axis=-1).reshape(-1, 3, 3)


def _from_two_rows(wires: NWires, rows: Floats) -> Floats:
    """Six echoes on six wires leave the picture one way to turn, and it is set square to the side wires."""
    ends = _complex(rows)
    one, other = np.triu_indices(len(rows), 1)
    turn = (ends[one, 2] - ends[one, 0]) / (ends[other, 2] - ends[other, 0])
    fan_rad = np.arccos(abs(wires.normals @ wires.normals.T).min().clip(max=1)) + _MOST_FAN_RAD
    kept = np.arctan2(abs(turn.imag), abs(turn.real)) < fan_rad
    kept &= (ends[one, :, None] != ends[other, None]).all(axis=(1, 2))
    ways = itertools.product((rows, rows[:, ::-1]), repeat=2)
    pixels = homogeneous(np.concatenate([np.hstack([a[one[kept]], b[other[kept]]]) for a, b in ways]))
    products = (pixels[..., :, None] * pixels[..., None, :]).reshape(-1, 6, 9)
    planes = []
    for pair in map(list, itertools.permutations(range(len(wires)), 2)):
        across, starts_mm = wires.across[pair].reshape(6, 3, 3), wires.ends_mm[pair, :, 0].reshape(6, 3, 1)
        normal = (across.reshape(6, 9).T @ products).reshape(-1, 3, 3, 3, 3).swapaxes(2, 3).reshape(-1, 9, 9)
        normal += np.kron(np.eye(3) - across[0], np.diag([10.0, 10.0, 0])) + 1e-9 * np.eye(9)
        wanted = ((across @ starts_mm)[..., 0].T @ pixels).reshape(-1, 9, 1)
        found = np.asarray(np.linalg.solve(normal, wanted), float).reshape(-1, 3, 3)
        misses_mm = np.linalg.norm(across @ ((pixels @ found.mT)[..., None] - starts_mm), axis=(2, 3))
        found = found[misses_mm.max(axis=1) < _MOST_BEND * wires.widths_mm.mean()]
        planes.append(found[_stretch(found) < _MOST_STRETCH])
    return np.concatenate(planes)


def _evidence(wires: NWires, spots: Floats, planes: Floats) -> Floats:
    """For each plane, the log odds that spots are at its wires by more than chance.

    A faint spot counts for less, since there are more that are at least as bright.
    """
    seen = _complex(spots[np.isfinite(spots[:, 0])])
    if len(seen) < 3:
        return np.zeros(planes.shape[:-2])
    spread_px = (_ROUGH_MISS * wires.widths_mm.mean() / pixel_mm(planes))[..., None, None, None]
    crowd = np.arange(1, len(seen) + 1).clip(min=3 * len(wires)) / abs(seen - seen[:, None]).max() ** 2
    misses = abs(_complex(wires.crossings_px(planes))[..., None] - seen) / spread_px
    odds = -np.log(2 * np.pi * spread_px**2 * crowd) - misses**2 / 2
    return np.asarray(np.nan_to_num(odds).max(axis=-1).clip(min=0).sum(axis=(-1, -2)))


def _distinct(wires: NWires, spots: Floats, planes: Floats, evidence: Floats) -> list[int]:
    """Best first, without those that put the spots where a better one does."""
    pixels = np.nanmean(spots[..., :2], axis=(0, 1)) if len(planes) else np.zeros(2)
    kept: list[int] = []
    for index in np.argsort(-np.atleast_1d(evidence), kind="stable")[: len(planes)]:
        half_px = wires.widths_mm.mean() / pixel_mm(planes[index]) / 2
        around = homogeneous(pixels + half_px * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
        apart_mm = np.linalg.norm((planes[kept] - planes[index]) @ around.T, axis=1).max(axis=1)
        if (apart_mm > 2 * _REACH * wires.widths_mm.mean()).all():
            kept.append(int(index))
    return kept


def _in_a_row(first: _Places, middle: _Places, last: _Places) -> Bools:
    with np.errstate(divide="ignore", invalid="ignore"):
        place = (middle - first) / (last - first)
    return np.asarray((abs(place.imag) < _MOST_BEND) & (abs(place.real - 0.5) < 0.5 - _MOST_BEND))


def _stretch(planes: Floats) -> Floats:
    sides = np.linalg.svd(planes[..., :2], compute_uv=False).clip(min=1e-9)
    return np.asarray(np.where(sides[..., 1] > 1e-6, sides[..., 0] / sides[..., 1], np.inf))


def _spread(spots: Floats, count: int) -> list[int]:
    return sorted(set(np.linspace(0, len(spots) - 1, count).round().astype(int).tolist()))


def _complex(pixels: Floats) -> _Places:
    return np.asarray(pixels[..., 0] + 1j * pixels[..., 1])

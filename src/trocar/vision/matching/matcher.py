"""The matcher's stages, and how their work is shared among threads."""

import math
from itertools import pairwise

import numpy as np

from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.vision.matching import volume
from trocar.vision.matching.consistency import Checked, check
from trocar.vision.matching.features import Eye, describe, tiles_for
from trocar.vision.matching.lanes import LANES
from trocar.vision.matching.refinement import refine
from trocar.vision.matching.workers import aligned_bytes, in_parallel, thread_count, workspace
from trocar.vision.pairs import Match

MAX_VOLUME_BYTES = 4 << 30
_SLAB_BYTES = 85 << 20
_MOST_BYTES_SIDE_BY_SIDE = 16 << 20
_CELLS_WORTH_SHARING = 60_000
_CELLS_IN_CACHE = 50_000
_THINNEST_PART = 32


def match(left: Image, right: Image, search: range) -> Match:
    """Match a pair from `checked_pair`."""
    height, width = left.shape[:2]
    rows, columns = (height + 1) // 2, (width + 1) // 2
    volume_bytes = tiles_for(rows) * tiles_for(columns) * LANES**2 * len(search)
    if volume_bytes > MAX_VOLUME_BYTES:
        raise InputError(
            f"{len(search)} disparities at {width}x{height} make over {MAX_VOLUME_BYTES >> 30} GB of costs",
            "Search fewer disparities, or shrink the images",
        )
    threads = thread_count()
    # On a small image, the light stages take no longer than waking a thread for them.
    light = threads if rows * columns > _CELLS_WORTH_SHARING else 1
    eyes = in_parallel(describe, (left, right), light)
    # Large volumes take turns in the same memory.
    at_once = min(threads, 2) if volume_bytes <= _MOST_BYTES_SIDE_BY_SIDE else 1
    winners = in_parallel(lambda side: _winners(eyes, side, search, threads // at_once), (0, 1), at_once)

    checked, seen = Checked.empty((rows, columns)), (winners[0], winners[1], eyes[0].blind, eyes[1].blind)
    parts = _split(columns, light)
    in_parallel(lambda part: check(*seen, search.start, part.start, part.stop, checked), parts, light)
    result = Match(np.empty((height, width), np.float32), np.empty((height, width), np.float32))
    bands = _split(rows, threads * math.ceil(rows * columns / (_CELLS_IN_CACHE * threads)))
    in_parallel(lambda band: refine(left, eyes[0], eyes[1], checked, band, result), bands, threads)
    return result


def _split(lines: int, parts: int) -> list[range]:
    parts = min(parts, math.ceil(lines / _THINNEST_PART))
    return [range(*ends) for ends in pairwise(lines * part // parts for part in range(parts + 1))]


def _winners(eyes: list[Eye], side: int, search: range, threads: int) -> Image:
    """The cheapest disparity of each cell, as seen from the left eye (side 0) or the right (1).

    A large volume is worked in slabs that share a row of tiles, and each keeps its own half of that row.
    """
    rows, columns = eyes[side].blind.shape
    down = tiles_for(rows)
    at_most = max(3, _SLAB_BYTES // (tiles_for(columns) * LANES**2 * len(search)))
    kept = []
    for first in range(0, max(down - 1, 1), at_most - 1):
        stop = min(first + at_most, down)
        slab = _slab_winners(eyes, side, search, range(first, stop), threads)
        kept.append(slab[LANES // 2 if first else 0 : -LANES // 2 if stop < down else None])
    return np.concatenate(kept)


def _slab_winners(eyes: list[Eye], side: int, search: range, strips: range, threads: int) -> Image:
    own, other, sign = eyes[side], eyes[1 - side], 1 if side else -1
    jumps = own.column_jumps[strips.start * LANES : strips.stop * LANES + 1].copy()
    jumps[0] = jumps[-1] = 0
    rows, columns, levels = len(jumps) - 1, own.blind.shape[1], len(search)
    across, tile = tiles_for(columns), LANES**2 * levels
    costs = workspace(len(strips) * across * tile)
    winners = np.empty((rows, 3, across * LANES), np.uint8)
    scratch_bytes = (levels + max(rows, columns, LANES) + 1) * LANES

    def along_rows(strip: int) -> None:
        start, scratch = (strip - strips.start) * across * tile, aligned_bytes(scratch_bytes)
        volume.fill_costs(
            costs, start, levels, own.planes[strip], other.planes[strip], sign * search.start, sign
        )
        volume.smooth(costs, start, tile, columns, levels, own.row_jumps, strip * LANES, scratch)
        volume.transpose_tiles(costs, start, across, levels, scratch)

    def along_columns(strip: int) -> None:
        start, lane, scratch = strip * tile, strip * LANES, aligned_bytes(scratch_bytes)
        volume.smooth(costs, start, across * tile, rows, levels, jumps, lane, scratch)
        volume.pick_winners(costs, start, across * tile, levels, winners, lane)

    in_parallel(along_rows, strips, threads)
    in_parallel(along_columns, range(across), threads)
    return winners

"""The matcher's stages, and how their work is shared among threads."""

import math
import operator
from functools import partial
from itertools import pairwise

import numpy as np

from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.vision.matching import volume
from trocar.vision.matching.consistency import Checked, check
from trocar.vision.matching.features import Eye, describe, tiles_for
from trocar.vision.matching.hints import Hint, hint_lanes
from trocar.vision.matching.lanes import LANES
from trocar.vision.matching.refinement import enlarged, refine
from trocar.vision.matching.workers import aligned_bytes, in_parallel, thread_count, workspace
from trocar.vision.pairs import Match

MAX_VOLUME_BYTES = 4 << 30
_SLAB_BYTES = 64 << 20
_CELLS_WORTH_SHARING = 60_000
_CELLS_IN_CACHE = 50_000
_THINNEST_PART = 32


def match(left: Image, right: Image, search: range, hint: Hint | None = None) -> Match:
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
    eyes = in_parallel(lambda side: describe((left, right)[side], is_right=side == 1), (0, 1), light)
    winners = _winners(eyes[0], eyes[1], search, hint, threads)

    checked, seen = Checked.empty((rows, columns)), (winners[0], winners[1], eyes[0].blind, eyes[1].blind)
    parts = _split(columns, light)
    in_parallel(lambda part: check(*seen, search.start, part.start, part.stop, checked), parts, light)
    fine = Match(*np.empty((2, rows, columns), np.float32))
    bands = _split(rows, threads * math.ceil(rows * columns / (_CELLS_IN_CACHE * threads)))
    in_parallel(lambda band: refine(eyes[0], eyes[1], checked, band, fine), bands, threads)
    return enlarged(fine, eyes[0].cells, left)


def _split(lines: int, parts: int) -> list[range]:
    parts = min(parts, math.ceil(lines / _THINNEST_PART))
    return [range(*ends) for ends in pairwise(lines * part // parts for part in range(parts + 1))]


def _winners(left: Eye, right: Eye, search: range, hint: Hint | None, threads: int) -> list[Image]:
    """The cheapest disparity of each cell of the left eye, and of each block of the right.

    A large volume is worked in slabs that share a row of tiles, and each keeps its own half of that row.
    """
    rows, columns = left.blind.shape
    down = tiles_for(rows)
    at_most = max(3, _SLAB_BYTES // (tiles_for(columns) * LANES**2 * len(search)))
    kept = []
    for first in range(0, max(down - 1, 1), at_most - 1):
        stop = min(first + at_most, down)
        slabs = _slab_winners(left, right, search, hint, range(first, stop), threads)
        halves = zip(slabs, (LANES // 2, LANES // 4), strict=True)
        kept.append([slab[half if first else 0 : -half if stop < down else None] for slab, half in halves])
    return [np.concatenate(parts) for parts in zip(*kept, strict=True)]


def _slab_winners(
    left: Eye, right: Eye, search: range, hint: Hint | None, strips: range, threads: int
) -> tuple[Image, Image]:
    levels, top, bottom = len(search), strips.start * LANES, strips.stop * LANES
    cells, blocks = _Slab(left, top, bottom, levels), _Slab(right, top // 2, bottom // 2, levels)
    costs = workspace(cells.size + blocks.size)
    right_costs = costs[cells.size :]

    def begin(strip: int) -> None:
        start = strip * cells.strip_bytes
        right_start = cells.size + strip // 2 * blocks.strip_bytes + strip % 2 * LANES // 2
        own, other = left.planes[strips[strip]], right.planes[strips[strip]]
        hints = hint_lanes(hint, strips[strip], search)
        volume.fill_costs(costs, start, right_start, own, other, search.start, levels, *hints)
        cells.along_rows(costs, strip)

    in_parallel(begin, range(cells.down), threads)
    rest = [partial(blocks.along_rows, right_costs, strip) for strip in range(blocks.down)]
    rest += [partial(cells.along_columns, costs, strip) for strip in range(cells.across)]
    in_parallel(operator.call, rest, threads)
    in_parallel(partial(blocks.along_columns, right_costs), range(blocks.across), threads)
    return cells.winners, blocks.winners


class _Slab:
    """The layout of one eye's costs between two of its rows, and the passes over them."""

    def __init__(self, eye: Eye, top: int, bottom: int, levels: int) -> None:
        self._column_jumps = eye.column_jumps[top : bottom + 1].copy()
        self._column_jumps[0] = self._column_jumps[-1] = 0
        self.rows, self.columns = len(self._column_jumps) - 1, len(eye.row_jumps) - 1
        self.down, self.across = tiles_for(self.rows), tiles_for(self.columns)
        self._row_jumps, self._top, self._levels, self._tile = eye.row_jumps, top, levels, LANES**2 * levels
        self.strip_bytes = self.across * self._tile
        self.size = self.down * self.strip_bytes
        self.winners = np.empty((self.rows, 3, self.across * LANES), np.uint8)

    def along_rows(self, costs: Image, strip: int) -> None:
        start, lane, scratch = strip * self.strip_bytes, self._top + strip * LANES, self._scratch()
        volume.smooth(costs, start, self._tile, self.columns, self._levels, self._row_jumps, lane, scratch)
        volume.transpose_tiles(costs, start, self.across, self._levels, scratch)

    def along_columns(self, costs: Image, strip: int) -> None:
        start, stride, lane = strip * self._tile, self.strip_bytes, strip * LANES
        volume.smooth(
            costs, start, stride, self.rows, self._levels, self._column_jumps, lane, self._scratch()
        )
        volume.pick_winners(costs, start, stride, self._levels, self.winners, lane)

    def _scratch(self) -> Image:
        return aligned_bytes((self._levels + max(self.rows, self.columns, LANES) + 1) * LANES)

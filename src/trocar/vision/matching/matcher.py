"""The matcher's stages, and how their work is shared among threads."""

from itertools import pairwise, product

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

MAX_VOLUME_BYTES = 2 << 30
_MOST_BYTES_SIDE_BY_SIDE = 16 << 20
_CELLS_IN_A_PART = 50_000


def match(left: Image, right: Image, search: range, codes: tuple[Image, Image] | None = None) -> Match:
    """Match a pair from `checked_pair`. `codes` holds 8 more bits for each pixel of each eye."""
    height, width = left.shape[:2]
    rows, columns = (height + 1) // 2, (width + 1) // 2
    volume_bytes = tiles_for(rows) * tiles_for(columns) * LANES**2 * len(search)
    if volume_bytes > MAX_VOLUME_BYTES:
        raise InputError(
            f"{len(search)} disparities at {width}x{height} need over {MAX_VOLUME_BYTES >> 30} GB of memory",
            "Search fewer disparities, or shrink the images",
        )
    eyes = in_parallel(lambda side: describe((left, right)[side], codes[side] if codes else None), (0, 1))
    # Large volumes take turns in the same memory.
    turns = [(0, 1)] if volume_bytes <= _MOST_BYTES_SIDE_BY_SIDE and thread_count() > 1 else [(0,), (1,)]
    winners = [found for sides in turns for found in _winners(eyes, sides, search)]

    checked, seen = Checked.empty((rows, columns)), (winners[0], winners[1], eyes[0].blind, eyes[1].blind)
    in_parallel(
        lambda part: check(*seen, search.start, part.start, part.stop, checked), _split(columns, rows)
    )
    result = Match(np.empty((height, width), np.float32), np.empty((height, width), np.float32))
    in_parallel(lambda band: refine(left, eyes[0], eyes[1], checked, band, result), _split(rows, columns))
    return result


def _split(lines: int, cells_in_line: int) -> list[range]:
    """An equal number of parts for each thread, small enough for its cache yet not thin."""
    threads = thread_count()
    parts = min(threads * -(-lines * cells_in_line // (_CELLS_IN_A_PART * threads)), -(-lines // 32))
    return [range(*ends) for ends in pairwise(lines * part // parts for part in range(parts + 1))]


def _winners(eyes: list[Eye], sides: tuple[int, ...], search: range) -> list[Image]:
    """The cheapest disparity of each cell, as seen from the left eye (side 0), the right (1) or both."""
    rows, columns = eyes[0].blind.shape
    down, across, levels = tiles_for(rows), tiles_for(columns), len(search)
    tile = LANES**2 * levels
    costs = workspace(len(sides) * down * across * tile)
    starts = {side: turn * down * across * tile for turn, side in enumerate(sides)}
    winners = {side: np.empty((rows, 3, across * LANES), np.uint8) for side in sides}
    scratch_bytes = (levels + max(rows, columns, LANES) + 2) * LANES

    def along_rows(task: tuple[int, int]) -> None:
        side, strip = task
        own, other, scratch = eyes[side], eyes[1 - side], aligned_bytes(scratch_bytes)
        start, sign = starts[side] + strip * across * tile, 1 if side else -1
        volume.fill_costs(
            costs, start, levels, own.planes[strip], other.planes[strip], sign * search.start, sign
        )
        volume.smooth(costs, start, tile, columns, levels, own.row_jumps, strip * LANES, scratch)
        volume.transpose_tiles(costs, start, across, levels, scratch)

    def along_columns(task: tuple[int, int]) -> None:
        side, strip = task
        start, lane, scratch = starts[side] + strip * tile, strip * LANES, aligned_bytes(scratch_bytes)
        volume.smooth(costs, start, across * tile, rows, levels, eyes[side].column_jumps, lane, scratch)
        volume.pick_winners(costs, start, across * tile, levels, winners[side], lane)

    in_parallel(along_rows, product(sides, range(down)))
    in_parallel(along_columns, product(sides, range(across)))
    return list(winners.values())

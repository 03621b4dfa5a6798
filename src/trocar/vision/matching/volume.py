"""The cost volume: a byte for each cell of 2x2 pixels and each disparity, smoothed along rows, then columns.

Smoothing the columns of already smoothed rows lets every cell hear from the whole image, and needs only one
volume, changed in place. The volume is a grid of tiles of 64x64 cells. A tile is [step][disparity][lane]:
steps run along the lines being smoothed, and the lanes of a vector are 64 such lines side by side. A strip is
the row or column of tiles that begins at the offset `start`, with `stride` bytes from one tile to the next.

The right eye serves only to check the left eye's winners. Its volume is made from the left one's costs, for
blocks of two cells, one above the other.
"""

from trocar.core.arrays import kernel
from trocar.formats.images import Image
from trocar.vision.matching.lanes import (
    LANES,
    distance,
    hamming,
    least,
    load,
    mean,
    minus,
    plus,
    spread,
    store,
    store_halved,
    where_equal,
    zip_bytes,
    zip_octets,
)

SLOPE_CAP = 6
COST_CAP = 44
"""Also the cost of a match outside the other image."""
STEP_PENALTY = 12
"""For a change of one pixel between neighbours. Larger changes cost the `jumps` penalty of that place."""
RIVAL_DISTANCE = 3


@kernel(_nrt=False)
def fill_costs(
    volume: Image,
    start: int,
    right_start: int,
    left: Image,
    right: Image,
    lowest: int,
    levels: int,
    hints: Image,
    dropped_bits: int,
    tolerance: int,
) -> None:
    """Compare two pixels of each cell, on its diagonal. Features are [column][row parity][plane][lane].

    The costs fill a strip of the left eye, and half the lanes of a strip of the right. `hints` is empty, or
    [column][expected level, most that missing it costs][lane], with levels short of their `dropped_bits`.
    """
    columns, _, planes, _ = left.shape
    parity = planes * LANES
    column = 2 * parity
    cells = columns // 2
    for cell in range(cells):
        upper = 2 * cell * column
        lower = upper + column + parity
        near, far, slope = load(left, upper), load(left, upper + LANES), load(left, upper + 2 * LANES)
        near2, far2, slope2 = load(left, lower), load(left, lower + LANES), load(left, lower + 2 * LANES)
        for level in range(levels):
            shift = lowest + level
            cost = spread(COST_CAP)
            if 0 <= 2 * cell - shift < columns - 1:
                a, b = upper - shift * column, lower - shift * column
                cost = plus(
                    plus(hamming(near, load(right, a)), hamming(far, load(right, a + LANES))),
                    plus(hamming(near2, load(right, b)), hamming(far2, load(right, b + LANES))),
                )
                cost = plus(cost, least(distance(slope, load(right, a + 2 * LANES)), spread(SLOPE_CAP)))
                cost = plus(cost, least(distance(slope2, load(right, b + 2 * LANES)), spread(SLOPE_CAP)))
                cost = least(plus(cost, cost), spread(COST_CAP))
                if len(hints):
                    away = distance(spread(level >> dropped_bits), load(hints, 2 * cell * LANES))
                    away = minus(away, least(away, spread(tolerance)))
                    cost = plus(cost, least(away, load(hints, (2 * cell + 1) * LANES)))
            store(volume, start + (cell * levels + level) * LANES, cost)
            # Cells whose match lies outside wrap around, onto just those blocks whose match does.
            block = cell - ((shift + 1) >> 1)
            while block < 0:
                block += cells
            while block >= cells:
                block -= cells
            store_halved(volume, right_start + (block * levels + level) * LANES, cost)


@kernel(_nrt=False)
def smooth(
    volume: Image, start: int, stride: int, steps: int, levels: int, jumps: Image, lane: int, scratch: Image
) -> None:
    """Add to each cost the cheapest paths to it from both ends of its line, as in semi-global matching.

    The forward paths overwrite the costs, and the way back recovers each cost by subtraction, so costs plus
    `jumps` plus `STEP_PENALTY` must stay under 256. The result is halved, to leave room for a second pass.
    `jumps[step]` lies between that step and the one before; its first and last rows are 0, which makes a path
    start afresh. `scratch` holds `levels + steps + 1` vectors.
    """
    size = levels * LANES
    floors = size + LANES
    small, blocked = spread(STEP_PENALTY), spread(255 - STEP_PENALTY)
    floor, before = spread(0), start
    for step in range(steps):
        here = start + step // LANES * stride + step % LANES * size
        jump = load(jumps, step * jumps.shape[1] + lane)
        store(scratch, floors + step * LANES, floor)
        below, same, lowest = blocked, load(volume, before), blocked
        for at in range(0, size, LANES):
            above = load(volume, before + at + LANES) if at + LANES < size else blocked
            path = least(minus(least(same, plus(least(below, above), small)), floor), jump)
            path = plus(path, load(volume, here + at))
            store(volume, here + at, path)
            below, same, lowest = same, above, least(lowest, path)
        floor, before = lowest, here

    back_floor = spread(0)
    for step in range(steps - 1, -1, -1):
        here = before
        if step:
            before = start + (step - 1) // LANES * stride + (step - 1) % LANES * size
        floor = load(scratch, floors + step * LANES)
        jump = load(jumps, step * jumps.shape[1] + lane)
        back_jump = load(jumps, (step + 1) * jumps.shape[1] + lane)
        below, same, lowest = blocked, load(volume, before), blocked
        back_below, back_same = blocked, load(scratch, 0)
        for at in range(0, size, LANES):
            above, back_above = blocked, blocked
            if at + LANES < size:
                above, back_above = load(volume, before + at + LANES), load(scratch, at + LANES)
            forward = least(minus(least(same, plus(least(below, above), small)), floor), jump)
            back = least(back_same, plus(least(back_below, back_above), small))
            back = least(minus(back, back_floor), back_jump)
            total = load(volume, here + at)
            path = plus(minus(total, forward), back)
            store(scratch, at, path)
            store(volume, here + at, mean(total, back))
            below, same, back_below, back_same = same, above, back_same, back_above
            lowest = least(lowest, path)
        back_floor = lowest


@kernel(_nrt=False)
def transpose_tiles(volume: Image, start: int, tiles: int, levels: int, scratch: Image) -> None:
    """Swap steps and lanes in a row of tiles. `scratch` holds `LANES` vectors."""
    size = levels * LANES
    for tile in range(tiles):
        for level in range(levels):
            at = start + tile * LANES * size + level * LANES
            for part in range(8):
                zip_bytes(volume, at + 8 * part * size, size, scratch, 8 * part * LANES)
            for part in range(8):
                zip_octets(scratch, part * LANES, volume, at + 2 * part * size, size)


@kernel(_nrt=False)
def pick_winners(volume: Image, start: int, stride: int, levels: int, winners: Image, lane: int) -> None:
    """Write [row][low byte of the cheapest level, its high byte, its lead over any distant rival][column]."""
    steps, _, columns = winners.shape
    size, ahead, behind = levels * LANES, RIVAL_DISTANCE * LANES, (RIVAL_DISTANCE - 1) * LANES
    zero, one, blocked = spread(0), spread(1), spread(255)
    for step in range(steps):
        here = start + step // LANES * stride + step % LANES * size
        best = blocked
        for at in range(0, size, LANES):
            best = least(best, load(volume, here + at))
        # Count the levels before the winner. Until it is met rivals lie behind, and from then on ahead.
        low, high, so_far, rival = zero, zero, blocked, blocked
        for first in range(0, size, 256 * LANES):
            if first:
                high = plus(high, where_equal(so_far, best, zero, one))
            for at in range(first, min(first + 256 * LANES, size), LANES):
                so_far = least(so_far, load(volume, here + at))
                low = plus(low, where_equal(so_far, best, zero, one))
                later = load(volume, here + at + ahead) if at + ahead < size else blocked
                earlier = load(volume, here + at - behind) if at >= behind else blocked
                rival = least(rival, where_equal(so_far, best, later, earlier))
        at = 3 * step * columns + lane
        store(winners, at, low)
        store(winners, at + columns, high)
        store(winners, at + 2 * columns, minus(rival, best))

"""A classification tree that splits where entropy falls most, down to pure or smallest leaves."""

import math
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel


class Node(NamedTuple):
    input: int
    threshold: float
    low: int
    """The child for values up to the threshold, or -1 in a leaf."""
    high: int
    commonest: int


def grow_tree(inputs: Floats, classes: Ints, leaf: int) -> list[Node]:
    """`leaf` is the fewest rows in a leaf. Each child comes after its parent."""
    columns, nodes = np.ascontiguousarray(inputs.T), list[Node]()
    counts = np.arange(len(classes) + 1, dtype=float)
    n_log_n = counts * np.log(np.maximum(counts, 1))
    # For each node, its rows in the order of each input.
    orders = [np.argsort(columns, axis=1)]
    while len(nodes) < len(orders):
        order = orders[len(nodes)]
        tally = np.bincount(classes[order[0]])
        commonest, column, below = int(tally.argmax()), -1, 0
        if tally[commonest] < order.shape[1]:
            column, below = _best_split(columns, classes, order, tally, np.empty_like(tally), n_log_n, leaf)
        if column < 0:
            nodes.append(Node(-1, 0.0, -1, -1, commonest))
            continue
        last, first = columns[column, order[column, below - 1 : below + 1]].tolist()
        nodes.append(Node(column, (last + first) / 2, len(orders), len(orders) + 1, commonest))
        is_low = columns[column, order] <= last
        orders += order[is_low].reshape(len(order), -1), order[~is_low].reshape(len(order), -1)
    return nodes


@kernel(_nrt=False)
def _best_split(
    columns: Floats, classes: Ints, order: Ints, tally: Ints, passed: Ints, n_log_n: Floats, leaf: int
) -> tuple[int, int]:
    """The input, or -1 if none can be split, and how many rows go low. `passed` is scratch."""
    size, least, best = order.shape[1], math.inf, (-1, 0)
    for column in range(len(columns)):
        passed[:] = 0
        purity = 0.0  # The sum of n log n over both sides' classes, less its value before any row has passed.
        for below in range(1, size - leaf + 1):
            row = order[column, below - 1]
            low = passed[classes[row]]
            high = tally[classes[row]] - low
            purity += n_log_n[low + 1] - n_log_n[low] + n_log_n[high - 1] - n_log_n[high]
            passed[classes[row]] += 1
            entropy = n_log_n[below] + n_log_n[size - below] - purity
            is_between = columns[column, row] < columns[column, order[column, below]]
            if below >= leaf and is_between and entropy < least - 1e-9:
                least, best = entropy, (column, below)
    return best

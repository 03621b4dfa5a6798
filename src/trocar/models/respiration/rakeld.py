"""The publication's model: RAkELd, random disjoint label sets with a label-powerset classifier for each.

The publication does not say how positions become labels. Here a label says whether one coordinate lies
beyond one bin's edge, so that counting the true labels gives the position whichever sets they fell into.
The classifiers are entropy trees, like MEKA's default J48, and see the surrogate's levels and rates.
"""

import itertools
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.validation import Schema
from trocar.estimation.trees import grow_tree
from trocar.models.respiration import features as f
from trocar.models.respiration.model import Pairs, Shapes
from trocar.models.respiration.static import TRAINING_SHARE, Predictor, StaticModel, errors_mm, radius95_mm


class Shape(NamedTuple):
    bins: int
    """Along the axis that moves most. The other axes get bins of the same width."""
    k: int
    """Labels in a set."""
    leaf: int
    """The fewest samples in a leaf, which stands in for J48's pruning."""


SHAPES = tuple(itertools.starmap(Shape, itertools.product((10, 20, 40), (3, 8, 20), (2, 8))))


class Tree(Schema):
    """Node by node. A leaf has child -1, and `steps` counts the true labels of its class on each axis."""

    input: list[int]
    threshold: list[float]
    low: list[int]
    high: list[int]
    steps: list[list[int]]


class Rakeld(Schema):
    shape: Shape
    origin_mm: list[float]
    bin_mm: float
    trees: list[Tree]
    radius95_mm: float = 0.0

    @classmethod
    def fit(cls, pairs: Pairs) -> "Rakeld":
        """With the shape that does best on the last third when trained on the rest."""
        early, late = pairs.split(TRAINING_SHARE)
        errors = {shape: errors_mm(cls.train(early, shape).predictor(), late) for shape in SHAPES}
        shape = min(SHAPES, key=lambda shape: errors[shape].mean())
        return cls.train(pairs, shape).model_copy(update={"radius95_mm": radius95_mm(errors[shape], pairs)})

    @classmethod
    def train(cls, pairs: Pairs, shape: Shape) -> "Rakeld":
        lowest_mm, extent_mm = pairs.target_mm.min(axis=0), np.ptp(pairs.target_mm, axis=0)
        bin_mm = float(extent_mm.max()) / shape.bins
        bins = np.maximum(np.ceil(extent_mm / bin_mm - 1e-9), 1).astype(np.int64)
        origin_mm = lowest_mm + (extent_mm - (bins - 1) * bin_mm) / 2
        axis_of, edge_of = np.array([(axis, edge) for axis, n in enumerate(bins) for edge in range(n - 1)]).T
        labels = pairs.target_mm[:, axis_of] > origin_mm[axis_of] + (edge_of + 0.5) * bin_mm
        inputs, order, trees = _inputs(pairs.features), np.random.default_rng(0).permutation(len(axis_of)), []
        for chosen in np.split(order, range(shape.k, len(order), shape.k)):
            codes = labels[:, chosen] @ (1 << np.arange(len(chosen)))
            _, examples, classes = np.unique(codes, return_index=True, return_inverse=True)
            tested, threshold, low, high, commonest = map(
                list, zip(*grow_tree(inputs, classes, shape.leaf), strict=True)
            )
            steps = labels[examples][:, chosen] @ np.eye(len(bins), dtype=np.int64)[axis_of[chosen]]
            trees.append(
                Tree(input=tested, threshold=threshold, low=low, high=high, steps=steps[commonest].tolist())
            )
        return cls(shape=shape, origin_mm=origin_mm.tolist(), bin_mm=bin_mm, trees=trees)

    def predictor(self) -> Predictor:
        roots = np.cumsum([0, *(len(tree.input) for tree in self.trees[:-1])])
        nodes = [np.concatenate([getattr(tree, name) for tree in self.trees]) for name in Tree.model_fields]
        origin_mm = np.array(self.origin_mm)
        return lambda features: origin_mm + self.bin_mm * _count_steps(_inputs(features), roots, *nodes)

    def shapes(self, levels: int, axes: int) -> Shapes:
        return [(self.origin_mm, (axes,)), *((tree.steps, (len(tree.input), axes)) for tree in self.trees)]

    def build(self) -> StaticModel:
        return StaticModel(self.predictor(), self.radius95_mm)


def _inputs(features: Floats) -> Floats:
    return np.column_stack([f.levels(features), features[:, f.RATE], features[:, f.MINOR + 1 :: 2]])


@kernel(boundscheck=True)
def _count_steps(
    inputs: Floats, roots: Ints, tested: Ints, threshold: Floats, low: Ints, high: Ints, steps: Ints
) -> Floats:
    counts = np.zeros((len(inputs), steps.shape[1]))
    for row in range(len(inputs)):
        for root in roots:
            node = root
            while min(low[node], high[node]) > node - root:  # Even a damaged tree cannot loop.
                node = root + (low[node] if inputs[row, tested[node]] <= threshold[node] else high[node])
            for axis in range(steps.shape[1]):
                counts[row, axis] += steps[node, axis]
    return counts

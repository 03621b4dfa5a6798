"""Trees and mixtures against scikit-learn, and the gravity filter against VQF's own code."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.mixture import GaussianMixture
from sklearn.tree import DecisionTreeClassifier
from vqf import VQF

from trocar.estimation.gravity import GravityFilter
from trocar.estimation.mixtures import fit_mixture
from trocar.estimation.trees import grow_tree


def classified(nodes, row):
    node = nodes[0]
    while node.low >= 0:
        node = nodes[node.low if row[node.input] <= node.threshold else node.high]
    return node.commonest


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_is_scikit_learns(seed):
    """Leaves are large, since between equally good splits scikit-learn draws lots."""
    rng = np.random.default_rng(seed)
    inputs = rng.integers(0, 200, (2000, 4)).astype(float)
    classes = ((inputs @ rng.random(4) + rng.normal(0, 30, len(inputs))) // 25).astype(int).clip(0)
    theirs = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=40).fit(inputs, classes)
    nodes, unseen = grow_tree(inputs, classes, 40), rng.uniform(0, 200, (300, 4))
    assert len(nodes) == theirs.tree_.node_count
    assert [classified(nodes, row) for row in unseen] == theirs.predict(unseen).tolist()


def test_a_tree_stops_at_rows_that_are_pure_or_alike():
    assert len(grow_tree(np.arange(6.0)[:, None], np.array([0, 0, 0, 0, 1, 1]), 1)) == 3
    assert [node.commonest for node in grow_tree(np.ones((5, 2)), np.array([0, 1, 1, 1, 2]), 1)] == [1]


@pytest.mark.parametrize("components", [1, 2, 3])
def test_a_mixture_is_scikit_learns(components):
    rng = np.random.default_rng(components)
    rows = np.vstack([rng.normal(size=(80, 3)) @ rng.random((3, 3)) + 4 * each for each in range(components)])
    ours, theirs = (
        fit_mixture(rows, components, 0.02),
        GaussianMixture(components, reg_covar=0.02, random_state=0),
    )
    assert ours.bic(rows) == pytest.approx(theirs.fit(rows).bic(rows), abs=0.1)
    np.testing.assert_allclose(
        np.logaddexp.reduce(ours.log_densities(rows)), theirs.score_samples(rows), atol=0.1
    )


def test_a_mixture_has_no_more_components_than_distinct_rows():
    assert fit_mixture(np.repeat([[0.0, 1], [3, 2]], 10, axis=0), 3, 0.02).weights == pytest.approx(
        [0.5, 0.5]
    )


@pytest.mark.parametrize("interval_s", [0.0035, 0.01, 0.1, 1.5, 3.0])
def test_the_vertical_is_vqfs(interval_s):
    rng = np.random.default_rng(0)
    turns_rad, accelerations = rng.normal(0.01, 0.02, (1500, 3)), rng.normal((3, -4, 8), 1, (1500, 3))
    turns_rad[::7] = accelerations[::11] = 0
    theirs = VQF(interval_s, tauAcc=1.0, motionBiasEstEnabled=False, restBiasEstEnabled=False)
    poses = Rotation.from_quat(
        theirs.updateBatch(turns_rad / interval_s, accelerations)["quat6D"], scalar_first=True
    )
    ours = GravityFilter(interval_s, 1.0)
    up = np.vstack(
        [ours.run(turns_rad[rows], accelerations[rows]) for rows in np.split(np.arange(1500), [1, 50])]
    )
    np.testing.assert_allclose(up, poses.apply([0, 0, 1], inverse=True), atol=1e-6)

"""Learning a tool's kinematics from arrays: first the chain, then its cables, then a network for the rest."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.models.tendon import skeletons
from trocar.models.tendon.network import Network
from trocar.models.tendon.regression import (
    MEDIAN_PER_SIGMA,
    Prior,
    Solution,
    Tracked,
    lengths,
    locate_tips,
    regress,
    sample,
    sigmas,
)
from trocar.models.tendon.skeletons import BASE_DRIVES, Skeleton, moment_arms
from trocar.models.tendon.transmission import KIND, MOTOR, Feature, Mix, Transmission, features_along
from trocar.robot.chain import Chain

Tool = Chain | Sequence[float] | None
"""A nominal chain; the segment lengths of a continuum robot, which may be empty; or nothing known."""

GROSS_MEDIANS = 8.0
"""An error of this many times the median is a gross outlier. Normal errors pass it less than once in 1e30."""

_WIDTHS = (0.65 * np.linspace(0, 1, 7)[1:] ** 2).tolist()
_KNEES = [-0.5, 0.0, 0.5]
# Cables that are further apart in the drive unit than this are taken not to share backlash.
_NEIGHBOURS = 5
# The share of the chain's error that a feature is expected to explain, until the data rescale it.
_HISTORY_SHARE, _KNEE_SHARE = 0.2, 2.0
_SHAPE_STEPS, _CABLE_STEPS = 25, 6
_HIDDEN, _NETWORK_SHARES = (30, 30), np.linspace(0, 1, 5).tolist()


@dataclass(frozen=True)
class History:
    """Every row of a log, of which only those marked `measured` are learned from."""

    motors: Floats
    elapsed_s: Floats
    tips_mm: Floats
    measured: Bools
    rotations: Floats | None = None

    @property
    def tracked(self) -> Tracked:
        return Tracked(self.tips_mm, self.rotations).rows(np.flatnonzero(self.measured))

    @property
    def tips(self) -> Floats:
        return self.tips_mm[self.measured]

    def features(self, transmission: Transmission) -> Floats:
        return features_along(transmission.table(), self.motors, self.elapsed_s, self.measured)


@dataclass(frozen=True)
class Learned:
    skeleton: Skeleton
    chain: Chain
    transmission: Transmission
    solution: Solution
    network: Network

    def drives(self, features: Floats) -> Floats:
        return features @ self.solution.weights.T + self.network.activations(features)[-1]

    def errors(self, history: History) -> Floats:
        return history.tips - locate_tips(self.chain, self.drives(history.features(self.transmission)))[0]

    def hysteresis_mm(self, features: Floats) -> float:
        """How far backlash and lag move the tip, at most in 95% of these rows."""
        settled = features * (self.transmission.table()[:, KIND] <= Feature.KNEE)
        tips, without = (locate_tips(self.chain, self.drives(each))[0] for each in (features, settled))
        return float(np.quantile(lengths(tips - without), 0.95))

    def score(self, history: History) -> float:
        """The mean error, in which a gross outlier counts no more than the smallest one would.

        For poses it is the geometric mean of that and the same in angle.
        """
        errors = history.tracked.errors(self.chain, self.drives(history.features(self.transmission)))[0]
        sizes = lengths(errors.reshape(len(errors), -1, 3))
        means = np.minimum(sizes, GROSS_MEDIANS * np.median(sizes, axis=0)).mean(axis=0)
        return float(means.prod() ** (1 / len(means)))


@dataclass(frozen=True)
class Training:
    """How a network is trained, and how much of its output is then used."""

    steps: int = 3000
    decay: float = 0.15
    knee: float = 0.5
    jitter: float = 0.6
    """Noise on the history features, in their deviations, lest a stretch of the log be learned by heart."""
    share: float = 1.0


PAPER = Training(steps=6000, decay=0.01, knee=0.05, jitter=0.0)


def without_structure(history: History, scaling: Transmission) -> Learned:
    """The paper's model before training: only a network from the motors' positions to the tip."""
    skeleton = skeletons.cartesian(len(scaling.span), history.tips)
    return _unfinished(skeleton, scaling, Solution(skeleton.weights, skeleton.prior(), np.zeros((0, 0))))


def fit_chains(history: History, scaling: Transmission, tool: Tool) -> list[Learned]:
    """The skeletons that could be this tool's, with no history yet."""
    some = sample(len(history.tips))
    features, tracked = history.features(scaling)[some], history.tracked.rows(some)
    positions = features[:, 1:]
    if isinstance(tool, Chain):
        candidates = [skeletons.mounted(tool, scaling, positions, tracked)]
    else:
        candidates = [skeletons.backbone(positions, tracked, tool or ())]
        candidates += [skeletons.linkage(positions, tracked)] if tool is None else []
    solutions = [
        regress(Chain(each.description), each.weights, each.prior(), features, tracked, _SHAPE_STEPS)
        for each in candidates
    ]
    return [_unfinished(each, scaling, found) for each, found in zip(candidates, solutions, strict=True)]


def fit_cables(history: History, learned: Learned, step_s: float) -> Learned:
    """Add lag and backlash; then knees for arcs, or for a joint per motor the mixes that explain most."""
    error_mm = float(np.median(lengths(learned.errors(history))))
    transmission = learned.transmission.model_copy(update={"lags_s": [step_s / 2], "widths": _WIDTHS})
    if (learned.skeleton.owners < 0).all():  # Every motor bends every arc, so features are dear.
        further: dict[str, object] = {"widths": _WIDTHS[1::2], "knees": _KNEES}
    else:
        learned = _extended(history, learned, transmission, error_mm, 2)
        further = {"mixes": _best_mixes(history, learned)}
    transmission = transmission.model_copy(update=further)
    return _extended(history, learned, transmission, error_mm, _CABLE_STEPS, _CABLE_STEPS // 2)


def without_lag(history: History, learned: Learned) -> Learned:
    kept, (weights, prior, _) = learned.transmission.table()[:, KIND] != Feature.LAG, learned.solution
    fewer = Prior(prior.mean[:, kept], prior.deviation[:, kept], prior.groups[:, kept])
    transmission = learned.transmission.model_copy(update={"lags_s": []})
    solution = regress(
        learned.chain, weights[:, kept], fewer, history.features(transmission), history.tracked, 2
    )
    return _unfinished(learned.skeleton, transmission, solution)


def refit(history: History, learned: Learned) -> Learned:
    """The same structure and priors, on other rows."""
    weights, prior, _ = learned.solution
    features = history.features(learned.transmission)
    return replace(learned, solution=regress(learned.chain, weights, prior, features, history.tracked, 2))


def fit_network(history: History, learned: Learned, training: Training) -> Learned:
    """Train on what the chain leaves unexplained, moving its cabled drives and its base."""
    features, rng = history.features(learned.transmission), np.random.default_rng(0)
    network = Network.untrained([features.shape[1], *_HIDDEN, len(learned.chain)], rng)
    network.layers[0][:-1][features.std(axis=0) < 1e-9] = 0.0  # What never varied must not matter later.
    if training.share:
        errors, jacobians = history.tracked.errors(learned.chain, features @ learned.solution.weights.T)
        moved = learned.skeleton.cabled.copy()
        moved[BASE_DRIVES] = True
        scale = MEDIAN_PER_SIGMA * sigmas(errors)
        units = moved * scale[0] / moment_arms(learned.chain, jacobians[:, :3], history.tips)
        sound = lengths(errors / scale) <= GROSS_MEDIANS
        of_history = learned.transmission.table()[:, KIND] > Feature.KNEE
        network.train(
            features[sound],
            jacobians[sound] * units / scale[:, None],
            errors[sound] / scale,
            rng,
            steps=training.steps,
            decay=training.decay,
            knee=training.knee,
            jitter=training.jitter * np.where(of_history, 1.0, 0.1) * features.std(axis=0),
        )
        network.layers[-1] *= units * training.share
    return replace(learned, network=network)


def best_network(earlier: History, later: History, learned: Learned) -> tuple[Learned, Training]:
    """Use as much of a network as helps on later rows."""
    *hidden, last = fit_network(earlier, learned, Training()).network.layers
    candidates = [
        (replace(learned, network=Network([*hidden, last * share])), Training(share=share))
        for share in _NETWORK_SHARES
    ]
    return min(candidates, key=lambda candidate: candidate[0].score(later))


def _unfinished(skeleton: Skeleton, transmission: Transmission, solution: Solution) -> Learned:
    drives, features = solution.weights.shape
    silent = Network([np.zeros((features + 1, drives))])
    return Learned(skeleton, Chain(skeleton.description), transmission, solution, silent)


def _extended(
    history: History,
    learned: Learned,
    transmission: Transmission,
    error_mm: float,
    iterations: int,
    rescale: int = 0,
) -> Learned:
    """Refit with more features. A new one is first expected to explain a share of `error_mm`."""
    skeleton, table, channels = learned.skeleton, transmission.table(), transmission.channels()
    features = history.features(transmission)
    start, mean, deviation = np.zeros((3, len(learned.chain), len(table)))
    start[:, : learned.solution.weights.shape[1]] = learned.solution.weights
    jacobians = locate_tips(learned.chain, features @ start.T)[1]
    owners = skeleton.owners[:, None]
    own = transmission.follows(skeleton.owners)
    near = (np.abs(table[:, MOTOR] - owners) <= _NEIGHBOURS) | own | (owners < 0)
    shares = (
        np.where(table[:, KIND] == Feature.KNEE, _KNEE_SHARE, _HISTORY_SHARE)
        * near
        * skeleton.cabled[:, None]
    )
    deviation[:] = shares * error_mm / moment_arms(learned.chain, jacobians, history.tips)[:, None]
    first = skeleton.weights.shape[1]
    mean[:, :first], deviation[:, :first] = skeleton.weights, skeleton.deviation
    # With a joint per motor, each joint's tie to each channel is judged alone; arcs are judged together.
    ties = np.where(owners < 0, 0, (1 + owners) * len(table) + channels)
    groups = (ties * len(Feature) + table[:, KIND].astype(np.int64)) * (table[:, KIND] > Feature.POSITION)
    prior = Prior(mean, deviation, groups)
    solution = regress(learned.chain, start, prior, features, history.tracked, iterations, rescale)
    return _unfinished(skeleton, transmission, solution)


def _best_mixes(history: History, learned: Learned) -> list[Mix]:
    """The sum and difference of the two motors whose plays would most reduce those two joints' errors."""
    motors = len(learned.transmission.span)
    mixes = [
        Mix(motor=motor, other=other, other_share=sign)
        for motor, other in itertools.combinations(range(motors), 2)
        for sign in (1.0, -1.0)
        if other - motor <= _NEIGHBOURS
    ]
    if not mixes:
        return []
    features = history.features(learned.transmission)
    trial = learned.transmission.model_copy(update={"mixes": mixes, "widths": _WIDTHS[1::2], "lags_s": []})
    plays = history.features(trial)[:, -len(mixes) * len(trial.widths) :]
    # Only what the present features cannot already express is worth anything.
    plays = plays - features @ _ridge(features, features.T @ plays)
    predicted, jacobians = locate_tips(learned.chain, learned.drives(features))
    errors = history.tips - predicted
    errors /= np.hypot(lengths(errors), np.median(lengths(errors)) + 1e-9)[:, None]
    by_motor = jacobians[:, :, np.flatnonzero(learned.skeleton.owners >= 0)]
    pulls = np.einsum("rim,ri->rm", by_motor, errors) / np.sqrt(np.sum(by_motor**2, axis=(0, 1)) + 1e-9)
    gains = []
    for mix, columns in zip(mixes, np.split(plays, len(mixes), axis=1), strict=True):
        pull = columns.T @ pulls[:, [mix.motor, mix.other]]
        gains.append(np.sum(pull * _ridge(columns, pull)))
    best = 2 * np.reshape(gains, (-1, 2)).sum(axis=1).argmax()
    return mixes[best : best + 2]


def _ridge(inputs: Floats, pulls: Floats) -> Floats:
    normal = inputs.T @ inputs + 1e-3 * len(inputs) * np.eye(len(pulls))
    return np.asarray(np.linalg.solve(normal, pulls), dtype=float)

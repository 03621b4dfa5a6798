"""Learning a tool's kinematics from arrays: first the chain, then its cables, then a network for the rest."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.models.tendon import skeletons
from trocar.models.tendon.network import Network
from trocar.models.tendon.regression import Prior, Solution, lengths, locate_tips, regress
from trocar.models.tendon.skeletons import BASE_DRIVES, Skeleton, size_mm
from trocar.models.tendon.transmission import KIND, MOTOR, Feature, Mix, Transmission, features_along
from trocar.robot.chain import Chain

Tool = Chain | Sequence[float] | None
"""A nominal chain; the segment lengths of a continuum robot, which may be empty; or nothing known."""

GROSS_MEDIANS = 8.0
"""An error of this many times the median is a gross outlier. Normal errors pass it less than once in 1e30."""

_WIDTHS = [0.012, 0.04, 0.09, 0.18, 0.3, 0.45, 0.65]
_ARC_WIDTHS = [0.02, 0.06, 0.18, 0.45]
_ARC_KNEES = [-0.5, 0.0, 0.5]
# Cables that are further apart in the drive unit than this are taken not to share backlash.
_NEIGHBOURS = 5
_SHAPE_ROWS = 1500
_HIDDEN = (32, 32)
_PAPER_HIDDEN = (30, 30)
# The share of the chain's error that a feature is first expected to explain: in its own motor's joint, in
# another joint, in an arc, and as a knee in an arc.
_OWN, _CROSS, _ARC, _KNEE = 0.25, 0.05, 0.4, 2.0


@dataclass(frozen=True)
class History:
    """Every row of a log, of which only those marked `measured` are learned from."""

    motors: Floats
    elapsed_s: Floats
    tips_mm: Floats
    measured: Bools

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
        """The mean error, in which a gross outlier counts no more than the smallest one would."""
        errors = lengths(self.errors(history))
        return float(np.minimum(errors, GROSS_MEDIANS * np.median(errors)).mean())


@dataclass(frozen=True)
class Training:
    """How a network is trained, and how much of its output is then used."""

    hidden: Sequence[int] = _HIDDEN
    steps: int = 2500
    rate: float = 4e-3
    decay: float = 0.15
    knee: float = 0.5
    share: float = 1.0
    jitter: float = 0.6
    """Noise on the history features, in their deviations, lest a stretch of the log be learned by heart."""


THOROUGH = Training(steps=6000, rate=6e-3, decay=0.03, knee=0.05, jitter=0.1)
PAPER = replace(THOROUGH, hidden=_PAPER_HIDDEN, decay=0.01, jitter=0.0)


def without_structure(history: History, scaling: Transmission) -> Learned:
    """The paper's model before training: only a network from the motors' positions to the tip."""
    skeleton = skeletons.cartesian(len(scaling.span), history.tips)
    prior = Prior(skeleton.weights, skeleton.deviation, np.zeros(skeleton.weights.shape, dtype=np.int64))
    return _unfinished(skeleton, scaling, Solution(skeleton.weights, prior, skeleton.deviation))


def fit_chains(history: History, scaling: Transmission, tool: Tool) -> list[Learned]:
    """The skeletons that could be this tool's, with no history yet."""
    stride = -(-np.count_nonzero(history.measured) // _SHAPE_ROWS)
    features, tips = history.features(scaling)[::stride], history.tips[::stride]
    positions = features[:, 1:]
    if isinstance(tool, Chain):
        candidates = [skeletons.mounted(tool, scaling, positions, tips)]
    else:
        candidates = [skeletons.backbone(positions, tips, tool or ())]
        candidates += [skeletons.linkage(positions, tips)] if tool is None else []
    fitted = []
    for skeleton in candidates:
        prior = Prior(skeleton.weights, skeleton.deviation, np.zeros(skeleton.weights.shape, dtype=np.int64))
        solution = regress(Chain(skeleton.description), skeleton.weights, prior, features, tips, 25)
        fitted.append(_unfinished(skeleton, scaling, solution))
    errors = [np.median(lengths(learned.errors(history))) for learned in fitted]
    return [learned for learned, error in zip(fitted, errors, strict=True) if error <= 1.5 * min(errors)]


def fit_cables(history: History, learned: Learned, step_s: float) -> Learned:
    """Add backlash and lag, and for a tool with a joint per motor the mixes that explain most of the rest."""
    error_mm = float(np.median(lengths(learned.errors(history))))
    lagging = learned.transmission.model_copy(update={"lags_s": [step_s / 2]})
    if (learned.skeleton.owners < 0).all():
        transmission = lagging.model_copy(update={"widths": _ARC_WIDTHS, "knees": _ARC_KNEES})
        return _extended(history, learned, transmission, error_mm, 7, 3)
    learned = _extended(history, learned, lagging.model_copy(update={"widths": _WIDTHS}), error_mm, 2, 0)
    transmission = learned.transmission.model_copy(update={"mixes": _best_mixes(history, learned)})
    return _extended(history, learned, transmission, error_mm, 4, 3)


def refit(history: History, learned: Learned) -> Learned:
    """The same structure and priors, on other rows."""
    weights, prior, _ = learned.solution
    features = history.features(learned.transmission)
    return replace(learned, solution=regress(learned.chain, weights, prior, features, history.tips, 2))


def fit_network(history: History, learned: Learned, training: Training) -> Learned:
    """Train on what the chain leaves unexplained, moving its cabled drives and its base."""
    features, rng = history.features(learned.transmission), np.random.default_rng(0)
    network = Network.untrained([features.shape[1], *training.hidden, len(learned.chain)], rng)
    network.layers[0][:-1][features.std(axis=0) < 1e-9] = 0.0  # What never varied must not matter later.
    if training.share:
        predicted, jacobians = locate_tips(learned.chain, features @ learned.solution.weights.T)
        errors = history.tips - predicted
        error_mm = max(float(np.median(lengths(errors))), 1e-9)
        sound = lengths(errors) <= GROSS_MEDIANS * error_mm
        moved = learned.skeleton.cabled.copy()
        moved[BASE_DRIVES] = True
        units = moved / moment_arms(learned.chain, jacobians, history.tips)
        of_history = learned.transmission.table()[:, KIND] > Feature.KNEE
        network.train(
            features[sound],
            jacobians[sound] * units,
            errors[sound] / error_mm,
            rng,
            steps=training.steps,
            rate=training.rate,
            decay=training.decay,
            knee=training.knee,
            jitter=training.jitter * np.where(of_history, 1.0, 0.15) * features.std(axis=0),
        )
        network.layers[-1] *= units * error_mm * training.share
    return replace(learned, network=network)


def best_network(earlier: History, later: History, learned: Learned) -> tuple[Learned, Training]:
    """Use as much of a network as helps on later rows, and train a stronger one if it helps greatly."""
    candidates = []
    for training in (Training(), THOROUGH):
        trained = fit_network(earlier, learned, training)
        for share in (0.0, 0.25, 0.5, 0.75, 1.0):
            *hidden, last = trained.network.layers
            partial = replace(trained, network=Network([*hidden, last * share]))
            candidates.append((partial.score(later), partial, replace(training, share=share)))
        if candidates[-1][0] > 0.7 * candidates[0][0]:
            break
    return min(candidates, key=lambda candidate: candidate[0])[1:]


def moment_arms(chain: Chain, jacobians: Floats, tips: Floats) -> Floats:
    """How far the tip typically moves for a unit of each drive. The floor keeps idle drives from flailing."""
    typical = np.sqrt(np.einsum("rid,rid->d", jacobians, jacobians) / len(jacobians))
    return np.where(
        chain.slides, 1.0, np.maximum(typical, max(0.1 * size_mm(tips), 0.3 * np.min(typical[typical > 0])))
    )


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
    rescale: int,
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
    in_arcs = np.where(table[:, KIND] == Feature.KNEE, _KNEE, _ARC)
    shares = np.where(owners < 0, in_arcs, np.where(own, _OWN, _CROSS)) * near * skeleton.cabled[:, None]
    deviation[:] = shares * error_mm / moment_arms(learned.chain, jacobians, history.tips)[:, None]
    first = skeleton.weights.shape[1]
    mean[:, :first], deviation[:, :first] = skeleton.weights, skeleton.deviation
    # With a joint per motor, each joint's tie to each channel is judged alone; arcs are judged together.
    ties = np.where(owners < 0, 0, (1 + owners) * len(table) + channels)
    groups = (ties * len(Feature) + table[:, KIND].astype(np.int64)) * (table[:, KIND] > Feature.POSITION)
    prior = Prior(mean, deviation, groups)
    solution = regress(learned.chain, start, prior, features, history.tips, iterations, rescale)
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
    gram = features.T @ features + 1e-3 * len(features) * np.eye(features.shape[1])
    plays = plays - features @ np.linalg.solve(gram, features.T @ plays)
    predicted, jacobians = locate_tips(learned.chain, learned.drives(features))
    errors = history.tips - predicted
    errors /= np.hypot(lengths(errors), np.median(lengths(errors)) + 1e-9)[:, None]
    by_motor = jacobians[:, :, np.flatnonzero(learned.skeleton.owners >= 0)]
    pulls = np.einsum("rim,ri->rm", by_motor, errors) / np.sqrt(np.sum(by_motor**2, axis=(0, 1)) + 1e-9)
    gains = []
    for mix, columns in zip(mixes, np.split(plays, len(mixes), axis=1), strict=True):
        pull = columns.T @ pulls[:, [mix.motor, mix.other]]
        normal = columns.T @ columns + 1e-3 * len(columns) * np.eye(len(pull))
        gains.append(np.sum(pull * np.linalg.solve(normal, pull)))
    best = 2 * np.reshape(gains, (-1, 2)).sum(axis=1).argmax()
    return mixes[best : best + 2]

"""Recursive regression whose weights may drift: a Kalman filter on `outputs = features @ weights`.

All outputs share one covariance. Both steps keep it exactly symmetric and never larger than the prior, which
is what textbook recursive least squares with forgetting loses after some thousands of steps. These are
kernels, so they change their arguments in place and other kernels can call them.
"""

from trocar.core.arrays import Floats, kernel


@kernel()
def prediction_variance(covariance: Floats, features: Floats, gain: Floats) -> float:
    """At `features`, without the noise. Leaves `covariance @ features` in `gain`, for `learn`."""
    gain[:] = 0.0
    # Symmetry lets rows stand for columns, so that these loops vectorise. Four at a time saves most stores.
    fours = len(features) // 4 * 4
    for row in range(0, fours, 4):
        a, b, c, d = features[row], features[row + 1], features[row + 2], features[row + 3]
        for column in range(len(features)):
            total = gain[column] + covariance[row, column] * a + covariance[row + 1, column] * b
            gain[column] = total + covariance[row + 2, column] * c + covariance[row + 3, column] * d
    for row in range(fours, len(features)):
        feature = features[row]
        for column in range(len(features)):
            gain[column] += covariance[row, column] * feature
    variance = 0.0
    for row in range(len(features)):
        variance += gain[row] * features[row]
    return max(variance, 0.0)


@kernel()
def learn(weights: Floats, covariance: Floats, gain: Floats, error: Floats, error_variance: float) -> None:
    """Correct `weights` (features x outputs) by `error`, the measured outputs less the predicted ones.

    `gain` comes from `prediction_variance`, and `error_variance` is its result plus the noise's variance.
    """
    inverse = 1.0 / error_variance
    for row in range(len(gain)):
        for output in range(len(error)):
            weights[row, output] += gain[row] * inverse * error[output]
        for column in range(len(gain)):
            covariance[row, column] -= gain[row] * gain[column] * inverse


@kernel()
def forget(weights: Floats, covariance: Floats, prior_variance: Floats, kept: Floats) -> None:
    """Let time pass: each weight keeps the share `kept` of its value, and the rest returns to the prior.

    This is an Ornstein-Uhlenbeck step about zero, with `kept = exp(-elapsed / memory)`; 1 never forgets.
    """
    for row in range(len(kept)):
        for output in range(weights.shape[1]):
            weights[row, output] *= kept[row]
        for column in range(len(kept)):
            covariance[row, column] *= kept[row] * kept[column]
        covariance[row, row] += prior_variance[row] * (1.0 - kept[row] ** 2)

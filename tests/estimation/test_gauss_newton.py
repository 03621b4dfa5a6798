import numpy as np
import pytest
from scipy import optimize, stats

from trocar.estimation.gauss_newton import GaussNewton


@pytest.mark.parametrize("damped", [False, True])
def test_steps_reach_scipys_minimum_from_where_a_full_step_overshoots(damped):
    times = np.linspace(0, 3, 20)
    seen = 10 * np.tanh(0.4 * times - 0.5)
    terms = np.column_stack([times, np.ones(20)])

    def residuals(x):
        return seen - 10 * np.tanh(terms @ x)

    solver = GaussNewton(np.array([2.0, 1.0]), np.zeros(2, int), 1.0)
    found = residuals(solver.x)
    for _ in range(40):
        jacobian = 10 * terms / np.cosh(terms @ solver.x)[:, None] ** 2
        solver.linearise(jacobian.T @ jacobian, jacobian.T @ found)
        steps = solver.damped_steps() if damped else solver.halved_steps(solver.covariance())
        found = solver.descend(steps, residuals, lambda each: each @ each, found)
    best = optimize.least_squares(lambda x: np.r_[residuals(x), x], [0.4, -0.5]).x
    assert solver.x == pytest.approx(best, abs=1e-5)


def test_a_groups_variance_goes_to_where_the_marginal_likelihood_is_greatest():
    random, groups = np.random.default_rng(0), np.repeat([0, 1], 6)
    terms = random.normal(size=(30, 12))
    seen = terms @ random.normal(0, np.where(groups, 4.0, 1.0)) + random.normal(size=30)
    solver = GaussNewton(np.zeros(12), groups, firmness=1e-9)
    solver.linearise(terms.T @ terms, terms.T @ seen)
    for _ in range(30):
        covariance = solver.covariance()
        solver.update_priors(solver.minimum(covariance), covariance)

    def cost(variance):
        return -stats.multivariate_normal.logpdf(seen, cov=terms * variance**groups @ terms.T + np.eye(30))

    best = optimize.minimize_scalar(cost, bounds=(0.01, 200)).x
    assert solver.variances == pytest.approx(best**groups, rel=1e-4)

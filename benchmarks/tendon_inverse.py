"""Inverse kinematics beside SciPy's least_squares, on the same model and by CPU time.

Each goal is the model's tip after a straight move from the last solution, so it is known to be in reach.
"""

import sys
import time

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits
from timing import DATA, spell

from trocar.models.tendon.inverse import REACHED_MM, working_range
from trocar.phantoms import rehearse
from trocar.procedures import tendon

GOALS = 300
STEPS = {"anywhere": None, "along a path": 0.02}
"""How far the motors go from one goal to the next, as a share of their ranges."""


def by_scipy(model, method):
    """It gets the same start, bounds and exact Jacobian, and stops as soon as it is within the tolerance."""
    bounds, span = working_range(model.parameters), np.array(model.parameters.transmission.span)

    def stop_once_reached(intermediate_result):
        if 2 * intermediate_result.cost <= REACHED_MM**2:
            raise StopIteration

    def solve(goal, start, state):
        latest = [None]

        def miss(motors):
            latest[0] = model.move(motors, state)
            return latest[0].tip_mm - goal

        options = {"x_scale": span, "callback": stop_once_reached, "max_nfev": 100}
        return least_squares(miss, start, lambda _: latest[0].jacobian, bounds, method, **options).x

    return solve


def measure(name, model, step, seed):
    rng, (lower, upper) = np.random.default_rng(seed), working_range(model.parameters)
    solvers = {"trocar": lambda goal, start, state: model.inverse(goal, state).motors}
    solvers |= {method: by_scipy(model, method) for method in ("trf", "dogbox")}
    seconds, reached = dict.fromkeys(solvers, 0.0), dict.fromkeys(solvers, 0)
    motors = (lower + upper) / 2
    tip_mm, _, state = model.move(motors)
    model.inverse(tip_mm + 1)
    for _ in range(GOALS):
        aim = rng.uniform(lower, upper) if step is None else rng.normal(motors, step * (upper - lower))
        aim, found = np.clip(aim, lower, upper), {}
        goal = model.move(aim, state).tip_mm
        for solver, solve in solvers.items():
            began = time.process_time()
            found[solver] = solve(goal, motors, state)
            seconds[solver] += time.process_time() - began
            if found[solver] is not None:
                reached[solver] += (
                    np.linalg.norm(model.move(found[solver], state).tip_mm - goal) <= REACHED_MM
                )
        motors = aim if found["trocar"] is None else found["trocar"]
        state = model.move(motors, state).state
    results = (
        f"{each} {spell(seconds[each] / GOALS)}, {reached[each] / GOALS:.1%} reached" for each in solvers
    )
    ratio = min(seconds["trf"], seconds["dogbox"]) / seconds["trocar"]
    print(f"{name}: {'; '.join(results)}; {ratio:.1f}x the quicker", flush=True)


def models(seed):
    yield "Phantom", tendon.Model.from_calibration(rehearse("tendon", seed).calibration)
    yield "dVRK", tendon.fit(DATA / "tendon/dvrk-hwang2020/random_waypoints.csv", "dvrk-psm").model
    yield "Continuum", tendon.fit(DATA / "tendon/tdcr-opencr/ftdcr_v4.csv").model


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    with threadpool_limits(1):
        for tool, model in models(seed):
            for goals, step in STEPS.items():
                measure(f"{tool}, {goals}", model, step, seed)

"""Tendon kinematics beside torch, mink and scikit-learn."""

import itertools
import warnings

import mink
import mujoco
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import DATA, compare

from trocar.formats.tables import read_table
from trocar.models.tendon.control import Controller
from trocar.models.tendon.transmission import features_along
from trocar.phantoms.tendon.phantom import TendonPhantom
from trocar.phantoms.tendon.rehearsal import SETTINGS, TOOL, record_calibration
from trocar.procedures import tendon
from trocar.procedures.tendon.settings import Settings
from trocar.robot import load_chain

TRAINING_ROWS = 10_000


def model_and_jacobian(log):
    """The paper's 6-30-30-3 network, with the same weights on both sides."""
    model = tendon.Model.from_calibration(tendon.fit(log, model="paper").calibration)
    scaling, layers = model.parameters.transmission, [torch.tensor(each) for each in model.network.layers]
    centre, span, middle = (
        torch.tensor(np.array(v)) for v in (scaling.centre, scaling.span, model.weights[:, 0])
    )
    first, first_bias = layers[0][1:-1] / span[:, None], layers[0][0] + layers[0][-1]
    first_bias = first_bias - centre @ first
    (second, second_bias), (last, last_bias) = ((each[:-1], each[-1]) for each in layers[1:])
    last_bias = last_bias + middle
    motors = log.motors[500].copy()
    given, axes = torch.tensor(motors, requires_grad=True), torch.eye(3, dtype=torch.float64)

    def autograd():
        tip = torch.tanh(torch.tanh(given @ first + first_bias) @ second + second_bias) @ last + last_bias
        return tip, torch.stack(
            [torch.autograd.grad(tip, given, axis, retain_graph=True)[0] for axis in axes]
        )

    np.testing.assert_allclose(model.move(motors).jacobian, autograd()[1], atol=1e-8)
    compare("Model and Jacobian", lambda: model.move(motors), "torch autograd", autograd, calls=500)


def mink_step(chain):
    """One step towards a tip position on the same chain, with a posture aim and position and speed limits."""
    hinges = [joint for joint in chain.description.joints if joint.drive]
    spec = mujoco.MjSpec()
    body = spec.worldbody
    for joint in chain.description.joints:
        body = body.add_body(pos=np.array(joint.xyz_mm) / 1e3)
        body.add_geom(size=[1e-3, 0, 0])
        if joint.drive:
            body.add_joint(name=joint.link, axis=joint.axis, range=[-60, 60])
    body.add_site(name="tip")
    robot = spec.compile()
    configuration = mink.Configuration(robot, np.full(len(hinges), 0.1))
    tip, posture = mink.FrameTask("tip", "site", 1.0, 0.0), mink.PostureTask(robot, 1e-3)
    tip.set_target(mink.SE3.from_translation(np.array([0.006, 0.0, 0.036])))
    posture.set_target_from_configuration(configuration)
    limits = [
        mink.ConfigurationLimit(robot),
        mink.VelocityLimit(robot, {joint.link: 2.0 for joint in hinges}),
    ]

    def step():
        velocity = mink.solve_ik(configuration, [tip, posture], 0.01, "daqp", limits=limits)
        configuration.integrate_inplace(velocity, 0.01)

    return step


def one_tick(log):
    """Every tick here has a tracker sample to learn from; on the phantom only every second one does."""
    chain = load_chain(TOOL)
    model = tendon.Model.from_calibration(tendon.fit(log, chain).calibration)
    measured = np.isfinite(log.tips_mm[:, 0])
    states = features_along(model.feature_table, log.motors, log.elapsed_s(0.01), measured)
    samples = list(zip(states, log.tips_mm[measured], strict=True))
    adapter, controller = tendon.Adapter(model), Controller(model, Settings.model_validate(SETTINGS))
    controller.start(model, log.motors[0], states[0])
    circle = [
        np.array([6 * np.cos(angle), 6 * np.sin(angle), 36]) for angle in np.arange(470) * 2 * np.pi / 470
    ]
    inputs = zip(itertools.cycle(samples), itertools.cycle(circle))

    def tick():
        sample, target = next(inputs)
        adapter.observe(*sample)
        controller.command(controller.solve(adapter.model, target)[0])

    compare("Model, adaptation and solve", tick, "mink", mink_step(chain), calls=700)


def fit_real_rows():
    """The peer gets what suits it: scaled commands, and only the nominal model's error to learn."""
    chain = load_chain("dvrk-psm")
    table = read_table(DATA / "tendon" / "dvrk-hwang2020" / "teleop_peg_transfer.csv")
    log = tendon.log_to_fit(table, "cmd_*", "tip_*", chain)
    training, later = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    residuals = log.tips_mm - chain.along(log.motors).tip_to_base[:, :3, 3]
    peer = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(64, 64), random_state=0))
    fits = []
    compare(
        "fit on 10,000 rows",
        lambda: fits.append(tendon.fit(log.rows(training), chain)),
        "MLPRegressor 64-64",
        lambda: peer.fit(log.motors[training], residuals[training]),
        rounds=3,
    )
    ours = tendon.predict(tendon.Model.from_calibration(fits[-1].calibration), log).tips_mm - log.tips_mm
    theirs = peer.predict(log.motors) - residuals
    ours_mm, theirs_mm = (np.linalg.norm(errors[later], axis=1).mean() for errors in (ours, theirs))
    print(f"  mean error on the later rows: trocar {ours_mm:.2f} mm, MLPRegressor {theirs_mm:.2f} mm")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_num_threads(1)
    simulated = record_calibration(TendonPhantom(0))
    model_and_jacobian(simulated)
    one_tick(simulated)
    fit_real_rows()

"""Fitting a calibration from a log, with its error on rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.estimation.radius import conformal_multiple
from trocar.estimation.scores import rms
from trocar.models.tendon import learning
from trocar.models.tendon.corrections import choose_terms
from trocar.models.tendon.doubt import CalibratedRadius, assess_doubt, visited
from trocar.models.tendon.holding_out import Trial, hold_out
from trocar.models.tendon.learning import History, Learned, Tool
from trocar.models.tendon.logs import Log
from trocar.models.tendon.model import Model
from trocar.models.tendon.parameters import Motor, Parameters
from trocar.models.tendon.regression import MEDIAN_PER_SIGMA, lengths, locate_tips, sample, sigmas
from trocar.models.tendon.skeletons import moment_arms, size_mm
from trocar.models.tendon.transmission import Transmission
from trocar.robot.chain import Chain
from trocar.robot.descriptions import load_chain

FEWEST_ROWS, MOST_ROWS = 30, 30_000
"""Measured rows. A longer log is thinned evenly, though all of its commands still move the backlash state."""
# A tip this far from the others is a tracker's code for no measurement, such as 9999.
_FURTHEST_MM = 5000.0
_IDLE_MARGIN = 0.01


def load_tool(name: PathLike, tip_link: str | None = None) -> Tool:
    """A built-in tool, a URDF file, or `constant-curvature`, perhaps followed by lengths: `:60,60`."""
    kind, _, segments = str(name).casefold().replace("_", "-").partition(":")
    if kind != "constant-curvature":
        return load_chain(name, tip_link, also_known=["constant-curvature"])
    try:
        lengths_mm = [float(length) for length in segments.split(",") if segments]
    except ValueError:
        lengths_mm = [0.0]
    if len(lengths_mm) > 8 or not all(0 < length < 1e5 for length in lengths_mm):
        raise InputError(
            f"{segments!r} is not up to 8 lengths", "Write it like constant-curvature:60,62.5,64"
        )
    return lengths_mm


def fit_log(log: Log, tool: Tool, model: str, source: Source | None) -> tuple[Calibration, Trial]:
    """Choose a model on four fifths of the measured rows, score it on the rest, then refit it on all."""
    history = _history(log if model != "paper" else replace(log, rotations=None))
    rows = np.flatnonzero(history.measured)
    if isinstance(tool, Chain):
        _check_tool(tool, log.motor_names or tool.names, history.motors[rows])
    scaling = _scaling(history.motors[rows], tool)
    trial = hold_out(history, scaling, tool, model == "paper", log.usual_step_s() or 1.0)
    learned, training, misses_mm, held_out, outliers, which_rows = trial
    scored = lengths(misses_mm[held_out & ~outliers])
    sound = replace(history, measured=history.measured & ~outliers)
    if model != "paper":
        learned = learning.refit(sound, learned)
    learned = learning.fit_network(sound, learned, training)

    motors = _motors(log, sound.motors[sound.measured], tool)
    parameters = _parameters(log, sound, learned, motors, tool, trial)
    radius = CalibratedRadius(Model(parameters))
    unseen = sound.features(learned.transmission)[held_out[sound.measured]]
    next_run_mm = float(np.median(radius.along(unseen)[1]))
    calibration = Calibration(
        procedure="tendon",
        model=model,
        valid_range={motor.column: [motor.lower, motor.upper] for motor in motors},
        held_out={
            "method": f"{which_rows}, by a model of the rest, without gross outliers",
            "rows": len(scored),
            "mean_mm": float(scored.mean()),
            "rmse_mm": rms(scored),
            "p95_mm": float(np.quantile(scored, 0.95)),
            "next_run_rmse_mm": next_run_mm / radius.multiple,
            "next_run_radius95_mm": next_run_mm,
        },
        fitted_from=[source or Source(name="arrays", rows=len(held_out))],
        parameters=parameters.model_dump(mode="json"),
    )
    return calibration, trial


def _history(log: Log) -> History:
    rows = np.flatnonzero(np.isfinite(log.motors).all(axis=1) & np.isfinite(log.tips_mm).all(axis=1))
    if len(rows):
        rows = rows[
            np.abs(log.tips_mm[rows] - np.median(log.tips_mm[rows], axis=0)).max(axis=1) < _FURTHEST_MM
        ]
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"only {len(rows)} rows have every command and a tip, and {FEWEST_ROWS} are needed",
            "Record a longer log, for instance with 'trocar tendon collect'",
        )
    if size_mm(log.tips_mm[rows]) < 1e-6 or not np.ptp(log.motors[rows], axis=0).any():
        raise InputError("the tip or the motors mostly stand still", "Check the columns, and the tracker")
    measured = np.zeros(len(log.motors), dtype=bool)
    measured[rows[:: -(-len(rows) // MOST_ROWS)]] = True
    motors = np.asarray(log.motors, dtype=float)
    return History(
        motors, log.elapsed_s(log.usual_step_s()), log.tips_mm, measured, _rotations(log, measured)
    )


def _rotations(log: Log, measured: Bools) -> Floats | None:
    """NaN in a row that holds no rotation, and None if most hold none or all the same."""
    if log.rotations is None:
        return None
    rotations = np.nan_to_num(log.rotations)
    rigid = np.isclose(rotations @ rotations.mT, np.eye(3), atol=0.01).all(axis=(1, 2))
    seen = rigid & (np.linalg.det(rotations) > 0)
    if seen[measured].mean() <= 0.5 or not np.ptp(rotations[seen], axis=0).any():
        return None
    return np.where(seen[:, None, None], rotations, np.nan)


def _scaling(positions: Floats, tool: Tool) -> Transmission:
    low, high = np.percentile(positions, [0.5, 99.5], axis=0)
    # A motor that barely moved keeps a sensible scale, lest its jitter be taken for its range.
    least = np.where(tool.slides, 5.0, 0.1) if isinstance(tool, Chain) else np.ptp(positions, axis=0) / 4
    span = np.maximum((high - low) / 2, least)
    return Transmission(
        centre=np.median(positions, axis=0).tolist(), span=np.where(span > 0, span, 1).tolist()
    )


def _motors(log: Log, positions: Floats, tool: Tool) -> list[Motor]:
    count = positions.shape[1]
    lower, upper = positions.min(axis=0), positions.max(axis=0)
    ranges = upper - lower
    # A motor that never moved may still be logged a little differently on another day.
    margins = np.where(ranges > 0, ranges, _IDLE_MARGIN * min(ranges[ranges > 0], default=0.0))
    lowest, highest = lower - margins, upper + margins
    names: Sequence[str] = log.motor_names or [f"motor_{number + 1}" for number in range(count)]
    units: Sequence[str | None] = log.motor_units or [None] * count
    if isinstance(tool, Chain):
        names, units = log.motor_names or tool.names, ["mm" if slides else "rad" for slides in tool.slides]
        # A nominal model holds over the tool's whole range, which real commands overshoot a little.
        overshoot = (tool.upper - tool.lower) / 10
        lowest = np.minimum(lowest, np.maximum(tool.lower - overshoot, -1e6))
        highest = np.maximum(highest, np.minimum(tool.upper + overshoot, 1e6))
    table = np.column_stack([lower, upper, lowest, highest]).tolist()
    return [
        Motor(column=name, unit=unit, lower=limits[0], upper=limits[1], lowest=limits[2], highest=limits[3])
        for name, unit, limits in zip(names, units, table, strict=True)
    ]


def _check_tool(tool: Chain, names: Sequence[str], positions: Floats) -> None:
    """Degrees overshoot a joint's limits by far, and metres stay within a thousandth of a slide's."""
    if len(tool) != positions.shape[1]:
        raise InputError(f"the log has {positions.shape[1]} motors", f"Give one for each of {tool.names}")
    low, high = np.percentile(positions, [1, 99], axis=0)
    extent = tool.upper - tool.lower
    beyond = (low < tool.lower - extent / 2) | (high > tool.upper + extent / 2)
    tiny = (
        tool.slides & (high > low) & (np.maximum(-low, high) < 2e-3 * np.where(np.isinf(extent), 0, extent))
    )
    for motor in np.flatnonzero(beyond | tiny).tolist():
        unit, other = ("mm", "m") if tool.slides[motor] else ("rad", "deg")
        raise InputError(
            f"{names[motor]!r} runs from {low[motor]:.3g} to {high[motor]:.3g} {unit}, and the tool's "
            f"{tool.names[motor]} from {tool.lower[motor]:.3g} to {tool.upper[motor]:.3g}",
            f"Check the columns' order, or state the unit in the name, as in {tool.names[motor]}_{other}",
        )


def _parameters(
    log: Log, history: History, learned: Learned, motors: list[Motor], tool: Tool, trial: Trial
) -> Parameters:
    features, size = history.features(learned.transmission), size_mm(history.tips)
    left_out = replace(history, measured=history.measured & trial.held_out)
    errors, _ = left_out.tracked.errors(
        learned.chain, trial.learned.drives(left_out.features(learned.transmission))
    )
    sigma_mm, turns_rad = max(sigmas(errors)[0], 1e-4 * size), lengths(errors[:, 3:])
    errors_mm = lengths(errors[:, :3])
    fresh_mm = float(np.median(lengths(np.diff(learned.errors(history), axis=0)))) / MEDIAN_PER_SIGMA / 2**0.5
    usual = features[sample(len(features))]
    arms_mm = moment_arms(learned.chain, locate_tips(learned.chain, learned.drives(usual))[1], history.tips)
    # Not the longest lever, which may be a slide that was inferred as a distant hinge.
    reach_mm = np.quantile(arms_mm[learned.skeleton.cabled], 0.8)
    drive_of = {owner: drive for drive, owner in enumerate(learned.skeleton.owners.tolist())}
    doubt = assess_doubt(learned, usual, max(rms(errors_mm), sigma_mm), reach_mm)
    arcs = bool(learned.transmission.knees)  # Their errors do not grow with the distance from a landmark.
    x, y, z = log.tip_names
    return Parameters(
        motors=[
            motor.model_copy(update={"drive": drive_of.get(index)}) for index, motor in enumerate(motors)
        ],
        tip_columns=(x, y, z),
        step_s=log.usual_step_s(),
        tool=tool.description if isinstance(tool, Chain) else None,
        chain=learned.chain.description,
        transmission=learned.transmission,
        weights=learned.solution.weights.tolist(),
        layers=[layer.tolist() for layer in learned.network.layers],
        terms=choose_terms(learned, usual, sigma_mm / arms_mm),
        doubt=doubt,
        visited=None
        if arcs
        else visited(features[:, 1 : 1 + len(motors)], doubt, None if isinstance(tool, Chain) else size),
        sigma_mm=sigma_mm,
        noise_mm=min(sigma_mm, max(0.3 * sigma_mm, fresh_mm)),
        radius95_mm=max(conformal_multiple(errors_mm), sigma_mm),
        orientation95_rad=conformal_multiple(turns_rad[turns_rad > 0]) if turns_rad.any() else None,
        size_mm=size,
        max_change_mm=max(2 * size, 0.5 * reach_mm, 20 * sigma_mm),
    )

"""The publication's experiment: one condition of the needle's placement is varied at a time."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.stats import kruskal

from trocar.core.arrays import Floats
from trocar.estimation.signals import Signal
from trocar.formats.report import Plot, Report
from trocar.models.respiration import Recording, SurrogateKind
from trocar.models.respiration.features import RATE, levels
from trocar.models.respiration.fitter import Fitter
from trocar.models.respiration.model import Pairs
from trocar.models.respiration.parameters import DEFAULT_MODEL, MODELS
from trocar.models.respiration.rakeld import Rakeld
from trocar.phantoms.breathing.bench import Bench, Setup
from trocar.studies.runner import run_trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID: dict[str, tuple[Any, ...]] = {
    "angle_deg": (40.0, 60.0, 90.0),
    "depth_mm": (40.0, 80.0, 100.0),
    "speed_mm_s": (2.5, 3.54, 4.5),
    "tip_distance_mm": (5.0, 15.0, 25.0),
}
STYLES: dict[str, tuple[Any, ...]] = {"style": ("deep", "irregular")}
REPEATS = 7
PHASES = ("end of inhalation", "exhaling", "end of exhalation", "inhaling")

_RECORDING_S, _SHORT_S, _TRAINING_SHARE, _FOLDS, _DELAY_S = 140.0, 20.0, 0.66, 5, 0.02
_NOTES = (
    "Errors are mean distances from the tracker in millimetres. No model is given a fix while it is tested.",
    "Chronological: trained on the first 66%, tested on the rest. Random: the publication's 66/34 split of "
    f"{_SHORT_S:g} s. Cross-validation: {_FOLDS} random folds. Delayed: the same, shown 20 ms late. The last "
    "three test between neighbours that they trained on, which flatters.",
    "RAkELd's bins, k and leaf size are tuned for each recording, on its chronological training part.",
    "The publication's bench gave 0.86 to 1.29 mm. That was a real bench, so it is context only.",
)


class Trial(NamedTuple):
    errors_mm: dict[str, dict[str, float]]
    """By model, then by validation."""
    by_phase_mm: dict[str, list[float]]
    seconds: dict[str, tuple[float, float]]
    """Of processor time: training, and testing per sample."""


def run(seed: int, repeats: int = REPEATS) -> Report:
    cells = [(factor, level) for factor, values in (GRID | STYLES).items() for level in values]
    setups = [replace(Setup(), **{factor: level}) for factor, level in cells for _ in range(repeats)]
    results = run_trials(trial, setups, seed)
    by_cell = {cell: results[index * repeats :][:repeats] for index, cell in enumerate(cells)}
    grid = [result for (factor, _), group in by_cell.items() if factor in GRID for result in group]

    def errors(trials: list[Trial], model: str, validation: str = "chronological") -> list[float]:
        return [result.errors_mm[model][validation] for result in trials]

    def by_model(value: Callable[[str], Any]) -> dict[str, Any]:
        return {f"{model}_mm": float(np.mean(value(model))) for model in MODELS}

    conditions = [
        {"factor": factor, "level": level, **by_model(partial(errors, group))}
        for (factor, level), group in by_cell.items()
    ]
    phases_mm = {model: np.mean([result.by_phase_mm[model] for result in grid], axis=0) for model in MODELS}
    seconds = {model: np.median([result.seconds[model] for result in grid], axis=0) for model in MODELS}
    tables = {
        "conditions": conditions,
        "validations": [
            {"validation": name, **by_model(partial(errors, grid, validation=name))}
            for name in grid[0].errors_mm[DEFAULT_MODEL]
        ],
        "phases": [
            {"phase": name, **{f"{model}_mm": phases_mm[model][index] for model in MODELS}}
            for index, name in enumerate(PHASES)
        ],
        "kruskal_wallis": [
            {"factor": factor}
            | {
                f"{model}_p": kruskal(*(errors(by_cell[factor, level], model) for level in values)).pvalue
                for model in MODELS
            }
            for factor, values in GRID.items()
        ],
        "processor_time": [
            {"model": model, "training_ms": training_s * 1e3, "test_per_sample_us": test_s * 1e6}
            for model, (training_s, test_s) in seconds.items()
        ],
    }
    ours_mm, rakeld_mm = (float(np.mean(errors(grid, model))) for model in (DEFAULT_MODEL, "rakeld"))
    figures = {
        "trials": len(results),
        "mean_error_mm": ours_mm,
        "rakeld_mean_error_mm": rakeld_mm,
        "share_of_rakeld": ours_mm / rakeld_mm,
    }
    plots = [Plot("Mean error in each condition, chronological split.", partial(_draw, conditions))]
    notes = [f"Each condition is {repeats} recordings of {_RECORDING_S:g} s from a needle-hub IMU.", *_NOTES]
    return Report("Breathing: the needle-hub experiment", "simulated", figures, tables, notes, plots)


def trial(setup: Setup, seed: int) -> Trial:
    recorded = Bench(setup, seed).advance(_RECORDING_S)
    tracker = Signal(recorded.time_s, recorded.tracker_mm).without_missing()
    fitter = Fitter(
        Recording(Signal(recorded.time_s, recorded.quaternion), tracker, SurrogateKind.QUATERNION)
    )
    stage = fitter.stage(round(len(fitter.fixes.time_s) * _TRAINING_SHARE), trained=False)
    pairs = fitter.pairs(stage.parameters.projection)
    early, late = pairs.split(_TRAINING_SHARE)
    rng = np.random.default_rng(seed)
    short = pairs.rows(slice(int(pairs.time_s.searchsorted(_SHORT_S))))
    chosen = rng.permutation(len(short.time_s)) < _TRAINING_SHARE * len(short.time_s)
    folds = rng.permutation(len(pairs.time_s)) % _FOLDS
    delayed_mm = tracker.at(np.minimum(pairs.time_s + _DELAY_S, tracker.time_s[-1]))

    result = Trial({}, {}, {})
    for name, kind in MODELS.items():
        start_s = time.process_time()
        fitted = kind.fit(early)
        training_s = time.process_time() - start_s
        refit = partial(Rakeld.train, shape=fitted.shape) if isinstance(fitted, Rakeld) else kind.fit
        _predict(fitted, late.rows(slice(1)))
        start_s = time.process_time()
        late_mm = _predict(fitted, late)
        result.seconds[name] = training_s, (time.process_time() - start_s) / len(late_mm)

        crossed_mm = np.empty_like(pairs.target_mm)
        for fold in range(_FOLDS):
            crossed_mm[folds == fold] = _predict(refit(pairs.rows(folds != fold)), pairs.rows(folds == fold))
        random_mm = _predict(refit(short.rows(chosen)), short.rows(~chosen))
        distances_mm = {
            validation: np.linalg.norm(difference_mm, axis=1)
            for validation, difference_mm in {
                "chronological": late_mm - late.target_mm,
                "random": random_mm - short.target_mm[~chosen],
                "cross-validation": crossed_mm - pairs.target_mm,
                "delayed": crossed_mm - delayed_mm,
            }.items()
        }
        result.errors_mm[name] = {
            validation: float(found.mean()) for validation, found in distances_mm.items()
        }
        quarter = _quarters(late)
        result.by_phase_mm[name] = [
            distances_mm["chronological"][quarter == at].mean() for at in range(len(PHASES))
        ]
    return result


def _predict(fitted: Any, pairs: Pairs) -> Floats:
    no_fixes = pairs.rows(slice(0)), np.empty(0, np.int64)
    position_mm: Floats = fitted.build().run(pairs.time_s, pairs.features, *no_fixes)[0]
    return position_mm


def _quarters(pairs: Pairs) -> Floats:
    """An index into PHASES for each pair."""
    main = levels(pairs.features)[:, 0]
    low, high = np.quantile(main, [0.05, 0.95])
    share = (main - low) / (high - low)
    return np.select([share > 0.75, share < 0.25, pairs.features[:, RATE] < 0], [0, 2, 1], 3)


def _draw(conditions: list[dict[str, Any]], figure: "Figure") -> None:
    factors = list(GRID | STYLES)
    for axes, factor in zip(figure.subplots(1, len(factors), sharey=True), factors, strict=True):
        rows = [row for row in conditions if row["factor"] == factor]
        names = [row["level"] if factor in STYLES else f"{row['level']:g}" for row in rows]
        for model in MODELS:
            axes.plot(names, [row[f"{model}_mm"] for row in rows], "o-", label=model)
        axes.set(xlabel=factor.replace("_", " "), xmargin=0.25)
    figure.axes[0].set(ylabel="mean error (mm)", ylim=(0, None))
    figure.axes[0].legend(frameon=False)

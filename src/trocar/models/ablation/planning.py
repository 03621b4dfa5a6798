"""The exposure for a wanted depth, and the calibration cuts that would teach the model most."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.models.ablation.curve import tabulate
from trocar.models.ablation.cuts import Shots
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.forms.monotone import Monotone

_EXPOSURES = 7
_MOST_CANDIDATES = 1500


class Plan(NamedTuple):
    exposure_s: float | None
    depth_mm: Estimate
    """What that exposure will cut, or why no exposure can be given."""


def plan_exposure(model: DepthModel, depth_mm: float, setting: Setting | None = None) -> Plan:
    """The exposure that is expected to cut this deep, with the interval of that cut."""
    if not 0 < depth_mm < math.inf:
        raise InputError(f"the wanted depth is {depth_mm:g} mm", "Ask for a depth above zero")
    setting = model.complete(setting or Setting())
    curve = tabulate(model, setting)
    if isinstance(curve, str):
        return Plan(None, Estimate.withheld(curve))
    if math.isinf(beam_s := curve.time_to(depth_mm, curve.band.depth_mm)):
        reason = f"at this setting the calibration reaches only {curve.band.depth_mm[-1]:.3g} mm"
        return Plan(None, Estimate.withheld(reason))
    pulse_s, duty = setting.pulses
    exposure_s = beam_s / duty
    if pulse_s:
        periods = math.ceil(beam_s / pulse_s) - 1
        exposure_s = beam_s + periods * pulse_s * (1 / duty - 1)
    low_mm, high_mm = (float(np.interp(beam_s, curve.beam_on_s, part)) for part in curve.band[1:])
    return Plan(exposure_s, Estimate.between(depth_mm, low_mm, high_mm))


def next_cuts(model: DepthModel, count: int = 5, setting: Setting | None = None) -> list[dict[str, Any]]:
    """Chosen one by one, each to remove the most doubt about depth across the calibrated range.

    `setting` holds the values that are of interest; the rest vary. Each cut comes with the root mean square
    doubt about the mean depth that would remain after it.
    """
    if model.cuts is None:
        return []
    form = model.form if isinstance(model.form, Monotone) else Monotone.fit(model.cuts, model.coverage)
    shots = _candidates(model, (setting or Setting()).stated())
    if not len(shots):
        return []
    depth_mm, gradient = form.depth_and_gradient(shots, model.coverage)
    covariance = gradient @ np.array(form.covariance) @ gradient.T
    noise_mm2 = form.scatter.variance_mm2(depth_mm)
    chosen = []
    for _ in range(count):
        variances_mm2 = np.diag(covariance) + noise_mm2
        best = int(np.argmax(np.sum(covariance**2, axis=0) / variances_mm2))
        covariance = covariance - np.outer(covariance[best], covariance[best]) / variances_mm2[best]
        settings = {name: column[best].item() for name, column in shots.settings.items()}
        doubt_mm = float(np.sqrt(np.diag(covariance).mean()))
        chosen.append({"exposure_s": shots.exposure_s[best].item(), **settings, "doubt_after_mm": doubt_mm})
    return chosen


def _candidates(model: DepthModel, held: dict[str, Any]) -> Shots:
    """A grid over the range, on values that were used before, since a laser offers only some."""
    assert model.cuts is not None
    used = model.cuts.shots
    choices: dict[str, list[Any]] = {
        "exposure_s": np.linspace(used.exposure_s.min(), used.exposure_s.max(), _EXPOSURES).tolist()
    }
    for name, column in used.settings.items():
        values = np.unique(column)
        if name in model.coverage.numbers:
            values = values[np.unique(np.linspace(0, len(values) - 1, 4).round().astype(int))]
        choices[name] = [held[name]] if name in held else values.tolist()
    if math.prod(map(len, choices.values())) <= _MOST_CANDIDATES:
        columns = list(zip(*itertools.product(*choices.values()), strict=True))
    else:
        random = np.random.default_rng(0)
        columns = [tuple(random.choice(values, _MOST_CANDIDATES)) for values in choices.values()]
    shots = Shots.of(columns[0], **dict(zip(list(choices)[1:], columns[1:], strict=True)))
    shots = shots[shots.groups(by_exposure=True)[0]]
    scans = [shots.settings[name] > 0 for name in ("scan_time_ms", "length_mm") if name in shots.settings]
    possible = scans[0] == scans[-1] if scans else True
    return shots[possible & ~np.isnan(model.band_in_range(shots)[0].depth_mm)]

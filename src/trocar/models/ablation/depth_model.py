"""A fitted model with the range that it is valid in: what a laser calibration holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, unknown_name
from trocar.core.estimate import Estimate
from trocar.core.validation import Schema, validated
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import Cuts, Shots
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.forms.monotone import Monotone
from trocar.models.ablation.forms.published import LeastSquares, Mixture

Form = Monotone | LeastSquares | Mixture
MODELS: dict[str, type[Form]] = {"monotone": Monotone, "linear": LeastSquares, "gmr": Mixture}
DEFAULT_MODEL = "monotone"


class Band(NamedTuple):
    """Depths, and the interval that holds 95% of single cuts."""

    depth_mm: Floats
    low95_mm: Floats
    high95_mm: Floats


class _Parameters(Schema):
    form: dict[str, Any]
    cuts: dict[str, list[float] | list[str]] | None = None


@dataclass(frozen=True)
class DepthModel:
    """Depth against exposure and settings, with the range in which it is valid."""

    form: Form
    coverage: Coverage
    cuts: Cuts | None = None
    """What it was fitted to, kept so that it can learn from more."""
    held_out: Mapping[str, Any] = field(default_factory=dict)
    sources: Sequence[Source] = ()

    @property
    def name(self) -> str:
        return next(name for name, form in MODELS.items() if isinstance(self.form, form))

    @property
    def typical_mm(self) -> float:
        """The root mean square of its cuts' depths, which are taken as evenly spread if it holds none."""
        if self.cuts is None:
            return float(self.coverage.deepest_cut_mm / np.sqrt(3))
        return float(np.sqrt(np.average(self.cuts.depth_mm**2, weights=self.cuts.count)))

    @cached_property
    def relative_scatter(self) -> float:
        """The SD of a typical cut over its depth. Where a published model misfits, that is not counted."""
        scatter = self.form.scatter
        if self.cuts is not None and not isinstance(self.form, Monotone):
            scatter = Monotone.fit(self.cuts, self.coverage).scatter
        return float(np.hypot(scatter.fixed_mm / self.typical_mm, scatter.proportional))

    def estimate(self, exposure_s: float, **setting: Any) -> Estimate:
        """The depth of one cut: `model.estimate(3.0, power_w=3, tissue="agar")`."""
        band, (reason,) = self.band_in_range(self.shots(exposure_s, validated(Setting, setting)))
        return Estimate.withheld(reason) if reason else Estimate.between(*(part.item() for part in band))

    def complete(self, setting: Setting) -> Setting:
        """The setting with the values that every calibration cut had, where it states none."""
        sole = {name: value for name, value in self.coverage.sole_values().items() if value or name != "duty"}
        if setting.pulse_s:
            sole["mode"] = "rp"
        return Setting(**(sole | setting.stated()))

    def shots(self, exposure_s: ArrayLike, setting: Setting) -> Shots:
        return Shots.of(exposure_s, **self.complete(setting).stated())

    def band_in_range(self, shots: Shots) -> tuple[Band, list[str]]:
        """NaN for a shot outside the calibration, and for each shot the reason why, or an empty string."""
        reasons = [""] * len(shots)
        if objections := self.coverage.objections(shots):
            found, covered = np.full((3, len(shots)), np.nan), np.ones(len(shots), dtype=bool)
            for row, reason in objections.items():
                reasons[row], covered[row] = reason, False
            if covered.any():
                found[:, covered] = self.band(shots[covered])
        else:
            found = np.array(self.band(shots)) if len(shots) else np.empty((3, 0))
        for row in np.flatnonzero(found[0] > self.coverage.deepest_mm).tolist():
            found[:, row] = np.nan
            reasons[row] = "together these settings would cut far deeper than any calibration cut"
        return Band(*found), reasons

    def band(self, shots: Shots) -> Band:
        """The model's answer, whether or not the calibration covers the shots."""
        # The live gauge knows a cut by its beam time alone, so no answer may depend on more than that.
        if "duty" in shots.settings:
            shots = Shots(shots.beam_on_s / shots.duty, shots.beam_on_s, shots.settings)
        depth_mm, low_mm, high_mm = self._raw_band(shots)
        shortest_s = self.coverage.shortest_beam_on_s
        short = shots.beam_on_s < shortest_s * (1 - 1e-9)
        if short.any():
            # No cut shows how depth gets from zero to the shortest cut, only that it cannot be deeper before.
            share = shots.beam_on_s[short] / shortest_s
            early, edge_s = shots[short], np.full(len(share), shortest_s)
            edge = self._raw_band(Shots(edge_s / early.duty, edge_s, early.settings))
            low_mm[short] = np.minimum(low_mm[short], edge.low95_mm * share**2)
            high_mm[short] = np.maximum(depth_mm[short], edge.high95_mm)
        if isinstance(self.form, Monotone):
            high_mm[shots.beam_on_s == 0] = 0.0
        return Band(depth_mm, low_mm, high_mm)

    def _raw_band(self, shots: Shots) -> Band:
        depth_mm, variance_mm2 = self.form.depth_and_variance(shots, self.coverage)
        reach_mm = self.form.scatter.quantile * np.sqrt(variance_mm2)
        return Band(*(np.maximum(part, 0.0) for part in (depth_mm, depth_mm - reach_mm, depth_mm + reach_mm)))

    def calibration(self) -> Calibration:
        return Calibration(
            procedure="laser",
            model=self.name,
            valid_range=self.coverage.model_dump(),
            held_out=dict(self.held_out),
            fitted_from=list(self.sources),
            parameters={"form": self.form.model_dump(mode="json"), "cuts": self.cuts and self.cuts.columns()},
        )

    @classmethod
    def from_calibration(cls, calibration: Calibration, file: str | None = None) -> Self:
        parameters = calibration.parameters_as(_Parameters)
        coverage = validated(Coverage, calibration.valid_range, file=file, place="valid_range")
        form = validated(
            form_named(calibration.model, file), parameters.form, file=file, place="parameters.form"
        )
        try:
            cuts = Cuts.of(**parameters.cuts) if parameters.cuts else None
            settings = {name: span.high for name, span in coverage.numbers.items()}
            labels = {name: known[0] for name, known in coverage.labels.items()}
            form.depth_and_variance(Shots.of(coverage.longest_exposure_s, **settings, **labels), coverage)
        except (ValueError, TypeError, LookupError):
            cause = "the model's parameters do not match its valid range"
            raise InputError(cause, "Fit it again, and do not edit the file", file=file) from None
        return cls(form, coverage, cuts, calibration.held_out, calibration.fitted_from)


def fit_unscored(cuts: Cuts, model: str = DEFAULT_MODEL) -> DepthModel:
    coverage = Coverage.of(cuts)
    return DepthModel(form_named(model).fit(cuts, coverage), coverage, cuts)


def form_named(name: str, file: str | None = None) -> type[Form]:
    if name not in MODELS:
        raise unknown_name("model", name, MODELS, file=file)
    return MODELS[name]

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from trocar.models.ablation.depth_model import fit_unscored
from trocar.models.ablation.forms import monotone
from trocar.models.ablation.forms.design import Design
from trocar.models.ablation.forms.pieces import Pieces
from trocar.procedures.laser import Cuts, Setting, Shots, fit, load, next_cuts, plan_exposure, update

LAWS = {
    # None of these was used in choosing the model's priors.
    "logarithmic": lambda dose: 0.7 * np.log1p(dose / 0.8),
    "hyperbolic": lambda dose: 2.2 * dose / (dose + 2.5),
    "diffusive": lambda dose: np.sqrt(0.09 + 0.5 * dose) - 0.3,
    "soft onset": lambda dose: 0.33 * (dose - 0.8 * np.tanh(dose / 0.8)),
    "three layers": lambda dose: np.interp(dose, [0, 1.5, 3, 12], [0, 0.55, 0.8, 3.7]),
}
NOISES = {"fixed": lambda depth: 0.06 + 0 * depth, "growing": lambda depth: 0.015 + 0.08 * depth}


def draw(random, count, law, noise=NOISES["fixed"], varied=False):
    exposure_s = random.uniform(0.5, 5.0, count)
    setting, dose, gain = {}, exposure_s, 1.0
    if varied:
        power_w, kind = random.choice([2.0, 3.0, 5.0], count), random.integers(3, size=count)
        setting = {"power_w": power_w, "tissue": np.array(["fat", "liver", "muscle"])[kind]}
        dose, gain = exposure_s * (power_w / 3) ** 0.9, np.array([1.3, 0.7, 1.0])[kind]
    mean_mm = gain * law(dose)
    depth_mm = np.maximum(mean_mm + noise(mean_mm) * random.normal(size=count), 0.0)
    return Cuts.of(depth_mm, exposure_s, **setting), noise(mean_mm)


@pytest.mark.parametrize(
    ("count", "varied"), [(12, False), (28, False), (300, False), (54, True), (300, True)]
)
def test_unseen_laws_are_learned_to_near_their_noise(count, varied):
    random, ratios, inside = np.random.default_rng(count), [], []
    for law in LAWS.values():
        for noise in NOISES.values():
            for _ in range(8 if count < 100 else 2):
                model = fit_unscored(draw(random, count, law, noise, varied)[0])
                fresh, sd_mm = draw(random, 300, law, noise, varied)
                band, _ = model.band_in_range(fresh.shots)
                given = ~np.isnan(band.depth_mm)
                ratios.append(
                    np.sqrt(np.sum((band.depth_mm - fresh.depth_mm)[given] ** 2) / np.sum(sd_mm[given] ** 2))
                )
                inside.append(
                    np.mean(((band.low95_mm <= fresh.depth_mm) & (fresh.depth_mm <= band.high95_mm))[given])
                )
    print(
        f"{count} cuts, varied {varied}: RMSE {np.mean(ratios):.2f}x the noise, {np.mean(inside):.1%} inside"
    )
    assert np.mean(ratios) <= 1.2
    assert 0.92 <= np.mean(inside) <= 0.98


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.floats(0.01, 30), st.floats(0, 5), st.sampled_from([2, 9])), min_size=3, max_size=12
    )
)
def test_depth_starts_at_zero_and_never_falls_whatever_the_cuts(rows):
    exposure_s, depth_mm, power_w = np.array([(1, 0.3, 2), (2, 0.1, 9), *rows]).T
    model = fit_unscored(Cuts.of(depth_mm, exposure_s, power_w=power_w))
    band = model.band(Shots.of(np.linspace(0, exposure_s.max(), 200), power_w=4))
    assert np.isfinite(band).all()
    assert [part[0] for part in band] == [0, 0, 0]
    assert np.all(np.diff(band.depth_mm) >= 0)
    assert np.all((band.low95_mm <= band.depth_mm) & (band.depth_mm <= band.high95_mm))


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    shots = Shots.of(
        random.uniform(0.5, 5, 20), power_w=random.uniform(2, 6, 20), pulse_s=random.choice([0, 0.2, 0.5], 20)
    )
    model = fit_unscored(Cuts(shots, shots.beam_on_s, np.zeros(20), np.ones(20)))
    design = Design(model.coverage, model.form.log_dose_span, shots)
    at = design.prior.mean + 0.3 * design.prior.sd * random.normal(size=len(design.prior.sd))
    steps = [
        (design.depth_and_gradient(at + step)[0] - design.depth_and_gradient(at - step)[0]) / 2e-7
        for step in 1e-7 * np.eye(len(at))
    ]
    assert design.depth_and_gradient(at)[1] == pytest.approx(np.array(steps).T, rel=1e-4, abs=1e-6)


def test_many_shots_at_a_few_settings_get_what_each_would_alone():
    random = np.random.default_rng(9)
    shots = Shots.of(
        random.uniform(0, 6, 4000).round(2),
        power_w=random.choice([2, 5], 4000),
        pulse_s=random.choice([0, 0.3], 4000),
        tissue=random.choice(["fat", "liver"], 4000),
    )
    some = shots[(shots.exposure_s > 0.5) & (shots.exposure_s < 5)][:40]
    depth_mm = LAWS["three layers"](some.beam_on_s * some.settings["power_w"] / 3) * random.lognormal(
        0, 0.05, 40
    )
    model = fit_unscored(Cuts(some, depth_mm, np.zeros(40), np.ones(40)))
    given, at = (model.coverage, model.form.log_dose_span, shots), np.array(model.form.coefficients)
    for quick, plain in zip(
        Pieces.if_quicker(*given).depth_and_gradient(at), Design(*given).depth_and_gradient(at), strict=True
    ):
        np.testing.assert_allclose(quick, plain, atol=1e-10)
    (band, reasons), (alone, why) = model.band_in_range(shots), model.band_in_range(shots[:300])
    np.testing.assert_allclose(np.array(band)[:, :300], alone, atol=1e-10)
    assert reasons[:300] == why and 0 < why.count("") < 300


def test_a_large_table_fits_as_it_would_with_no_short_cut(monkeypatch):
    cuts, sd_mm = draw(np.random.default_rng(10), 3200, LAWS["hyperbolic"])
    cuts.depth_mm[5] *= 10
    quick = fit_unscored(cuts)
    for limit in ("_MANY_CELLS", "_SAMPLE_CELLS"):
        monkeypatch.setattr(monotone, limit, len(cuts))
    plain = fit_unscored(cuts)
    assert quick.form.set_aside == plain.form.set_aside == [5]
    np.testing.assert_allclose(quick.band(cuts.shots), plain.band(cuts.shots), atol=0.03 * sd_mm[0])


def test_a_summary_fits_exactly_as_its_single_cuts_do():
    random, exposure_s = np.random.default_rng(1), np.array([1.0, 2, 3, 5])
    depth_mm = 0.3 * exposure_s[:, None] + random.normal(0, 0.05, (4, 6))
    singles = Cuts.of(depth_mm.ravel(), np.repeat(exposure_s, 6))
    summary = Cuts.of(depth_mm.mean(axis=1), exposure_s, depth_mm.std(axis=1, ddof=1), 6)
    for name in ("monotone", "linear"):
        assert fit(summary, name).estimate(2.5)[:3] == pytest.approx(fit(singles, name).estimate(2.5)[:3])


def test_a_tissue_with_two_cuts_borrows_the_others_shape():
    random, law = np.random.default_rng(2), LAWS["hyperbolic"]
    known, _ = draw(random, 40, law)
    exposure_s = np.r_[known.shots.exposure_s, 2.0, 2.2]
    depth_mm = np.r_[known.depth_mm, 0.6 * law(exposure_s[-2:])]
    model = fit(Cuts.of(depth_mm, exposure_s, tissue=["muscle"] * 40 + ["fat"] * 2))
    fat, muscle = (model.estimate(4.8, tissue=name) for name in ("Fat", "muscle"))
    assert fat.value == pytest.approx(0.6 * law(4.8), abs=0.12)
    assert fat.high95 - fat.low95 > muscle.high95 - muscle.low95


def test_a_best_scan_time_in_the_middle_of_the_range_is_found():
    random = np.random.default_rng(3)
    exposure_s, scan_ms = random.uniform(1, 5, 45), np.tile([25.0, 50.0, 100.0], 15)
    depth_mm = np.where(scan_ms == 50, 0.3, 0.2) * exposure_s + random.normal(0, 0.04, 45)
    model = fit(Cuts.of(depth_mm, exposure_s, scan_time_ms=scan_ms))
    found = [model.estimate(4, scan_time_ms=each).value for each in (25, 50, 100)]
    assert found == pytest.approx([0.8, 1.2, 0.8], abs=0.05)


def test_the_interval_is_wider_below_the_shortest_cut():
    model = load("fichera-agar-scan")
    shortest, below = (model.estimate(time_s, scan_time_ms=50) for time_s in (3.0, 1.5))
    assert below.high95 - below.low95 > shortest.high95 - shortest.low95
    assert 0 < below.value < shortest.value


def test_a_misplaced_decimal_point_is_set_aside():
    cuts, _ = draw(np.random.default_rng(4), 20, LAWS["diffusive"])
    clean = fit(cuts).estimate(3.0)
    cuts.depth_mm[7] *= 10
    model = fit(cuts)
    assert model.form.set_aside == [7]
    assert model.estimate(3.0)[:3] == pytest.approx(clean[:3], abs=0.03)


def test_least_squares_gives_the_textbook_prediction_interval():
    cuts, _ = draw(np.random.default_rng(5), 15, LAWS["diffusive"])
    time_s, depth_mm = cuts.shots.exposure_s, cuts.depth_mm
    line = stats.linregress(time_s, depth_mm)
    sd_mm = np.sqrt(np.sum((depth_mm - line.intercept - line.slope * time_s) ** 2) / 13)
    reach_mm = (
        stats.t.ppf(0.975, 13) * sd_mm * np.sqrt(1 + 1 / 15 + (3 - time_s.mean()) ** 2 / (15 * time_s.var()))
    )
    middle_mm = line.intercept + 3 * line.slope
    assert fit(cuts, "linear").estimate(3.0)[:3] == pytest.approx(
        [middle_mm, middle_mm - reach_mm, middle_mm + reach_mm]
    )


def test_the_mixture_gives_the_mean_of_its_density_over_depth():
    cuts, _ = draw(
        np.random.default_rng(6), 200, lambda dose: 1.5 * np.tanh(dose / 1.2), lambda depth: 0.02 + 0 * depth
    )
    model = fit_unscored(cuts, "gmr")
    form, depths_mm = model.form, np.linspace(-1, 3, 4001)
    assert len(form.weights) > 1
    points = np.column_stack([np.full(4001, 1.8), depths_mm])
    parts = zip(form.weights, form.means, form.covariances, strict=True)
    density = sum(
        weight * stats.multivariate_normal(mean, spread).pdf(points) for weight, mean, spread in parts
    )
    assert model.estimate(1.8).value == pytest.approx(np.average(depths_mm, weights=density))


def test_one_new_cut_extends_the_range_and_moves_the_estimate():
    model = fit(Cuts.of([0.3, 0.62, 0.88, 1.2], [1, 2, 3, 4], power_w=3))
    assert model.estimate(6.0).value is None
    assert update(model, Cuts.of([1.5], [6.0])).estimate(6.0).value == pytest.approx(1.5, abs=0.12)


def test_a_combination_far_stronger_than_any_cut_gets_no_number():
    exposure_s, power_w = np.array([2.0, 5, 10, 0.4, 1, 2]), np.repeat([2.0, 10.0], 3)
    model = fit(Cuts.of(0.05 * exposure_s * power_w, exposure_s, power_w=power_w))
    assert model.estimate(4, power_w=5).value == pytest.approx(1.0, rel=0.1)
    assert "far deeper" in model.estimate(10, power_w=10).reason


@pytest.mark.parametrize("mode", ["cw", "rp"])
def test_the_planned_exposure_gives_the_wanted_depth(mode):
    model = load("fichera-agar-spot")
    plan = plan_exposure(model, 2.0, Setting(mode=mode))
    assert model.estimate(plan.exposure_s, mode=mode).value == pytest.approx(2.0, abs=0.03)
    assert "reaches only" in plan_exposure(model, 4.0, Setting(mode=mode)).depth_mm.reason


def test_the_next_cuts_go_where_least_is_known():
    random = np.random.default_rng(7)
    exposure_s, tissue = np.r_[random.uniform(0.5, 5, 40), 1.0], ["muscle"] * 40 + ["fat"]
    model = fit(Cuts.of(0.3 * exposure_s + random.normal(0, 0.03, 41), exposure_s, tissue=tissue))
    first, second = next_cuts(model, 2)
    assert first["tissue"] == "fat"
    assert first["exposure_s"] > 3
    assert second["doubt_after_mm"] < first["doubt_after_mm"]


def test_a_calibration_from_the_first_release_still_gives_its_depths():
    model = load(Path(__file__).with_name("calibration_v1.json"))
    # As that release's live gauge showed this cut.
    assert model.estimate(2.5, power_w=3, mode="rp")[:3] == pytest.approx([0.4151, 0.0, 0.8765], abs=1e-4)


@pytest.mark.parametrize("exposures_s", [[5.0], [1.0, 5.0], [1.0, 3.0, 5.0]])
def test_many_cuts_at_few_exposures_give_an_interval_near_their_scatter(exposures_s):
    random, exposure_s, widths = np.random.default_rng(8), np.repeat(exposures_s, 10), []
    for _ in range(20):
        model = fit_unscored(Cuts.of(0.3 * exposure_s + random.normal(0, 0.05, len(exposure_s)), exposure_s))
        _, low_mm, high_mm = model.estimate(5.0)[:3]
        widths.append((high_mm - low_mm) / (2 * 1.96 * 0.05))
    assert 1 < np.mean(widths) < 3


def test_less_exposure_than_the_shortest_cut_is_never_bounded_deeper_than_it():
    model = fit(Cuts.of([0.5, 0.6, 0.55, 0.58], 2.0))
    assert model.estimate(1.0).high95 == pytest.approx(model.estimate(2.0).high95)

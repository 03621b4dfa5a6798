"""What recurrence, its unit, pre-training, image quality and Doppler do for finding and naming vessels."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.formats.report import Report
from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Examination, Quality
from trocar.phantoms.rendering.infrared import UNSEEN_SENSORS, moving_forearm
from trocar.studies.runner import run_trials
from trocar.studies.vein.curves import curves_plot
from trocar.vision.vessels.labels import Label, Modality, Planes
from trocar.vision.vessels.scores import Curves, dice, jaccard, modified_hausdorff_px
from trocar.vision.vessels.stereo_rig import StereoRig

if TYPE_CHECKING:
    from trocar.training.vessels.clips import Clip
    from trocar.training.vessels.network import Unit

STEPS = 300
TEST_CLIPS = 40
_FRAMES = 10
_WARMED_UP = 4
"""Frames before this one are not scored, so that a recurrent network has a past."""


class Variant(NamedTuple):
    modality: Modality
    unit: "Unit"
    duplex: bool = True
    pretrained: bool = False


VARIANTS = {
    "FCN": Variant("us", "none"),
    "Rec-FCN, RNN": Variant("us", "rnn"),
    "Rec-FCN, LSTM": Variant("us", "lstm"),
    "Rec-FCN, GRU": Variant("us", "gru"),
    "Rec-FCN, GRU, pre-trained": Variant("us", "gru", pretrained=True),
    "Rec-FCN, GRU, B-mode only": Variant("us", "gru", duplex=False),
    "infrared FCN": Variant("nir", "none"),
    "infrared Rec-FCN, GRU": Variant("nir", "gru"),
}


class Plan(NamedTuple):
    """The same for every variant."""

    seed: int
    steps: int
    test_seeds: list[int]


class Outcome(NamedTuple):
    by_quality: dict[Quality, Floats]
    """For each clip: Dice, Jaccard, modified Hausdorff distance and, for infrared, surface error."""
    artery_scores: list[float]


def run(seed: int, steps: int = STEPS, test_clips: int = TEST_CLIPS) -> Report:
    from trocar.training.vessels.trials import CLIPS_A_STEP, MOST_CLIPS

    plan = Plan(seed, steps, np.random.SeedSequence(seed).generate_state(test_clips).tolist())
    conditions = [(variant, plan) for variant in VARIANTS.values()]
    outcomes = dict(zip(VARIANTS, run_trials(try_variant, conditions, seed), strict=True))
    rows: dict[Modality, list[dict[str, Any]]] = {"us": [], "nir": []}
    for name, outcome in outcomes.items():
        for quality, clips in outcome.by_quality.items():
            names = ("dice", "jaccard", "hausdorff_mm", "surface_error_mm")
            means = dict(zip(names, np.ma.masked_invalid(clips).mean(axis=0).filled(np.nan), strict=False))
            margin = 1.96 * clips[:, 0].std() / np.sqrt(len(clips))
            rows[VARIANTS[name].modality].append(
                {"network": name, "images": quality, **means, "dice_95": margin}
            )
    is_artery, colour = _colour_scores(plan)
    learned = {name: np.array(one.artery_scores) for name, one in outcomes.items() if one.artery_scores}
    curves = {name: Curves.of_scores(scores, is_artery) for name, scores in (colour | learned).items()}
    naming = [
        {"method": name, "roc_area": curve.roc_area, "average_precision": curve.average_precision}
        for name, curve in curves.items()
    ]
    notes = [
        f"Each network is trained once, from the same seed, for {steps} steps of {CLIPS_A_STEP} half-second "
        f"clips, drawn from {min(steps, MOST_CLIPS)} simulated sequences. Pre-training is as many steps "
        "again, on simulated B-mode stills. These are not the shipped networks, and small differences may "
        "turn with the seed.",
        f"Each is scored on {test_clips} new one-second sequences at each of two image qualities, outside "
        "the training ranges. 'dice 95' is the half-width of the mean's interval over sequences.",
        "Naming ranks arteries above veins, inside their true outlines. The clutter filter is the scanner's "
        "wall filter, followed by the peak or the swing of the colour that it leaves.",
    ]
    figures = {"steps": steps, "test_sequences": 2 * test_clips}
    tables = {"ultrasound_masks": rows["us"], "infrared_masks": rows["nir"], "artery_against_vein": naming}
    plots = [curves_plot("Artery against vein", curves)]
    return Report("Vessel imaging", "simulated", figures, tables, notes, plots)


def try_variant(condition: tuple[Variant, Plan], _seed: int) -> Outcome:
    variant, plan = condition
    return (_try_ultrasound if variant.modality == "us" else _try_infrared)(variant, plan)


def _try_ultrasound(variant: Variant, plan: Plan) -> Outcome:
    from trocar.training.trainer import Budget
    from trocar.training.vessels.trials import ultrasound_trial

    predict = ultrasound_trial(
        variant.unit, variant.duplex, variant.pretrained, Budget(plan.steps, plan.seed)
    )
    outcome = Outcome({}, [])
    for quality, (scanner, _) in UNSEEN_SCANNERS.items():
        scores = []
        for clip in _duplex_clips(plan, quality, variant.duplex):
            logits = predict(clip)
            pixel_mm = np.sqrt(scanner.width_mm * scanner.depth_mm / clip.labels[0].size)
            scores.append(_mask_scores(logits[:, 0], clip.labels > 0, pixel_mm))
            odds = _enlarged(logits[:, 1], clip.labels.shape)
            outcome.artery_scores.extend(float(odds[inside].mean()) for _, inside in _lumens(clip))
        outcome.by_quality[quality] = np.array(scores)
    return outcome


def _try_infrared(variant: Variant, plan: Plan) -> Outcome:
    from trocar.training.trainer import Budget
    from trocar.training.vessels.trials import infrared_trial

    predict, rig = infrared_trial(variant.unit, Budget(plan.steps, plan.seed)), StereoRig()
    outcome = Outcome({}, [])
    for quality, sensor in UNSEEN_SENSORS.items():
        scores = []
        for seed in plan.test_seeds:
            frames = list(moving_forearm(seed, sensor, _FRAMES))
            (logits, coarse_px), true_px = predict(frames), frames[-1].disparity_px
            rows, columns = np.nonzero(np.isfinite(true_px))
            found_mm, true_mm = (
                rig.points_mm(columns, rows, disparity_px[rows, columns])
                for disparity_px in (cv2.resize(coarse_px[-1], rig.shape[::-1]), true_px)
            )
            veins = np.array([frame.labels > 0 for frame in frames])
            pixel_mm = true_mm[:, 2].mean() / rig.focal_px
            scores.append(
                [*_mask_scores(logits, veins, pixel_mm), np.linalg.norm(found_mm - true_mm, axis=1).mean()]
            )
        outcome.by_quality[quality] = np.array(scores)
    return outcome


def _duplex_clips(plan: Plan, quality: Quality, duplex: bool) -> Iterator["Clip"]:
    from trocar.training.vessels.ultrasound import simulated_clip

    for seed in plan.test_seeds:
        frames = Examination(seed, *UNSEEN_SCANNERS[quality]).frames(_FRAMES)
        yield simulated_clip([frame for frame, _ in frames], duplex)


def _lumens(clip: "Clip") -> list[tuple[Label, Bools]]:
    """The clip's one vein and one artery, unless the probe keeps the vein shut."""
    return [(kind, inside) for kind in (Label.VEIN, Label.ARTERY) if (inside := clip.labels == kind).any()]


def _colour_scores(plan: Plan) -> tuple[Bools, dict[str, Floats]]:
    """Which test vessels are arteries, and two scores from the filtered colour alone."""
    found = []
    for quality in UNSEEN_SCANNERS:
        for clip in _duplex_clips(plan, quality, duplex=True):
            for kind, inside in _lumens(clip):
                speeds = [
                    flow[lumen].mean()
                    for flow, lumen in zip(clip.images[..., 1], inside, strict=True)
                    if lumen.any()
                ]
                found.append((kind == Label.ARTERY, max(speeds), np.ptp(speeds)))
    is_artery, peaks, swings = np.array(found).T
    return is_artery > 0, {"clutter filter, peak": peaks, "clutter filter, swing": swings}


def _enlarged(maps: Planes, shape: tuple[int, ...]) -> Planes:
    return np.array([cv2.resize(one, (shape[2], shape[1])) for one in maps])


def _mask_scores(logits: Planes, truth: Bools, pixel_mm: float) -> list[float]:
    found = _enlarged(np.tanh(logits / 2), truth.shape) > 0
    scored = found[_WARMED_UP:], truth[_WARMED_UP:]
    return [dice(*scored), jaccard(*scored), modified_hausdorff_px(found[-1], truth[-1]) * pixel_mm]

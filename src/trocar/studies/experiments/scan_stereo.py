"""Every stereo method on unseen simulated tissue, and what changes of brightness and contrast cost each."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.formats.images import Image
from trocar.formats.report import Plot, Report
from trocar.phantoms.rendering.scenes import unseen_frame
from trocar.studies.runner import run_trials
from trocar.vision.scoring import bad_share, mean_error_px, sgbm
from trocar.vision.stereo import METHODS, disparity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCENES = 40
_DISPARITIES = 48
_OPENCV = "OpenCV SGBM"
_COMPARED = (*METHODS, _OPENCV)


class Change(NamedTuple):
    brightness_levels: float = 0
    contrast: float = 1
    both_eyes: bool = True

    def apply(self, left: Image, right: Image) -> tuple[Image, Image]:
        """Stretch about each image's mean, add, then clip and round as a camera would."""
        changed = [
            ((eye - eye.mean()) * self.contrast + eye.mean() + self.brightness_levels).clip(0, 255).round()
            for eye in (left, right)
        ]
        return changed[0].astype(np.uint8) if self.both_eyes else left, changed[1].astype(np.uint8)


_KINDS = {"darker": Change(-50), "brighter": Change(50), "flat": Change(0, 0.4), "harsh": Change(0, 2.5)}
CHANGES = {
    "none": Change(),
    **_KINDS,
    **{f"right eye {name}": change._replace(both_eyes=False) for name, change in _KINDS.items()},
}


def run(seed: int, scenes: int = SCENES) -> Report:
    trials = run_trials(score_scene, range(scenes), seed)
    scores = np.array([score for score, _ in trials])
    errors_px, bad_shares = scores[..., 0], scores[..., 1].mean(axis=0)
    added_px = errors_px[:, 1:].mean(axis=1) - errors_px[:, 0]
    stripes, direct = _COMPARED.index("stripes-only"), _COMPARED.index("direct-regression")
    resampled = added_px[np.random.default_rng(seed).integers(scenes, size=(2000, scenes))].mean(axis=1)
    figures = {
        "scenes": scenes,
        "mean_disparity_px": np.mean([mean_px for _, mean_px in trials]),
        "structured_light_error_px": errors_px[:, 0, stripes].mean(),
        "published_error_px": 1.4,
        "added_error_over_direct_regression": added_px[:, stripes].mean() / added_px[:, direct].mean(),
        "its_95_percent_interval": np.percentile(resampled[:, stripes] / resampled[:, direct], (2.5, 97.5)),
    }
    methods = [
        {
            "method": method,
            "error_px": errors_px[:, 0, column].mean(),
            "over_2_px_share": bad_shares[0, column],
            "added_error_px": added_px[:, column].mean(),
            "added_over_2_px_share": bad_shares[1:, column].mean() - bad_shares[0, column],
        }
        for column, method in enumerate(_COMPARED)
    ]
    by_change: list[dict[str, Any]] = [
        {"change": change, **dict(zip(_COMPARED, row, strict=True))}
        for change, row in zip(CHANGES, errors_px.mean(axis=0), strict=True)
    ]
    notes = [
        "Errors are mean absolute disparity errors over pixels whose match lies inside the right image, "
        "hidden ones included. OpenCV's gaps count in its share over 2 px, but not in its error.",
        "Brightness moves by 50 of 255 levels and contrast by 0.4 or 2.5 times, in both eyes or in one. The "
        "added error is the mean over these eight changes; its interval comes from resampling the scenes.",
        "The figures compare the publication's two methods, stripes-only and direct-regression.",
        "The networks trained on other scenes and textures from this renderer; the matchers did not. "
        "The published error is on the authors' own simulation, so it is context only.",
    ]
    plots = [Plot("A scene, its true disparity, and each method's error (white is 3 px)", _draw_example)]
    tables = {"methods": methods, "error_px_by_change": by_change}
    return Report("Stereo on simulated tissue", "simulated", figures, tables, notes, plots)


def score_scene(_number: int, seed: int) -> tuple[Floats, float]:
    """The error and the share over 2 px (change, method, 2), and the scene's mean disparity."""
    frame = unseen_frame(seed)
    truth = frame.disparity_px[0]
    found = [
        [_match(method, *change.apply(*frame.images)) for method in _COMPARED] for change in CHANGES.values()
    ]
    scores = [[(mean_error_px(one, truth), bad_share(one, truth)) for one in row] for row in found]
    return np.array(scores), float(truth.mean())


def _match(method: str, left: Image, right: Image) -> Image:
    if method == _OPENCV:
        return sgbm(left, right, _DISPARITIES, block=7)
    return disparity(left, right, _DISPARITIES - 1, min_disparity=0, method=method, check=False)


def _draw_example(figure: "Figure") -> None:
    frame = unseen_frame(0)
    truth = frame.disparity_px[0]
    panels = iter(figure.subplots(2, (len(_COMPARED) + 3) // 2, subplot_kw={"xticks": [], "yticks": []}).flat)
    for (title, picture), axes in zip(
        {"left view": frame.images[0], "truth": truth}.items(), panels, strict=False
    ):
        axes.imshow(picture)
        axes.set_title(title)
    for method, axes in zip(_COMPARED, panels, strict=False):
        errors_px = np.nan_to_num(np.abs(_match(method, *frame.images) - truth), nan=np.inf)
        axes.imshow(errors_px, cmap="gray", vmin=0, vmax=3)
        axes.set_title(method)

"""A patient, set up and calibrated as a lab would, with an error in every registration."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.guide import Action
from trocar.geometry.mesh import Mesh
from trocar.models.ablation import Cuts, fit
from trocar.phantoms import Rehearsal
from trocar.phantoms.breathing import rehearsal as breathing
from trocar.phantoms.breathing.phantom import BreathingPhantom
from trocar.phantoms.laser.curved import line_cuts
from trocar.phantoms.resection import imaging
from trocar.phantoms.resection.arm import ProbeArm
from trocar.phantoms.resection.fibre import LaserTool
from trocar.phantoms.resection.organ import OPTICS, TISSUE, Organ, lobe
from trocar.phantoms.resection.phantom import ResectionPhantom
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.tissue import TissueKind
from trocar.phantoms.tendon import rehearsal as tendon
from trocar.phantoms.tendon.phantom import TendonPhantom
from trocar.procedures.resection.calibration import Parts, tissue_to_mesh
from trocar.procedures.resection.fitting import calibration_of
from trocar.procedures.resection.stages import Stage
from trocar.procedures.scan.camera_site import StereoPair
from trocar.procedures.scan.site import Probe, Site

POWERS_W = (36.0, 18.0, 9.0)
REGISTRATION_MM, REGISTRATION_RAD = 0.3, math.radians(0.3)
"""The SD on each axis, at the site, of the arm's and of the camera's registration to the tracker."""
PROBE_MM, PROBE_RAD, ORGAN_RAD, CLICK_MM = 0.2, math.radians(0.5), math.radians(1.0), 0.3
_SITE_MM, _STANDOFF_MM = 17.5, 7.0
_SWEEP = {
    "force_n": 1.5,
    "pattern": "drawn",
    "path_uv_mm": [(-15.0, 0.0), (15.5, 0.0), (-15.0, 0.5)],
    "speed_mm_s": 8.0,
    "breathing": True,
    "max_drift_n_s": 0.012,
}
_LIVER = TissueKind(stiffness_n_mm=1.0, breathing_mm=0.0)
"""It breathes with the organ instead."""
_LINE_MM, _LINE_MS, _LINE_JOULES = 6.0, 800.0, (15, 29, 44, 58, 87, 116, 160, 200)
_REVIEW_S = 0.5


def rehearsal(seed: int) -> Rehearsal:
    rehearsed = patient(seed)
    assert isinstance(rehearsed.phantom, ResectionPhantom)
    rehearsed.phantom.has_video = True
    return rehearsed


def patient(seed: int, mesh: Mesh | None = None, centre_mm: ArrayLike = (0.0, 0.0, 0.0)) -> Rehearsal:
    """The lesion lies near `centre_mm` on the mesh, and the sweep runs the way that the organ slides."""
    rng = np.random.default_rng([seed, 22])
    probe = Probe(width_mm=imaging.SCANNER.width_mm, thickness_mm=8.0)
    scanning = _SWEEP | {"image_to_probe": imaging.image_to_probe().tolist()}
    setup = Setup(
        mesh or lobe(), centre_mm, _SITE_MM, scanning, _LIVER, stereo=True, probe=probe, robot="fr3"
    )
    bench = set_up(setup, seed)
    site = bench.calibration.parameters_as(Site)
    rest_to_mesh = tissue_to_mesh(site)
    base_to_rest = np.linalg.inv(site.mesh_to_base @ rest_to_mesh).astype(float)
    samples = bench.phantom.tissue.samples
    surface_mm = frames.apply(np.linalg.inv(rest_to_mesh) @ bench.phantom.tissue_to_mesh, samples.points_mm)
    organ = Organ(surface_mm[samples.normals[:, 2] > 0.2], rng)

    lungs = breathing.rehearsal(seed, tracked_s=math.inf, with_tools=False)
    assert isinstance(lungs.phantom, BreathingPhantom)
    marker_mm = np.array(lungs.calibration.parameters["pattern"]["centre_mm"])
    tool = TendonPhantom(seed)
    rest_to_tracker = np.diag([1.0, -1.0, -1.0, 1.0]) @ _error(rng, 1.0, math.radians(3))
    rest_to_tracker[2, 3] = np.asarray(tool.truth()["tip_mm"])[2] + _STANDOFF_MM

    def registered(to_rest: Floats, sd_mm: float = REGISTRATION_MM, sd_rad: float = REGISTRATION_RAD) -> Any:
        return (rest_to_tracker @ _error(rng, sd_mm, sd_rad) @ to_rest).tolist()

    parts = Parts(
        scan=bench.calibration,
        breathing=lungs.calibration,
        tendon=_tool_calibration(seed),
        laser=_laser_calibration(),
        stereo=StereoPair.of(imaging.stereo_calibration()),
        camera_to_tracker=registered(imaging.camera_to_rest()),
        base_to_tracker=registered(base_to_rest),
        organ_to_tracker=registered(np.eye(4), 0.0, ORGAN_RAD),
        marker_mm=marker_mm.tolist(),
        beam_radius_mm=OPTICS.waist_mm,
        beam_focus_mm=OPTICS.focus_mm,
        beam_spread_rad=OPTICS.divergence_rad,
    )
    miscalibration = _error(rng, PROBE_MM, PROBE_RAD)
    miscalibration[2, 3] = 0.0  # The picture begins at the face.
    phantom = ResectionPhantom(
        organ,
        lungs.phantom,
        marker_mm,
        ProbeArm(bench.phantom, rest_to_mesh, rng),
        LaserTool(tool, np.linalg.inv(rest_to_tracker).astype(float), rng),
        (base_to_rest, miscalibration),
        rest_to_tracker,
        rng,
    )
    *place_mm, radius_mm = organ.duct_mm
    settings = {
        "scan": bench.settings.model_dump(mode="json", exclude_defaults=True),
        "powers_w": list(POWERS_W),
        "keep_outs_mm": [[*rng.normal(place_mm, CLICK_MM).clip(-12, 12).round(2).tolist(), radius_mm]],
    }
    return Rehearsal(phantom, calibration_of(parts), settings, Surgeon(phantom))


class Surgeon:
    """Accepts the outline as it is, and holds the footswitch down while the tool is in."""

    def __init__(self, phantom: ResectionPhantom) -> None:
        self._phantom, self._shown_s = phantom, math.inf

    def __call__(self, now: float) -> Sequence[Action]:
        phantom = self._phantom
        if phantom.stage is Stage.CUT or phantom.stage in (Stage.BRING_PROBE, Stage.DONE):
            phantom.operate(now, "footswitch", phantom.stage is Stage.CUT)
        self._shown_s = min(self._shown_s, now) if phantom.stage is Stage.REVIEW else math.inf
        if now - self._shown_s < _REVIEW_S:
            return ()
        self._shown_s = now
        return [Action("accept")]


def _error(rng: np.random.Generator, sd_mm: float, sd_rad: float) -> Floats:
    error = np.eye(4)
    error[:3, :3], error[:3, 3] = (
        Rotation.from_rotvec(rng.normal(0, sd_rad, 3)).as_matrix(),
        rng.normal(0, sd_mm, 3),
    )
    return error


@lru_cache(maxsize=4)
def _tool_calibration(seed: int) -> Calibration:
    return tendon.rehearsal(seed).calibration


@lru_cache(maxsize=1)
def _laser_calibration() -> Calibration:
    """Of lines in flat, still specimens, made once for all patients."""
    rng = np.random.default_rng(0)
    powers_w = np.repeat(POWERS_W, len(_LINE_JOULES))
    sweeps = np.maximum(np.rint(np.tile(_LINE_JOULES, len(POWERS_W)) / powers_w / (_LINE_MS / 2e3)), 1)
    exposures_s = sweeps * _LINE_MS / 2e3
    depths_mm = [
        line_cuts(rng, TISSUE, OPTICS, power_w, _LINE_MM, _LINE_MS, [exposure_s]).depth_mm[0]
        for power_w, exposure_s in zip(powers_w, exposures_s, strict=True)
    ]
    cuts = Cuts.of(
        depths_mm, exposures_s, power_w=powers_w, length_mm=_LINE_MM, scan_time_ms=_LINE_MS, tissue=TISSUE
    )
    return fit(cuts, sources=[Source(name="simulated cuts", rows=len(cuts))]).calibration()

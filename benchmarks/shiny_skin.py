"""Following and mapping a shiny forearm: as Mitsuba renders it, and under glints cut from real pictures.

The head travels to a site and comes down on it, and the arm wanders. Errors are at that site.
"""

import itertools
import tempfile
from pathlib import Path

import cv2
import mitsuba as mi
import numpy as np
from timing import DATA

from trocar.core import frames
from trocar.core.samples import Sample
from trocar.geometry.rotations import pose_of
from trocar.phantoms.rendering.bmode import fresh_noise
from trocar.phantoms.rendering.forearm import SKIN_SHAPE
from trocar.phantoms.vein import MODELS, Setup, set_up
from trocar.phantoms.vein.imaging import HIDDEN_PX, Imager
from trocar.procedures.vein.perception import VeinPerception
from trocar.ultrasound.vascular import Head
from trocar.vision.forearm import ForearmTracker

FRAMES, SURVEYS, STEP_S = 24, 3, 0.06
LAMPS_MM = [(12, -10, 0), (12, 10, 0), (30, 75, 0), (36, 80, 0)]
"""In the left camera's frame. The last two lie beyond the probe, which so casts a shadow on the site."""


class Mitsuba:
    """Skin is a rough dielectric over the forearm's own reflectance, and gel a smooth, rippled one."""

    def __init__(self, phantom, rng):
        self._phantom, self._rng, self._white = phantom, rng, None
        arm = phantom.flesh.anatomy.forearm
        uv = np.stack(np.meshgrid(np.linspace(0, 1, 129), np.linspace(0, 1, 129)), axis=-1).reshape(-1, 2)
        corners = np.arange(129**2).reshape(129, 129)[:-1, :-1].reshape(-1, 1, 1)
        faces = (corners + np.array([[0, 129, 1], [1, 129, 130]])).reshape(-1, 3) + 1
        points = arm.point_mm((uv - 0.5) * SKIN_SHAPE[::-1] * arm.texel_mm)
        lines = [f"v {x} {y} {z}" for x, y, z in points] + [f"vt {u} {1 - v}" for u, v in uv]
        lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in faces]

        def bitmap(plane):
            return {"type": "bitmap", "bitmap": mi.Bitmap(np.float32(plane)), "raw": True}

        skin = {"type": "roughplastic", "diffuse_reflectance": bitmap(arm.skin[..., 0]), "int_ior": 1.45}
        ripples = cv2.GaussianBlur(rng.standard_normal(SKIN_SHAPE), (0, 0), 3)
        gel = {"type": "bumpmap", "height": bitmap(ripples), "scale": 3.0, "under": skin | {"alpha": 0.05}}
        wet = cv2.ellipse(np.zeros(SKIN_SHAPE), (256, 128), (90, 30), 0, 0, 360, 1, -1)
        surface = {"type": "blendbsdf", "weight": bitmap(wet), "dry": skin | {"alpha": 0.25}, "wet": gel}
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder) / "arm.obj").write_text("\n".join(lines), encoding="utf-8")
            self._arm = mi.load_dict({"type": "obj", "filename": str(file), "bsdf": surface})

    def infrared(self, arm_to_probe, eye):
        optics, transform = self._phantom.optics, mi.ScalarTransform4f
        rig, probe_to_arm = optics.cameras, np.linalg.inv(arm_to_probe)
        camera_to_arm = probe_to_arm @ optics.camera_to_probe
        # Mitsuba's cameras have x to the left and y up.
        eye_to_arm = camera_to_arm @ pose_of(np.array([eye * rig.baseline_mm, 0, 0, 0, 0, np.pi]))
        lamps = {
            f"lamp{index}": {"type": "point", "position": place_mm}
            for index, place_mm in enumerate(frames.apply(camera_to_arm, np.array(LAMPS_MM, float)))
        }
        probe = transform(probe_to_arm).translate([0, 14, -25]).scale([8, 3, 25])
        scene = {
            "type": "scene",
            "integrator": {"type": "direct", "emitter_samples": 16, "bsdf_samples": 0},
            "sensor": {
                "type": "perspective",
                "fov": float(np.degrees(2 * np.arctan(rig.shape[1] / 2 / rig.focal_px))),
                "principal_point_offset_x": -eye * rig.offset_px / rig.shape[1],
                "to_world": transform(eye_to_arm),
                "film": {"type": "hdrfilm", "width": rig.shape[1], "height": rig.shape[0]},
            },
            "arm": self._arm,
            "probe": {"type": "cube", "to_world": probe, "bsdf": {"type": "diffuse", "reflectance": 0.05}},
            **lamps,
        }
        light = np.array(mi.render(mi.load_dict(scene), spp=2, seed=int(self._rng.integers(2**31))))[..., 0]
        self._white = self._white or np.quantile(light, 0.95) / 0.6
        light = light / self._white + 0.05
        image = (255 * light + 4 * np.sqrt(light) * fresh_noise(rig.shape, self._rng)[..., 0]).clip(0, 255)
        left, top, right, bottom = HIDDEN_PX
        image[top:bottom, left:right] = 12
        return image.astype(np.uint8)


class Glinting:
    """The phantom's pictures, with the highlights of real ones added where they were in the camera."""

    def __init__(self, phantom, rng, files):
        self._imager, self._files = Imager(phantom.optics, phantom.flesh, rng), itertools.cycle(files)

    def infrared(self, arm_to_probe, eye):
        real = cv2.imread(str(next(self._files)), cv2.IMREAD_ANYDEPTH)
        real = cv2.convertScaleAbs(real, None, 100 / np.median(real[real > 0]))
        spots = cv2.morphologyEx(cv2.resize(real, (256, 256)), cv2.MORPH_TOPHAT, np.ones((9, 9)))
        return cv2.add(self._imager.infrared(arm_to_probe, eye), spots * (spots > 40))


def travel(seed, camera_type):
    """The map's error of height at the site, the site's drift, and the most sudden movement seen."""
    phantom, calibration, _ = set_up(Setup(MODELS[seed % len(MODELS)]), seed)
    head, camera = calibration.parameters_as(Head), camera_type(phantom, np.random.default_rng(seed))
    perception, tracker = VeinPerception(head, head.cameras), ForearmTracker(head.cameras)
    home, to_probe = phantom.robot.probe_to_base, phantom.optics.camera_to_probe
    site_mm, suddenness = phantom.flesh.anatomy.forearm.point_mm(np.array([-15.0, 5])), 0.0
    for index in range(FRAMES):
        time_s, share = index * STEP_S, np.sin(np.pi / 2 * np.clip((index - SURVEYS) / 16, 0, 1)) ** 2
        phantom.motion.step(time_s)
        probe_to_home = pose_of(share * np.array([5, -15, 18, 0, 0.1, 0.05]))
        arm_to_probe = np.linalg.inv(home @ probe_to_home) @ phantom.motion.to_base
        names = ("left", "right")[: 1 + (index < SURVEYS)]
        views = {
            name: Sample(name, time_s, camera.infrared(arm_to_probe, eye)) for eye, name in enumerate(names)
        }
        seen = {each.stream: each.value for each in perception.see(views, {"mapping": index < SURVEYS})}
        true_mm = frames.apply(np.linalg.inv(to_probe) @ arm_to_probe, site_mm)
        tracker.see(seen["skin"], time_s, probe_to_home @ to_probe)
        suddenness = max(suddenness, tracker.suddenness)
        if index < SURVEYS:
            tracker.survey(seen["skin"], seen["skin_depth"], seen["veins"], time_s, probe_to_home @ to_probe)
            place_mm = frames.apply(np.linalg.inv(tracker.registration.arm_to_camera), true_mm)
            off_mm = tracker.registration.skin_mm - place_mm
            height_mm = off_mm[np.hypot(*off_mm[:, :2].T).argmin(), 2]
            tracker.watch(place_mm)
    drift_mm = frames.apply(tracker.registration.arm_to_camera, place_mm) - true_mm
    return abs(height_mm), np.hypot(*drift_mm[:2]), abs(drift_mm[2]), suddenness


def report(name, camera_type, seeds):
    found = np.array([travel(seed, camera_type) for seed in seeds])
    height_mm, sideways_mm, down_mm, _ = found.max(axis=0)
    print(
        f"{name}, {len(found)} arms: {np.sum(found[:, 3] >= 1)} false stops. At worst the map is "
        f"{height_mm:.1f} mm off in height, and the site drifts {sideways_mm:.1f} mm along the skin and "
        f"{down_mm:.1f} in height"
    )


if __name__ == "__main__":
    mi.set_variant("scalar_rgb")
    heart = sorted((DATA / "stereo/stereo-hamlyn-invivo/heart").glob("*_left.jpg"))
    hands = iter(sorted((DATA / "vessels/ir-depth-veindeep").glob("*_ir.png")))
    report("Glints of a beating heart", lambda *given: Glinting(*given, heart), range(800, 816, 3))
    report("Glints of hands in infrared", lambda *given: Glinting(*given, [next(hands)]), range(801, 817, 3))
    report("Mitsuba", Mitsuba, range(802, 818, 6))

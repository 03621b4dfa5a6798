"""The scan's phantom under a fixed camera, which sees the wet tissue, its glints and the probe."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.formats.stereo_calibration import Lens, StereoCalibration
from trocar.geometry.mesh import Mesh
from trocar.phantoms.rendering.stereo import Body, Endoscope, Material, render
from trocar.phantoms.scan.bench import Bench
from trocar.procedures.scan.camera_site import CameraSite, CloudCamera, DepthCamera, StereoPair
from trocar.procedures.scan.site import Site

SCOPE = Endoscope(width=320, height=256, focal_px=420.0, baseline_mm=12.0)
FRAME_S, DEPTH_NOISE_MM = 0.3, 0.2
_AWAY_MM, _SLANT_RAD = 140.0, math.radians(35)
_POSE_ERROR_MM, _POSE_ERROR_RAD = 0.3, 0.002
_PROBE_MM = 70.0
_BOX = np.array([[0, 1, 3], [0, 3, 2], [4, 6, 7], [4, 7, 5], [0, 4, 5], [0, 5, 1]])
_BOX = np.vstack([_BOX, [[2, 3, 7], [2, 7, 6], [0, 2, 6], [0, 6, 4], [1, 5, 7], [1, 7, 3]]])


class WatchedPhantom:
    """The camera looks at the patch's centre at a slant, from the side opposite the waiting probe."""

    def __init__(
        self, bench: Bench, mesh: Mesh, kind: Literal["stereo", "depth", "cloud"], seed: int = 0
    ) -> None:
        """`mesh` is the true surface of the bench."""
        self.phantom, self._kind, self._rng = bench.phantom, kind, np.random.default_rng(seed)
        self.faults, self.controls = bench.phantom.faults, {"hand": bench.phantom.controls["hand"]}
        self.is_covered = self.is_frozen = False
        """Whether something blocks the camera's view; and whether it repeats its last frame."""
        self._taken: dict[str, Any] = {}
        site = bench.calibration.parameters_as(Site)
        self._probe, self._mesh_to_base = site.probe, np.array(site.mesh_to_base)
        self.tissue_to_base = self._mesh_to_base @ bench.phantom.tissue_to_mesh
        self._tissue = Body(mesh.vertices_mm, mesh.triangles, Material(texture_seed=seed % 4))
        self._frames, self._camera_to_base = 0, self._placed()
        error = np.eye(4)
        error[:3, :3] = Rotation.from_rotvec(self._rng.normal(0, _POSE_ERROR_RAD, 3)).as_matrix()
        error[:3, 3] = self._rng.normal(0, _POSE_ERROR_MM, 3)
        self.site = CameraSite(
            camera=_described(kind),
            camera_to_base=(self._camera_to_base @ error).tolist(),
            radius_mm=bench.radius_mm,
            arm=site.arm,
            probe=site.probe,
        )

    def read(self, now: float) -> Sequence[Sample]:
        samples = self.phantom.read(now)
        if now < self._frames * FRAME_S:
            return samples
        self._frames = math.floor(now / FRAME_S + 1e-9) + 1
        self._taken = self._taken if self.is_frozen else self.photograph()
        return [*samples, *(Sample(name, now, image) for name, image in self._taken.items())]

    def write(self, now: float, commands: Commands) -> None:
        self.phantom.write(now, commands)

    def truth(self) -> Mapping[str, Reading]:
        return self.phantom.truth()

    def inject(self, now: float, fault: str) -> None:
        self.phantom.inject(now, fault)

    @property
    def injected(self) -> set[str]:
        return self.phantom.injected

    def take_back(self, now: float, fault: str) -> None:
        self.phantom.take_back(now, fault)

    def operate(self, now: float, control: str, value: Any) -> None:
        self.phantom.operate(now, control, value)

    def close(self) -> None:
        self.phantom.close()

    def shift_mm(self) -> Floats:
        """The true one, in the base's frame."""
        return np.asarray(self.tissue_to_base[:3, :3] @ self.phantom.tissue.rising * self.truth()["risen_mm"])

    def photograph(self) -> dict[str, Any]:
        mesh_to_base = self._mesh_to_base.copy()
        mesh_to_base[:3, 3] += self.shift_mm()
        x, y = self._probe.width_mm / 2 + 1, self._probe.thickness_mm / 2 + 1
        box_mm = np.array([[a, b, c] for a in (-x, x) for b in (-y, y) for c in (0, _PROBE_MM)])
        box_mm = frames.apply(np.linalg.inv(mesh_to_base) @ self.phantom.robot.probe_to_base, box_mm)
        bodies = [self._tissue, Body(box_mm, _BOX, Material((0.5, 0.5, 0.55), contrast=0.3, gloss=0.5))]
        frame = render(bodies, SCOPE, self._rng, np.linalg.inv(self._camera_to_base) @ mesh_to_base)
        if self._kind == "stereo":
            return dict(zip(("left", "right"), frame.images * (not self.is_covered), strict=True))
        depth_mm = SCOPE.focal_px * SCOPE.baseline_mm / frame.disparity_px[0]
        depth_mm += self._rng.normal(math.nan if self.is_covered else 0, DEPTH_NOISE_MM, depth_mm.shape)
        if self._kind == "depth":
            return {"depth": depth_mm}
        rays = (np.moveaxis(np.indices(depth_mm.shape)[::-1], 0, -1) - SCOPE.centre_px) / SCOPE.focal_px
        return {"cloud": np.dstack([rays * depth_mm[..., None], depth_mm]).astype(np.float32)}

    def _placed(self) -> Floats:
        up, centre_mm = self.tissue_to_base[:3, 2], self.tissue_to_base[:3, 3]
        right = np.cross(self.phantom.robot.probe_to_base[:3, 3] - centre_mm, up)
        right /= np.linalg.norm(right)
        ahead = math.sin(_SLANT_RAD) * np.cross(up, right) - math.cos(_SLANT_RAD) * up
        pose = np.eye(4)
        pose[:3] = np.column_stack([right, np.cross(ahead, right), ahead, centre_mm - _AWAY_MM * ahead])
        return pose


def _described(kind: str) -> StereoPair | DepthCamera | CloudCamera:
    if kind == "cloud":
        return CloudCamera()
    if kind == "depth":
        return DepthCamera(focal_px=(SCOPE.focal_px,) * 2, centre_px=SCOPE.centre_px.tolist())
    matrix = np.diag([SCOPE.focal_px, SCOPE.focal_px, 1.0])
    matrix[:2, 2] = SCOPE.centre_px
    left_to_right = np.column_stack([np.eye(3), [-SCOPE.baseline_mm, 0, 0]])
    return StereoPair.of(StereoCalibration((Lens(matrix, np.zeros(5)),) * 2, left_to_right))

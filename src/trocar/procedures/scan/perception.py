"""The work on the camera's frames, and the planning, which are too slow for the control loop."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.core.validation import Schema
from trocar.geometry.surface.patch import cut_patch
from trocar.geometry.surface.planning import as_uv
from trocar.geometry.surface.surface import Surface
from trocar.procedures.scan.camera_site import CameraSite
from trocar.procedures.scan.clearance import obstacles, require_clearance
from trocar.procedures.scan.settings import Place, Row, Settings
from trocar.procedures.scan.site import Site, calibrate, plan_sweep
from trocar.procedures.scan.viewing import Viewer, housing_radius_mm, without_arm
from trocar.robot.dynamics import Dynamics
from trocar.robot.reach import best_reach
from trocar.vision.following import Follower
from trocar.vision.views import View

VIEW_S = 0.25
"""The least time between two views."""
_PATH_POINTS = 200


class Recovered(Schema):
    """The answer to a click. The mesh's frame is the arm's base, with the tissue as it lay then."""

    number: int
    refusal: tuple[str, str] | None = None
    """The cause and the remedy, in place of all the rest."""
    site: Site | None = None
    heading_deg: float = 0.0
    obstacles_mm: list[Row] = Field(default=[])
    path_shares: list[Place] = Field(default=[])
    """The plan in the picture, as shares of its width and height."""


def on_patch(settings: Settings, surface: Surface, heading_deg: float) -> Settings:
    """A plan takes only the keep-outs that touch its surface. The links avoid the others too."""
    points_mm = surface.cells.points_mm
    balls = [
        ball
        for ball in settings.keep_out_balls_mm
        if np.linalg.norm(points_mm - ball[:3], axis=-1).min() <= ball[3] + surface.cell_mm / 2
    ]
    return settings.model_copy(update={"keep_out_balls_mm": balls, "heading_deg": heading_deg})


class SurfacePerception:
    """Each view gives a `picture`, and the `shift` of the region. The reading `asked` gets a `surface`."""

    def __init__(self, site: CameraSite, settings: Settings, prepare: Callable[[str], None]) -> None:
        """`prepare` is shown each answer first, to do what the guide has no time for."""
        self._site, self._settings, self._prepare = site, settings, prepare
        self._viewer = Viewer(site)
        self._viewed_s = -math.inf
        self._answered = self._followed = 0
        self._follower: Follower | None = None
        self._last_mm: Floats = np.empty(0)
        self._has_answer_out = False

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        time_s = self._viewer.moment_s(frames)
        if time_s is None or time_s - self._viewed_s < VIEW_S - 1e-6:
            return ()
        self._viewed_s, view = time_s, self._viewer.view()
        found = [Sample("picture", time_s, self._viewer.shown(view))]
        is_frozen = np.array_equal(view.points_mm, self._last_mm, equal_nan=True)
        self._last_mm = view.points_mm
        if is_frozen or (outline_mm := readings.get("arm_mm")) is None:
            return found
        view = without_arm(view, np.array(outline_mm, float), self._site.probe, self._settings.link_radius_mm)
        number, *click = np.asarray(readings.get("asked", [0])).tolist()
        if number > self._answered:
            self._answered = int(number)
            try:
                answer = self._recover(view, *click)
            except InputError as error:
                answer = Recovered(number=self._answered, refusal=(error.cause, error.remedy))
            self._prepare(text := answer.model_dump_json(by_alias=True))
            self._has_answer_out = True
            return [*found, Sample("surface", time_s, text)]
        if self._has_answer_out:  # An input's newest value goes to the console with every frame.
            self._has_answer_out = False
            found.append(Sample("surface", time_s, ""))
        if self._follower and (shift_mm := self._follower.shift_mm(view)) is not None:
            found.append(Sample("shift", time_s, np.r_[self._followed, shift_mm]))
        return found

    def _recover(self, view: View, across: float, down: float, radius_mm: float, *facing: float) -> Recovered:
        rig, centre_mm = self._site, view.point_at(across, down)
        mesh = view.surface_around(centre_mm)
        patch = cut_patch(
            mesh, centre_mm, radius_mm, footprint_mm=rig.probe.footprint_mm, leaves_mm=rig.leaves_mm
        )
        # What the camera could not see was asked for too, so it counts against the coverage.
        region_mm2 = patch.surface.cells.stretches[patch.surface.region].prod(axis=1).sum()
        unseen_share = 1 - region_mm2 * patch.surface.cell_mm**2 / (math.pi * radius_mm**2)
        patch = patch._replace(left_out_share=max(patch.left_out_share, unseen_share))
        site = calibrate(patch, np.eye(4), rig.arm, rig.probe).parameters_as(Site)
        surface = site.surface()
        along_v, along_u = (facing @ surface.pose(0, 0, 0, turn)[:3, 1] for turn in (math.pi / 2, 0.0))
        heading_deg = self._settings.heading_deg + math.degrees(math.atan2(along_v, along_u))
        settings = on_patch(self._settings, surface, heading_deg)
        surface.require_leaf(settings.hover_mm, "hover_mm")
        surface.require_leaf(settings.leaf_mm or 0.0, "leaf_mm")
        plan = plan_sweep(site, surface, settings)
        reach = best_reach(Dynamics(site.loaded_arm()), surface, plan, settings.hover_mm)
        if reach is None or reach.room < 1:
            raise InputError("the arm cannot follow a plan there", "Choose a smaller region, or another")
        balls_mm = obstacles(site, self._settings, mesh.vertices_mm).round(2)
        require_clearance(site, settings, plan, reach.start_rad, balls_mm)
        if not settings.breathing:  # It looks beyond the region, which the probe may hide altogether.
            self._follower = Follower(view, mesh, centre_mm, radius_mm + housing_radius_mm(rig.probe))
        self._followed = self._answered
        path_mm = surface.survey(
            as_uv(plan.path_mm[:: math.ceil(len(plan.path_mm) / _PATH_POINTS)])
        ).points_mm
        return Recovered(
            number=self._answered,
            site=site,
            heading_deg=heading_deg,
            obstacles_mm=balls_mm.tolist(),
            path_shares=_in_picture(view, path_mm).round(4).tolist(),
        )


def _in_picture(view: View, points_mm: Floats) -> Floats:
    known = np.isfinite(view.points_mm[..., 0])
    nearest = KDTree(view.points_mm[known], balanced_tree=False).query(points_mm)[1]
    return np.asarray(((np.argwhere(known)[nearest] + 0.5) / known.shape)[:, ::-1])

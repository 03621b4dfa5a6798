"""Keeps the arm's links off the tissue and the keep-outs: along a plan, and while it moves."""

import math
from collections.abc import Callable

import numpy as np

from trocar.core import frames
from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.geometry.mesh import Mesh
from trocar.geometry.nearest import closest_approach
from trocar.geometry.surface.planning import Plan, as_uv
from trocar.geometry.surface.surface import Surface
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Site
from trocar.robot.clearance import CLEARANCE_MM, balls_around, clearance_mm, link_axes, outlines_along
from trocar.robot.dynamics import Dynamics

LINK_NEAR = Alarm(
    Severity.PAUSE,
    "link-near",
    "A link of the arm is near the tissue or a keep-out",
    "Change the arm's posture or the heading, or scan a smaller region",
)
_EVERY_TICKS, _EVERY_PLACES = 10, 10
_CELL_MM, _CELLS_ACROSS = 5.0, 25
_POINTS_A_LINK = 40
_SPARE_MM = 10.0
"""A plan leaves this much more, for breathing and for the coarser shapes of the live check."""


def obstacles(site: Site, settings: Settings, tissue_mm: Floats) -> Floats:
    """Balls in the base's frame: the keep-outs, and others around these points of the tissue."""
    kept_out = np.array(settings.keep_out_balls_mm, float).reshape(-1, 4)
    kept_out[:, :3] = frames.apply(np.array(site.mesh_to_base), kept_out[:, :3])
    cell_mm = max(_CELL_MM, float(np.ptp(tissue_mm, axis=0).max()) / _CELLS_ACROSS)
    return np.vstack([kept_out, balls_around(tissue_mm, cell_mm)])


def patch_obstacles(site: Site, settings: Settings, surface: Surface) -> Floats:
    return obstacles(site, settings, surface.cells.points_mm[surface.surroundings])


class LinkGuard:
    def __init__(self, balls_mm: Floats, radius_mm: float) -> None:
        self.balls_mm, self._radius_mm = balls_mm, radius_mm
        self._gap_mm, self._ticks = math.inf, 0

    def watch(self, outline_mm: Callable[[], Floats]) -> None:
        """Call on each tick on which the joints are known."""
        if self._ticks % _EVERY_TICKS == 0:
            self._gap_mm = clearance_mm(outline_mm(), self._radius_mm, self.balls_mm)
        self._ticks += 1

    def trouble(self, share: float = 1.0) -> Alarm | None:
        """At a `share` of a half, even the lift is taking a link nearer."""
        return None if self._gap_mm > share * CLEARANCE_MM else LINK_NEAR


def require_clearance(
    site: Site, settings: Settings, plan: Plan, start_rad: Floats, balls_mm: Floats, mesh: Mesh | None = None
) -> float:
    """The links' least gap, with the probe on the plan or hovering over it. `mesh` is in its own frame."""
    surface, radius_mm = site.surface(), settings.link_radius_mm
    poses = (
        surface.tilted(u, v, surface.pose(u, v, d, plan.heading_rad))
        for u, v in as_uv(plan.path_mm[::_EVERY_PLACES])
        for d in (settings.hover_mm, 0.0)
    )
    flange_mm = np.linalg.inv(site.probe.to_flange)[:3, 3].astype(float)
    outlines = outlines_along(Dynamics(site.loaded_arm()), poses, start_rad, flange_mm)
    gap_mm = min(clearance_mm(outline, radius_mm, balls_mm) for outline in outlines)
    if mesh is not None:
        axes = [link_axes(outline, radius_mm) for outline in outlines]
        along_mm = np.vstack([np.linspace(a[:-1], a[1:], _POINTS_A_LINK).reshape(-1, 3) for a in axes])
        in_mesh_mm = frames.apply(np.linalg.inv(site.mesh_to_base).astype(float), along_mm)
        gap_mm = min(gap_mm, closest_approach(mesh, in_mesh_mm)[0] - radius_mm)
    if gap_mm < CLEARANCE_MM + _SPARE_MM:
        raise InputError(
            f"on this plan a link of the arm comes within {max(gap_mm, 0):.0f} mm of the tissue "
            f"or a keep-out, and {CLEARANCE_MM + _SPARE_MM:.0f} mm are needed",
            "Move its base or the patient, hold the probe further out, or change the heading or the radius",
        )
    return gap_mm

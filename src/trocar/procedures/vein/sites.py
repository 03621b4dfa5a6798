"""Choosing where to put the probe. A site is the probe's pose on the skin, in the arm's frame.

There is one site: the one that is shown. It stays on its place until it is replaced, which takes back the
operator's acceptance of it.
"""

import math

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.vision.forearm import ForearmTracker
from trocar.vision.forearm.mapping import DIRECTION, PLACE, SUITABILITY

_LEAST_SUITABILITY, _MOST_SITES = 0.001, 4
"""A faint and narrow vein rates 0.015 at best, and is still a better place than the midline."""
_MOST_TURN_RAD = math.radians(25)
_TRAVEL_MM, _REACH_MM, _PATCH_MM = 35.0, 55.0, 10.0
_WATCHABLE_MM = 42.0
"""Further along, half of what the cameras would see is off the map, and a tilt passes for a shift."""
_APART_MM, _RUN_MM = 6.0, 25.0
"""A site that has been tried counts against places within this much across it, and this much along."""
_SEARCH_ACROSS_MM, _SEARCH_BACK_MM = (0.0, 13.0, -13.0), 20.0
_RING_MM, _CLICK_MM, _SAME_MM = 3.0, 5.0, 1.5
"""How far from a site its vein may lie, a click from the vein it means, and a vein from where it was."""
_SEEN_S = 0.25
"""An Enable that comes sooner after a new ring was not meant for it."""


class Sites:
    def __init__(self, scale: float) -> None:
        self._scale, self.ring_mm = scale, _RING_MM * math.sqrt(scale)
        self._surveys = self._epoch = 0
        self.site: Floats | None = None
        self.start_afresh()

    def start_afresh(self) -> None:
        self._tried: list[Floats] = []
        self.is_clicked = False
        """While so, no site is proposed. Only the operator replaces the operator's choice."""
        self._show(None)

    def keep_to(self, forearm: ForearmTracker) -> None:
        """When the arm's frame goes, all places go with it, even if a new one has begun on the same tick."""
        if forearm.epoch != self._epoch:
            self._tried, self._epoch = [], forearm.epoch
            self._show(None)

    def spend(self) -> None:
        """A needle has been used here."""
        self._tried = [] if self.site is None else [self.site]
        self._show(None)

    def accept(self) -> None:
        self.is_accepted = self.site is not None

    def decline(self, vein_to_arm: Floats | None = None) -> None:
        """No needle could go in here. A vein that ultrasound found outside the ring is offered instead."""
        self.is_accepted = False
        if self.site is not None and not self.is_clicked:
            self._tried.append(self.site)
            self._show(vein_to_arm if len(self._tried) < _MOST_SITES else None)

    def choose(self, forearm: ForearmTracker, place_mm: Floats) -> bool:
        """Move the site to the vein at a place that was clicked. False if none there will do."""
        veins = forearm.veins
        apart_mm = np.linalg.norm((veins[:, PLACE] - place_mm)[:, :2], axis=1)
        # The vein that was meant is the nearest, even if a neighbour would suit better.
        meant = apart_mm < min(
            apart_mm.min(initial=math.inf) + _SAME_MM * self._scale, _CLICK_MM * self._scale
        )
        if not (meant := meant & self.usable(veins)).any():
            return False
        best = veins[meant][apart_mm[meant].argmin()]
        self._show(self._pose_on(forearm.registration.skin_mm, best[PLACE], best[DIRECTION]))
        self.is_clicked, self._shown_s = True, -math.inf
        return True

    def has_been_seen(self, now: float) -> bool:
        return self.site is not None and now - self._shown_s >= _SEEN_S

    def update(self, forearm: ForearmTracker, now: float) -> bool:
        """Keep the site on the newest map, or propose one. False if there was nowhere left to try."""
        is_any_left = True
        if self.site is not None and forearm.surveys not in (0, self._surveys):
            self.site = self._on_new_map(forearm, self.site)
        elif self.site is None and forearm.is_mapped and not self.is_clicked:
            self._show(self._best(forearm) if len(self._tried) < _MOST_SITES else None)
            if self.site is None:
                self._tried, is_any_left = [], False
        self._surveys = forearm.surveys
        if self.site is not None:
            self._shown_s = min(self._shown_s, now)
        return is_any_left

    def _show(self, site: Floats | None) -> None:
        self.site, self.is_accepted, self._shown_s = site, False, math.inf

    def usable(self, veins: Floats) -> Bools:
        """The points of a map that the head can reach, with the needle along the vein."""
        is_along = np.abs(veins[:, DIRECTION][:, 1]) > math.cos(_MOST_TURN_RAD)
        return np.asarray(is_along & (np.hypot(veins[:, 0], veins[:, 1]) < _REACH_MM * self._scale))

    def _best(self, forearm: ForearmTracker) -> Floats | None:
        veins, skin_mm = forearm.veins, forearm.registration.skin_mm
        travel_mm = np.hypot(veins[:, 0], veins[:, 1]) / self._scale
        suitability = (
            veins[:, SUITABILITY] / (1 + (travel_mm / _TRAVEL_MM) ** 4) * self._untried(veins[:, PLACE])
        )
        is_watchable = np.abs(veins[:, 1]) < _WATCHABLE_MM * self._scale
        if (suitability := suitability * self.usable(veins) * is_watchable).max(
            initial=0
        ) <= _LEAST_SUITABILITY:
            return self._search(skin_mm)
        return self._pose_on(
            skin_mm, veins[suitability.argmax(), PLACE], veins[suitability.argmax(), DIRECTION]
        )

    def _on_new_map(self, forearm: ForearmTracker, site: Floats) -> Floats:
        """The arm's frame creeps from one survey to the next, so the site is set back on its vein or skin.

        Its height may be far out. That error lies along the probe's axis, which leans on the side of an arm.
        """
        veins, skin_mm, same_mm = forearm.veins, forearm.registration.skin_mm, _SAME_MM * self._scale
        veins, place_mm = veins[self.usable(veins)], site[:3, 3]
        apart_mm = np.linalg.norm((veins[:, PLACE] - place_mm) @ site[:3, :2], axis=1)
        if apart_mm.min(initial=math.inf) < same_mm:
            near_mm, direction = veins[apart_mm.argmin(), PLACE], veins[apart_mm.argmin(), DIRECTION]
            return self._pose_on(skin_mm, near_mm + direction * (direction @ (place_mm - near_mm)), direction)
        apart_mm = np.linalg.norm((skin_mm - place_mm) @ site[:3, :2], axis=1)
        if apart_mm.min() < same_mm:
            sunk_mm = (skin_mm[apart_mm.argmin()] - place_mm) @ site[:3, 2]
            return self._pose_on(skin_mm, place_mm + sunk_mm * site[:3, 2], site[:3, 1])
        return site

    def _untried(self, places_mm: Floats) -> Floats:
        """What spoilt a site, such as an artery, tends to run on beside the same vein."""
        share = np.ones(len(places_mm))
        for site in self._tried:
            across, along, _ = np.abs((places_mm - site[:3, 3]) @ site[:3, :3]).T / self._scale
            share *= np.where(across > _APART_MM, 1, 0.2 * (along / _RUN_MM).clip(0, 1) ** 2)
        return share

    def _search(self, skin_mm: Floats) -> Floats | None:
        """Where near-infrared shows no vein, ultrasound looks on the arm's midline, and then beside it."""
        scale, along_mm = self._scale, -_SEARCH_BACK_MM * self._scale
        behind_mm = skin_mm[skin_mm[:, 1] < along_mm / 2]
        if len(behind_mm) < 50:
            return None
        slope, middle_mm = np.polyfit(behind_mm[:, 1], behind_mm[:, 0], 1)
        for across_mm in _SEARCH_ACROSS_MM:
            wanted_mm = middle_mm + slope * along_mm + across_mm * scale, along_mm
            place_mm = skin_mm[np.linalg.norm(skin_mm[:, :2] - wanted_mm, axis=1).argmin()]
            if all(abs(site[0, 3] - place_mm[0]) > _APART_MM * scale for site in self._tried):
                return self._pose_on(skin_mm, place_mm, np.array([slope, 1, 0]))
        return None

    def _pose_on(self, skin_mm: Floats, place_mm: Floats, direction: Floats) -> Floats:
        """Square to the skin there, and heading along `direction`, whichever way the needle points."""
        patch_mm = skin_mm[np.linalg.norm(skin_mm - place_mm, axis=1) < _PATCH_MM * self._scale]
        down = np.linalg.eigh(np.cov(patch_mm.T))[1][:, 0] if len(patch_mm) > 8 else np.array([0.0, 0, 1])
        down = down * math.copysign(1, down[2])
        across = np.cross(direction * math.copysign(1, direction[1]), down)
        across /= np.linalg.norm(across)
        return np.vstack([np.c_[across, np.cross(down, across), down, place_mm], [0, 0, 0, 1]])

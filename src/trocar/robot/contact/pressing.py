"""The set-point's speed along the normal, while it builds up a force and holds it."""

from typing import NamedTuple

from trocar.robot.contact.force import Regulator, Stiffness, TissueMotion
from trocar.robot.contact.gauge import Gauge
from trocar.robot.contact.task import D, Task

APPROACH_MM_S = 8.0
_LOAD_S, _FIRST_LOAD, _RELOAD_S = 1.6, 0.6, 0.2
_DELAY_RAD = 0.7
"""The phase that delay may take from the force loop at its bandwidth."""

_GIVING_WAY_RAD_S = 25.0


class ForceSettings(NamedTuple):
    force_n: float
    bandwidth_rad_s: float
    """At most."""
    breathing: bool
    """Whether the tissue's motion is forecast."""


class ForceController:
    def __init__(self, settings: ForceSettings, task: Task, gauge: Gauge, tick_s: float) -> None:
        self._settings, self._task, self._gauge, self._tick_s = settings, task, gauge, tick_s
        self.press_n = 0.0
        """The force that is being asked for."""
        self.is_loaded = False
        self.left_at_mm: float | None = None
        """The d at which work was broken off to check the zero."""
        self.stiffness, self.tissue_motion = Stiffness(tick_s), TissueMotion(tick_s)
        self._regulator = Regulator(settings.bandwidth_rad_s, tick_s)
        self._delay_s = self._halfway_mm = self._felt_mm = 0.0

    def height_mm(self) -> float:
        """Of the tip along the normal, breathing included."""
        return float(self._task.coordinates[D]) + self.tissue_motion.risen_mm * self.uprightness()

    def uprightness(self) -> float:
        """The cosine between the normal under the probe and the way that the tissue rises."""
        return float(self._task.gradient[D, :3] @ self._task.up)

    def touch_down(self, delay_s: float) -> None:
        """`delay_s` is the arm's, as measured."""
        self._delay_s = delay_s
        self._halfway_mm = self._felt_mm = self.height_mm()
        most_rad_s = _DELAY_RAD / (delay_s + self._gauge.lag_s)
        self._regulator.bandwidth_rad_s = min(self._settings.bandwidth_rad_s, most_rad_s)
        self.press_n, self.is_loaded, self._regulator.drift_mm_s = self._gauge.axial_n, False, 0.0
        if self.left_at_mm is None:
            self.stiffness.restart(self._gauge.axial_n, -self._task.coordinates[D])

    def release(self) -> None:
        self.press_n = 0.0
        self.tissue_motion.interrupt()

    def giving_way_mm_s(self) -> float:
        """To tissue that pushes with more than the set force, as in a cough."""
        excess_n = self._gauge.coming_n(self._delay_s) - self._settings.force_n
        # A lift never presses again, so it cannot ring, and a slow arm need not give way slowly.
        return max(self._regulator.bandwidth_rad_s, _GIVING_WAY_RAD_S) * excess_n / self.stiffness.n_mm

    def speed(self, now: float, phase_s: float, set_d_mm: float) -> float:
        force_n, share = self._gauge.axial_n, self._gauge.share
        # The height goes through the force's filter, or the tissue would seem softer than it is.
        self._halfway_mm += share * (self.height_mm() - self._halfway_mm)
        self._felt_mm += share * (self._halfway_mm - self._felt_mm)
        if self.left_at_mm is None:
            speed_mm_s = self._regulate(now, force_n, phase_s)
        else:
            speed_mm_s = self._reload(force_n, phase_s, set_d_mm - self.left_at_mm)
        # Tissue that has gone is sought no faster than it was approached.
        return max(speed_mm_s, -APPROACH_MM_S * (1 if force_n < self._gauge.contact_n else 2.5))

    def _regulate(self, now: float, force_n: float, phase_s: float) -> float:
        set_n, height_mm, gauge = self._settings.force_n, self._felt_mm, self._gauge
        self.stiffness.update(force_n, -height_mm, gauge.noise.density)
        stiffness_n_mm, loading = self.stiffness.n_mm, not self.is_loaded
        # The last part of the force waits until the stiffness is known.
        rest = min(max(phase_s / _LOAD_S * 2 - 0.8, 0.0), 1.0) if loading else 1.0
        share = _FIRST_LOAD + (1 - _FIRST_LOAD) * rest * rest * (3 - 2 * rest)
        self.press_n += 20 * self._tick_s * (share * set_n - self.press_n)
        ripple_n, ripple_mm_s = self.stiffness.ripple(
            set_n, 2.5 - 1.5 * rest, gauge.noise.density, self._delay_s, gauge.lag_s
        )
        excess_n = force_n - self.press_n - ripple_n
        self.is_loaded |= phase_s > _LOAD_S and abs(excess_n) < 0.05 * set_n
        if self._settings.breathing and rest == 1:
            tissue_mm = height_mm + (force_n - self.press_n) / stiffness_n_mm
            self._regulator.drift_mm_s -= self.tissue_motion.update(now, tissue_mm)
        trusted_n = 0.1 * set_n * (force_n > 0.7 * self.press_n or not loading)
        speed_mm_s = self._regulator.speed(excess_n, stiffness_n_mm, trusted_n)
        return speed_mm_s + self.tissue_motion.speed_mm_s - ripple_mm_s

    def _reload(self, force_n: float, phase_s: float, higher_mm: float) -> float:
        """After a zero check the stiffness is known, so the force is built up at once."""
        set_n = self._settings.force_n
        self.press_n += 20 * self._tick_s * (set_n - self.press_n)
        if phase_s > _RELOAD_S and abs(force_n - set_n) < 0.05 * set_n:
            self.is_loaded = True
            self.stiffness.resume(force_n, -self._felt_mm)
            if self._settings.breathing:
                self.tissue_motion.missed_mm = higher_mm / max(self.uprightness(), 0.5)
        trusted_n = 0.1 * set_n * (force_n > 0.8 * set_n)
        return self._regulator.speed(force_n - self.press_n, self.stiffness.n_mm, trusted_n)

"""The pump's commands, and the volumes that this patient has given and been given, over all needles.

It is told where its plunger is to be, so a driver that repeats its last command for ever pumps no more.
A flow is commanded only where the rig states that the pump stops by itself.
"""

import math

import numpy as np

from trocar.core.device import Commands
from trocar.core.guide import Inputs
from trocar.procedures.vein.settings import Settings

LEAST_UL_S = 8.0
"""Less than this is the flow sensor's noise."""
_OUTAGE_S = 0.25
"""About as long as the pump runs on after the flow sensor falls silent."""
_STRAY_S, _MOST_TICKS = 0.25, 3


class Pump:
    def __init__(self, settings: Settings, tick_s: float) -> None:
        self._settings, self._tick_s = settings, tick_s
        self._plunger_ul: float | None = None
        self._target_ul: float | None = None
        self._commanded_s = self._flowed_s = -math.inf
        self._flow_ul_s = 0.0
        self.next_patient()

    def next_patient(self) -> None:
        self.drawn_ul = self._sensed_ul = self._commanded_ul = 0.0

    @property
    def infused_ul(self) -> float:
        """The larger of two counts, so that neither a failing sensor nor an eager pump hides a dose."""
        return max(self._commanded_ul, self._sensed_ul)

    @property
    def is_dose_given(self) -> bool:
        return self.infused_ul > self._settings.infuse_ul - 1e-6

    @property
    def is_usable(self) -> bool:
        return self._settings.pump_times_out or self._plunger_ul is not None

    @property
    def strays(self) -> bool:
        if self._target_ul is None or self._plunger_ul is None:
            return False
        behind_s = abs(self._target_ul - self._plunger_ul) / self._settings.pump_ul_s
        return behind_s > self._settings.robot_lag_s + _STRAY_S

    def read(self, inputs: Inputs, needle_in: bool) -> None:
        """Flow counts in every state, and by its own stamps, since it does not wait for the loop."""
        plunger = inputs.latest.get("plunger")
        self._plunger_ul = float(plunger.value[0]) if plunger else None
        for sample in inputs.new.get("line", ()):
            if abs(self._flow_ul_s) > LEAST_UL_S:
                volume_ul = self._flow_ul_s * min(sample.time_s - self._flowed_s, _OUTAGE_S)
                self._sensed_ul += max(volume_ul, 0)
                self.drawn_ul -= min(volume_ul, 0)
            self._flow_ul_s, self._flowed_s = float(sample.value[0]) * needle_in, sample.time_s

    def command(self, now: float, flow_ul_s: float) -> Commands:
        """Never past the dose. The plunger makes up for a few missed ticks, so that its flow is even."""
        step_s, self._commanded_s = min(max(now - self._commanded_s, 0), _MOST_TICKS * self._tick_s), now
        step_s = self._tick_s if self._settings.pump_times_out else step_s
        volume_ul = min(flow_ul_s * step_s, max(self._settings.infuse_ul - self.infused_ul, 0))
        self._commanded_ul += max(volume_ul, 0)
        if self._settings.pump_times_out:
            return {"pump": np.array([volume_ul / step_s])}
        from_ul = self._plunger_ul if self._target_ul is None else self._target_ul
        if from_ul is None:
            return {}
        self._target_ul = from_ul + volume_ul
        return {"plunger_target": np.array([self._target_ul])}

    def rest(self) -> None:
        """The next command starts from where the plunger then is, as after a change of syringe."""
        self._target_ul = None

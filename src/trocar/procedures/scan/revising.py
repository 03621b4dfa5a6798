"""What the operator may change between sweeps: the force, within the rig's limit, and keep-outs."""

from typing import NamedTuple

from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.validation import entered
from trocar.procedures.scan.settings import Place, Settings


class Revision(NamedTuple):
    rig: Settings
    force_n: float | None = None
    keep_outs: tuple[list[Place], ...] = ()

    @property
    def max_force_n(self) -> float:
        return max(self.rig.force_n, self.rig.max_force_n or 0.0)

    @property
    def settings(self) -> Settings:
        """The rig's own keep-outs always stay."""
        force_n = self.rig.force_n if self.force_n is None else self.force_n
        changes = {"force_n": force_n, "keep_out_uv_mm": [*self.rig.keep_out_uv_mm, *self.keep_outs]}
        return entered(Settings, dict(self.rig) | changes)

    def after(self, action: Action, is_held: bool) -> "Revision":
        if action.name == "keep_out":
            revised = self._replace(keep_outs=(*self.keep_outs, action.value) if action.value else ())
        elif action.value > self.max_force_n:
            cause = f"this rig allows a force of at most {self.max_force_n:g} N"
            raise InputError(cause, "Enter less, or raise max_force_n in the rig file")
        else:
            revised = self._replace(force_n=None if action.value == self.rig.force_n else action.value)
        if revised != self and not is_held:
            raise InputError("the arm may be moving", "Pause, and wait for the probe to lift")
        return revised

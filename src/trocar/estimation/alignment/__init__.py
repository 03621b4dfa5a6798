"""The offset and drift between two clocks, from a motion or a tap that both recorded."""

from trocar.estimation.alignment.clock import Alignment, NotAlignableError
from trocar.estimation.alignment.correlation import align
from trocar.estimation.alignment.taps import align_by_taps

__all__ = ["Alignment", "NotAlignableError", "align", "align_by_taps"]

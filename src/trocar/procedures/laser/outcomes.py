"""What a report says of a `laser` run."""

from typing import Any

import numpy as np

from trocar.formats.recording.history import History
from trocar.formats.recording.outcomes import Outcomes


def _figures(run: History) -> dict[str, Any]:
    """Each list has a value for every site that was cut, as the site was left."""
    depth, beam_on_s = run.bounded("depth_mm"), run.numbers("beam_on_s")
    moved_on = np.diff(run.numbers("site"), append=np.inf) != 0
    moved_on |= np.diff(run.numbers("specimen"), append=np.inf) != 0
    left = np.flatnonzero(moved_on & (beam_on_s > 0))
    return {
        "sites_cut": len(left),
        "target_mm": run.numbers("target_mm")[left],
        "depth_mm": depth.value[left, 0],
        "depth_high95_mm": depth.high95[left],
        "threshold_mm": run.numbers("threshold_mm")[left],
        "beam_on_s": beam_on_s[left],
        "energy_j": run.numbers("energy_j")[left],
    }


OUTCOMES = Outcomes(_figures, ["depth_mm"], {"depth_mm": "deepest_mm"})

"""What a report says of a `breathing` run."""

from typing import Any

import numpy as np

from trocar.estimation.scores import percentile
from trocar.formats.recording.history import History
from trocar.formats.recording.outcomes import Outcomes


def _figures(run: History) -> dict[str, Any]:
    target, is_open = run.bounded("target_mm"), run.numbers("gate") == 1
    return {
        "target_shown_percent": 100 * target.shown.mean(),
        "median_radius95_mm": percentile(target.radius95, 50),
        "breaths_per_min": percentile(run.numbers("breaths_per_min"), 50),
        "gate_openings": np.count_nonzero(np.diff(is_open, prepend=False) & is_open),
        "gate_open_percent": 100 * is_open.mean(),
        "final_error_mm": run.numbers("final_error_mm")[-1],
    }


OUTCOMES = Outcomes(_figures, ["target_mm"], {"target_mm": "target_mm"})

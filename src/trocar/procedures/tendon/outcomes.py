"""What a report says of a `tendon` run."""

from typing import Any

import numpy as np

from trocar.estimation.scores import percentile, rms
from trocar.formats.recording.history import History
from trocar.formats.recording.outcomes import Outcomes


def _figures(run: History) -> dict[str, Any]:
    off_path_mm = run.numbers("error_mm")
    off_path_mm = off_path_mm[np.isfinite(off_path_mm)]
    diagnoses = [span.value for span in run.texts.get("diagnosis", ()) if span.value]
    return {
        "laps": percentile(run.numbers("laps"), 100),
        "tracking_rmse_mm": rms(off_path_mm),
        "tracking_p95_mm": percentile(off_path_mm, 95),
        "last_diagnosis": diagnoses[-1] if diagnoses else None,
    }


OUTCOMES = Outcomes(_figures, ["tip_mm", "error_mm"], {"tip_mm": "tip_mm"})

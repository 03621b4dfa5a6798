"""Every dVRK run's model on every other run: frozen, and adapting to a tip in every tenth row."""

from dataclasses import replace

import numpy as np
from timing import DATA

from trocar.formats.tables import read_table
from trocar.procedures import tendon

SOUND_ROWS = {"random_waypoints": 4200}


def mean_and_coverage(predicted, log):
    errors_mm = np.linalg.norm(predicted.tips_mm - log.tips_mm, axis=1)
    scored = np.isfinite(errors_mm)
    return errors_mm[scored].mean(), np.mean(errors_mm[scored] <= predicted.radius95_mm[scored])


if __name__ == "__main__":
    tool, logs, pairs = tendon.load_tool("dvrk-psm"), {}, []
    for path in sorted((DATA / "tendon" / "dvrk-hwang2020").glob("*.csv")):
        log = tendon.log_to_fit(read_table(path), "cmd_*", "tip_*", tool)
        logs[path.stem] = log.rows(slice(SOUND_ROWS.get(path.stem)))
    for source in logs:
        model = tendon.Model.from_calibration(tendon.fit(logs[source], tool).calibration)
        for run, log in logs.items():
            if run == source:
                continue
            sparse = np.where(np.arange(len(log.motors))[:, None] % 10, np.nan, log.tips_mm)
            frozen = mean_and_coverage(tendon.predict(model, log), log)
            adapted = mean_and_coverage(tendon.predict(model, replace(log, tips_mm=sparse), "recursive"), log)
            pairs.append((frozen, adapted))
            if adapted[0] > frozen[0]:
                print(f"Worse than frozen, {source} on {run}: {adapted[0]:.3f} against {frozen[0]:.3f} mm")
    for name, (mean_mm, coverage) in zip(("Frozen", "Adapted"), np.transpose(pairs, (1, 2, 0)), strict=True):
        print(
            f"{name}, {len(pairs)} pairs: median error {np.median(mean_mm):.2f} mm; "
            f"within the radius, median {np.median(coverage):.1%}, least {coverage.min():.1%}, "
            f"under 90% in {np.sum(coverage < 0.9)} pairs"
        )

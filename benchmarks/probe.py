"""Probe calibration against PLUS, on PLUS's own recordings of the fCal 2.0 phantom (real).

Both matrices are scored on the validation sweep as PLUS scores them: at the wire points that PLUS found, and
at those that trocar finds.
"""

import os
import time
from pathlib import Path

import numpy as np

from trocar.formats.plus.config import PlusConfig
from trocar.ultrasound.probe_calibration import calibrate_probe
from trocar.ultrasound.probe_fit import errors_mm, plus_mean_mm

FOLDER = Path(os.environ.get("TROCAR_DATA", "../shared/data")) / "recordings" / "plus_probe_calibration"
SWEEP = FOLDER / "fCal_Test_Calibration_3NWires_fCal2.0.igs.mha"
VALIDATION = FOLDER / "fCal_Test_Validation_3NWires_fCal2.0.igs.mha"
CONFIG = FOLDER / "PlusDeviceSet_fCal_Sim_SpatialCalibration_2.0.xml"
BASELINE = FOLDER / "FreehandCalibration3NWires_fCal2.0.results.xml"


def main() -> None:
    started_s = time.process_time()
    found = calibrate_probe(SWEEP, CONFIG, validate=VALIDATION)
    print(f"{time.process_time() - started_s:.1f} CPU s, lag {found.lag_s:.3f} s")
    assert found.validated
    sweep, own_px, _ = found.validated
    baseline, plus_px = PlusConfig.load(BASELINE), np.full_like(own_px, np.nan)
    for frame in baseline.root.iterfind(".//ValidationData/Frame"):
        if points := [
            point.attrib["Position"].split()[:2] for point in frame.iterfind("SegmentedPoints/Point")
        ]:
            plus_px[int(frame.attrib["Index"])] = np.array(points, float).reshape(-1, 3, 2)
    planes = {
        "PLUS": baseline.transforms["ImageToProbe"][:3, [0, 1, 3]],
        "trocar": found.plane,
        "trocar --lag 0": calibrate_probe(SWEEP, CONFIG, lag_s=0.0).plane,
    }
    print(f"{'mm':20}PLUS's points  with the lag   own points     with the lag")
    for name, plane in planes.items():
        scores = [
            plus_mean_mm(errors_mm(found.wires, echoes_px, sweep.poses(lag_s), plane))
            for echoes_px in (plus_px, own_px)
            for lag_s in (0.0, found.lag_s)
        ]
        print(f"{name:20}" + "".join(f"{score:<15.3f}" for score in scores))
    refined = calibrate_probe(SWEEP, CONFIG, validate=VALIDATION, refine_phantom=True).quality
    print(
        f"With the phantom turned by {refined['phantom_turn_deg']:.1f} degrees, which is not PLUS's score: "
        f"{refined['validation_mm']:.3f} at own points with the lag"
    )


if __name__ == "__main__":
    main()

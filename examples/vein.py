"""Watch three seconds of simulated duplex ultrasound, and see each vessel get its name."""

from trocar.phantoms.rendering import Doppler, Examination, Scanner
from trocar.procedures.vein import Segmenter

RATE_HZ = 10
scanner = Scanner(width_mm=24, depth_mm=24)
mm_per_px = scanner.spacing_mm[0]
segmenter = Segmenter("us")

for index, (frame, sections) in enumerate(Examination(3_000_004, scanner, Doppler()).frames(31, RATE_HZ)):
    sight = segmenter.step(frame.image, index / RATE_HZ)
    if index % RATE_HZ == 0:
        truth = ", ".join(f"{one.kind.name.lower()} {one.down_mm:.1f} mm deep" for one in sections)
        print(f"{index / RATE_HZ:.0f} s (simulated: {truth})")
        for vessel in sight.vessels:
            print(
                f"  {vessel.track}: {vessel.diameter_px * mm_per_px:.1f} mm wide, "
                f"{vessel.row_px * mm_per_px:.1f} mm deep, {vessel.kind.name.lower()} ({vessel.reason})"
            )

"""Write two simulated recordings, from which to calibrate the probe and the needle of the breathing demo."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from trocar.core import Kind
from trocar.formats.plus.writer import write_sequence
from trocar.formats.streams import Source, Stream

# What the calibrations should find.
SIZE_PX, PIXEL_MM, FIRST_PIXEL_MM = 128, 0.6, (-38.1, 40.0, 0.0)
VIDEO_DELAY_S, NEEDLE_MM = 0.06, 150.0

# Three Ns in a tank, whose x is across, y down and z along the wires. Each N is its depth, and each wire's x
# at the front and at the back.
NS = [
    (-16, [(-20, -20), (-15, 15), (20, 20)]),
    (-2, [(-16, -16), (19, -11), (24, 24)]),
    (15, [(-24, -24), (-19, 13), (18, 18)]),
]
WIRES_MM = np.array([[[(front, y, -25), (back, y, 25)] for front, back in wires] for y, wires in NS])

random = np.random.default_rng(0)
time_s = np.arange(120) / 10


def poses(turns_rad, places_mm):
    matrices = np.tile(np.eye(4), (len(places_mm), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = Rotation.from_rotvec(turns_rad).as_matrix(), places_mm
    return matrices


def probe_at(time_s):
    """A hand that sweeps back and forth along the wires, and wobbles."""
    waves = np.sin(np.outer(time_s, [1.7, 2.3, 1.1, 0.9, 1.9, 1.3]) + np.arange(6))
    return poses(0.08 * waves[:, 3:], waves[:, :3] * [5, 7, 13] - [0, 78, 0])


def picture(probe):
    """Each wire is a bright spot where it crosses the picture's plane."""
    ends_mm = (WIRES_MM.reshape(-1, 2, 3) - probe[:3, 3]) @ probe[:3, :3] - FIRST_PIXEL_MM
    front, back = ends_mm[:, 0], ends_mm[:, 1]
    spots_mm = front + (back - front) * (front[:, 2] / (front[:, 2] - back[:, 2]))[:, None]
    across, down = (np.exp(-((np.arange(SIZE_PX) * PIXEL_MM - spots_mm[:, [axis]]) ** 2)) for axis in (0, 1))
    return (210 * down.T @ across + random.rayleigh(8, (SIZE_PX, SIZE_PX))).clip(0, 255).astype(np.uint8)


def tracked(name, true_poses):
    measured = true_poses.copy()
    measured[:, :3, 3] += random.normal(0, 0.1, (len(measured), 3))
    return Stream.of(name, Kind.POSE, time_s, measured)


def save(name, *streams):
    write_sequence(name, Source(Path(name), "simulation", len(time_s), streams))


frames = np.array([picture(probe) for probe in probe_at(time_s - VIDEO_DELAY_S)])
video = Stream("Image", Kind.IMAGE, time_s, np.ones(len(frames), bool), lambda: frames, frames.shape[1:])
tank = np.tile(np.eye(4), (len(time_s), 1, 1))
save("wires.igs.mha", video, tracked("ProbeToTracker", probe_at(time_s)), tracked("ReferenceToTracker", tank))

patterns = "".join(
    '<Pattern Type="NWire">\n'
    + "".join('  <Wire EndPointFront="{} {} {}" EndPointBack="{} {} {}"/>\n'.format(*wire.flat) for wire in n)
    + "</Pattern>\n"
    for n in WIRES_MM
)
Path("wires.xml").write_text(f"""<PlusConfiguration>
<CoordinateDefinitions>
  <Transform From="Phantom" To="Reference" Matrix="1 0 0 0  0 1 0 0  0 0 1 0  0 0 0 1"/>
</CoordinateDefinitions>
<PhantomDefinition><Geometry>
{patterns}</Geometry></PhantomDefinition>
</PlusConfiguration>
""")

turns_rad = 0.5 * np.sin(np.outer(time_s, [1.3, 1.9, 0.7]))
markers_mm = Rotation.from_rotvec(turns_rad).apply([0, 0, -NEEDLE_MM])  # The tip stays at the origin.
save("swivel.igs.mha", tracked("NeedleToTracker", poses(turns_rad, markers_mm)))

print("Wrote wires.igs.mha and wires.xml for the probe, and swivel.igs.mha for the needle.")
print(
    f"The truth: pixels of {PIXEL_MM} mm, the first of them at {FIRST_PIXEL_MM} mm from the probe's marker;"
)
print(f"video that is {VIDEO_DELAY_S} s late; and a needle's tip at (0, 0, {NEEDLE_MM}) mm from its marker.")

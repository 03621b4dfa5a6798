"""Simulated sweeps over N-wire phantoms, which share no code with the calibration."""

import numpy as np
from sweeps import pose, spelt, write_mha

PHANTOM_TO_REFERENCE = pose((15, -25, -40), (0.3, -1.2, 0.5))
REFERENCE_TO_TRACKER = pose((300, -60, -20), (1.0, 0.2, -0.4))


def n_wire(left, right, start, end, depth):
    """Side wires at x = left and right, and a diagonal from x = start to end. y runs from 0 to 50."""
    return [[(a, 0, depth), (b, 50, depth)] for a, b in ((left, left), (start, end), (right, right))]


ONE = [n_wire(0, 40, 5, 35, 0)]
SYMMETRIC = [n_wire(0, 40, 5, 35, -6), n_wire(0, 40, 35, 5, 6)]
FOUR = [
    n_wire(0, 40, 5, 35, -15),
    n_wire(4, 44, 40, 10, -4),
    n_wire(-3, 36, 2, 30, 5),
    n_wire(0, 42, 36, 4, 16),
]


def write_phantom(path, wires, phantom_to_reference=PHANTOM_TO_REFERENCE):
    patterns = "".join(
        '<Pattern Type="NWire">'
        + "".join(f'<Wire EndPointFront="{spelt(a)}" EndPointBack="{spelt(b)}"/>' for a, b in pattern)
        + "</Pattern>\n"
        for pattern in wires
    )
    path.write_text(
        "<PlusConfiguration>\n<!-- Bench 2 -->\n<CoordinateDefinitions>\n"
        f'<Transform From="Phantom" To="Reference" Matrix="{spelt(phantom_to_reference)}"/>\n'
        f"</CoordinateDefinitions>\n<PhantomDefinition><Geometry>\n{patterns}</Geometry></PhantomDefinition>\n"
        "</PlusConfiguration>\n"
    )
    return path


def freehand(time_s):
    """Across, along and down in mm, then turns about those axes."""
    return np.sin(np.outer(time_s, [1.7, 1.1, 2.3, 0.9, 1.9, 1.3]) + np.arange(6)) * [
        4,
        14,
        5,
        0.1,
        0.08,
        0.1,
    ]


def write_sweep(
    path,
    wires,
    motion=freehand,
    lag_s=0.0,
    seed=0,
    frames=80,
    rate_hz=12,
    size=(220, 200),
    pixel_mm=(0.3, 0.27),
    is_reversed=False,
    orientation="MF",
    clutter=4,
    jitter_mm=0.1,
    spoil=None,
):
    """Returns ImageToProbe. Pictures have speckle, stray spots, a floor, a label and missed wires."""
    random, time_s = np.random.default_rng(seed), np.arange(frames) / rate_hz
    # The head's axes are across, elevation and down, from the middle of the picture.
    image_to_head = np.eye(4)
    image_to_head[:3, :3] = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]) * [*pixel_mm, np.mean(pixel_mm)]
    image_to_head[:3, 3] = -image_to_head[:3, :2] @ size / 2
    probe_to_head = pose((10, 20, -90), random.normal(0, 1, 3))
    facing = pose(turn_rad=(0, 0, np.pi * is_reversed))

    def heads(at_s):
        return np.array([pose(move[:3] + np.array([20, 25, 0]), move[3:]) @ facing for move in motion(at_s)])

    rows, columns = np.mgrid[: size[1], : size[0]].astype(np.float32)
    pictures = []
    for head in heads(time_s + lag_s):
        ends = np.insert(np.reshape(wires, (-1, 2, 3)), 3, 1, axis=2) @ np.linalg.inv(head @ image_to_head).T
        share = ends[:, 0, 2] / (ends[:, 0, 2] - ends[:, 1, 2])
        spots = ends[:, 0, :2] + share[:, None] * (ends[:, 1, :2] - ends[:, 0, :2])
        spots = spots[(share > 0) & (share < 1) & (random.random(len(spots)) > 0.03)]
        spots = np.vstack([spots + random.normal(0, 0.2, spots.shape), random.random((clutter, 2)) * size])
        across = np.exp(
            -(((columns[0] - spots[:, :1]) * pixel_mm[0] / random.uniform(0.7, 1.6, (len(spots), 1))) ** 2)
        )
        down = np.exp(-(((rows[:, 0] - spots[:, 1:]) * pixel_mm[1] / 0.5) ** 2))
        picture = (down.T * random.uniform(120, 300, len(spots))) @ across
        picture += 150 * np.exp(-(((rows - 0.93 * size[1] - 0.04 * columns) / 2) ** 2))
        picture = picture * random.uniform(0.85, 1.15, picture.shape) + random.rayleigh(10, picture.shape)
        picture[:12, :80] = 0
        picture[4:8, 5:75] = 255 * (np.arange(70) % 12 < 4)
        pictures.append(picture.clip(0, 255).astype(np.uint8))
    pictures = np.array(pictures)
    probes = REFERENCE_TO_TRACKER @ PHANTOM_TO_REFERENCE @ heads(time_s) @ probe_to_head
    probes[:, :3, 3] += random.normal(0, jitter_mm, (frames, 3))
    if spoil:
        spoil(pictures, probes)
    stored = pictures[:, :: -1 if "N" in orientation else 1, :: -1 if "U" in orientation else 1]
    write_mha(
        path,
        stored,
        time_s,
        f"UltrasoundImageOrientation = {orientation}",
        ProbeToTracker=probes,
        ReferenceToTracker=[REFERENCE_TO_TRACKER] * frames,
    )
    return np.linalg.inv(probe_to_head) @ image_to_head

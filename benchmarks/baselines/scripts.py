"""What a lab would write in place of each command: `python scripts.py NAME`, in the folder of the inputs.

Each imports only what it needs. None checks its input, holds data out or gives an interval.
"""

import pickle
import sys
from pathlib import Path

import numpy as np


def load(name):
    return np.loadtxt(name, delimiter=",", skiprows=1, ndmin=2)


def save(*columns):
    np.savetxt("peer.csv", np.column_stack(columns), "%.6f", ",")


def keep(model, name):
    Path(name).write_bytes(pickle.dumps(model))


def kept(name):
    return pickle.loads(Path(name).read_bytes())


def poses(name):
    from scipy.spatial.transform import Rotation

    rows = load(name)
    return Rotation.from_quat(rows[:, 3:]).as_matrix(), rows[:, :3]


def inspect_table():
    import polars

    table = polars.read_csv("breath.csv")
    print(table.describe(), table["time_s"].diff().describe())


def inspect_sweep():
    import SimpleITK

    sweep = SimpleITK.ReadImage("sweep.igs.mha")
    times = [float(sweep.GetMetaData(key)) for key in sweep.GetMetaDataKeys() if key.endswith("_Timestamp")]
    print(sweep.GetSize(), np.median(np.diff(times)))


def sync():
    from scipy import signal

    a, b = load("breath.csv"), load("belt.csv")
    scores = signal.correlate(b[:, 1] - b[:, 1].mean(), a[:, 1] - a[:, 1].mean())
    print(b[0, 0] - a[0, 0] + signal.correlation_lags(len(b), len(a))[scores.argmax()] * (a[1, 0] - a[0, 0]))


def pivot():
    turns, places = poses("swivel.csv")
    system = np.concatenate([turns, np.broadcast_to(-np.eye(3), turns.shape)], axis=2).reshape(-1, 6)
    print(np.linalg.lstsq(system, -places.ravel())[0])


def landmarks():
    from scipy.spatial.transform import Rotation

    moving, fixed = load("points.csv"), load("moved.csv")
    turn, _ = Rotation.align_vectors(fixed - fixed.mean(axis=0), moving - moving.mean(axis=0))
    print(turn.as_matrix(), fixed.mean(axis=0) - turn.apply(moving.mean(axis=0)))


def hand_eye():
    import cv2

    parts = (*poses("swivel.csv"), *poses("views.csv"))
    print(cv2.calibrateHandEye(*map(list, parts), method=cv2.CALIB_HAND_EYE_PARK))


def breathing_fit():
    from sklearn.linear_model import RidgeCV

    rows = load("breath.csv")
    keep(RidgeCV().fit(np.column_stack([rows[:, 1], np.gradient(rows[:, 1])]), rows[:, 2:]), "peer.pickle")


def adapted(inputs, targets):
    """One recursive least-squares filter for each column, which answers before it learns."""
    import padasip

    filters = [padasip.filters.FilterRLS(inputs.shape[1], mu=0.999) for _ in targets.T]
    return [rls.run(target, inputs)[0] for rls, target in zip(filters, targets.T, strict=True)]


def breathing_track():
    rows = load("breath.csv")
    save(*adapted(np.column_stack([np.ones(len(rows)), rows[:, 1], np.gradient(rows[:, 1])]), rows[:, 2:]))


def breathing_forecast():
    belt = load("belt.csv")[:, 1:]
    save(*adapted(np.lib.stride_tricks.sliding_window_view(belt[:-10, 0], 20), belt[29:]))


def laser_fit():
    from gmr import GMM

    keep(GMM(n_components=3, random_state=0).from_samples(load("cuts.csv")), "mixture.pickle")


def laser_predict():
    settings = load("settings.csv")
    save(settings, kept("mixture.pickle").predict(np.array([0, 1]), settings))


def laser_plan():
    print(kept("mixture.pickle").predict(np.array([1, 2]), np.array([[3.0, 0.8]])))


def laser_map():
    """Equal layers, each with its dwell times deconvolved from a Gaussian beam. It has no bound to keep."""
    from scipy import interpolate, ndimage

    points = load("wanted.csv")
    grid = np.mgrid[tuple(slice(axis.min() - 1, axis.max() + 1, 0.1) for axis in points.T[:2])]
    wanted, rows = interpolate.griddata(points[:, :2], points[:, 2], tuple(grid), fill_value=0), []
    for number, top in enumerate(np.arange(0, wanted.max(), 0.3)):
        dwell = layer = (wanted - top).clip(0, 0.3)
        for _ in range(20):
            dwell = dwell * ndimage.gaussian_filter(
                layer / (ndimage.gaussian_filter(dwell, 1.25) + 1e-9), 1.25
            )
        stops = np.stack([np.full(dwell.shape, number), *grid, dwell], axis=-1)[::2]
        rows.append(stops[stops[..., 3] > 1e-3])
    save(np.concatenate(rows))


def tendon_fit():
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = load("log.csv")
    network = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(64, 64), random_state=0))
    keep(network.fit(rows[:, 1:7], rows[:, 7:] - rows[:, 7:].mean(axis=0)), "network.pickle")


def tendon_predict():
    save(kept("network.pickle").predict(load("log.csv")[:, 1:7]))


def tendon_adapt():
    rows = load("log.csv")
    tips = kept("network.pickle").predict(rows[:, 1:7])
    save(
        tips + np.transpose(adapted(np.column_stack([np.ones(len(rows)), rows[:, 1:7]]), rows[:, 7:] - tips))
    )


def tendon_solve():
    """On trocar's own model, with its Jacobian, and to the same tolerance."""
    from scipy.optimize import least_squares

    from trocar.procedures import tendon

    model, latest, solved = tendon.load("tendon.json").model, [None], []
    motors, state, span = model.limits.mean(axis=0), None, np.ptp(model.limits, axis=0)

    def miss(motors, goal):
        latest[0] = model.move(motors, state)
        return latest[0].tip_mm - goal

    def stop_once_reached(intermediate_result):
        if 2 * intermediate_result.cost <= 0.01**2:
            raise StopIteration

    options = {"bounds": model.limits, "x_scale": span, "max_nfev": 100, "callback": stop_once_reached}
    for goal in load("goals.csv"):
        solved.append(
            motors := least_squares(miss, motors, lambda *_: latest[0].jacobian, args=[goal], **options).x
        )
        state = model.move(motors, state).state
    save(solved)


def matched():
    import cv2

    matcher = cv2.StereoSGBM.create(0, 64, 3, 216, 864, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    return cv2, matcher.compute(cv2.imread("left.png"), cv2.imread("right.png")).astype(np.float32) / 16


def stereo():
    cv2, disparity = matched()
    cv2.imwrite("peer.pfm", disparity)


def stereo_surface():
    import trimesh

    _, disparity = matched()
    known = disparity[::2, ::2].clip(1)
    rows, columns = np.indices(known.shape)
    points = np.dstack([2 * columns, 2 * rows, np.full(known.shape, 300)]) * (5 / known[..., None])
    corners, width = (rows * known.shape[1] + columns)[:-1, :-1].reshape(-1, 1), known.shape[1]
    faces = np.vstack([corners + np.array(each) for each in ((0, width, 1), (1, width, width + 1))])
    trimesh.Trimesh(points.reshape(-1, 3), faces, process=False).export("peer.ply")


def reconstruct():
    import SimpleITK

    sweep = SimpleITK.ReadImage("sweep.igs.mha")
    frames = SimpleITK.GetArrayViewFromImage(sweep)
    rows, columns = (np.arange(length, dtype=np.float32) * 0.4 for length in frames.shape[1:])
    size = (len(frames) + 20, 220, 280)
    total, count = np.zeros((2, np.prod(size)), np.float32)
    for number, frame in enumerate(frames):
        text = sweep.GetMetaData(f"Seq_Frame{number:04}_ProbeToReferenceTransform")
        pose = np.array(text.split(), np.float32).reshape(4, 4)[:3]
        x, y, z = ((a * columns + (b * rows + 2 * c + 10)[:, None]).astype(int) for a, b, _, c in pose)
        index = (x + size[2] * (y + size[1] * z)).ravel()
        np.add.at(total, index, frame.ravel().astype(np.float32))
        np.add.at(count, index, np.float32(1))
    volume = (total / count.clip(1)).astype(np.uint8).reshape(size)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(volume), "peer.mha", True)


def segment():
    """Untrained weights take as long as trained ones."""
    import cv2
    import torch
    from monai.networks.nets import UNet

    network = UNet(2, 1, 1, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2).eval()
    for file in Path("images").iterdir():
        image = cv2.imread(file, cv2.IMREAD_GRAYSCALE)
        with torch.no_grad():
            logits = network(torch.tensor(cv2.resize(image, (256, 256)))[None, None] / 255)[0, 0].numpy()
        cv2.imwrite(f"peer-{file.name}", (cv2.resize(logits, image.shape[::-1]) > 0).astype(np.uint8))


if __name__ == "__main__":
    globals()[sys.argv[1]]()

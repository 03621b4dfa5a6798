"""What a lab would write in place of the commands on recordings, run as those of scripts.py are."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np


def messages(*topics):
    from mcap.reader import make_reader

    found = defaultdict(list)
    with Path("run.mcap").open("rb") as file:
        for _, channel, message in make_reader(file).iter_messages(topics or None, log_time_order=False):
            found[channel.topic].append(json.loads(message.data))
    return found


def export_run():
    """Each input and decision beside the samples of the busiest input, with their arrays spread out."""
    import polars as pl

    def flat(name, value):
        if isinstance(value, dict | list):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                yield from flat(f"{name}_{key}", part)
        elif isinstance(value, int | float):
            yield name, float(value)

    found = messages()
    rows = [
        [{"time_s": one["time_s"], **dict(flat(topic, one["value"]))} for one in samples]
        for topic, samples in sorted(found.items(), key=lambda item: -len(item[1]))
        if "value" in samples[0]
    ]
    rows.append(
        [
            {"time_s": one["time_s"], **dict(flat("", [one["readings"], one["commands"]]))}
            for one in found["/decisions"]
        ]
    )
    table, *others = (pl.DataFrame(each, infer_schema_length=None).sort("time_s") for each in rows)
    for other in others:
        table = table.join_asof(other, on="time_s")
    table.write_csv("peer.csv")


def report():
    """The same three figures of a breathing run, each as SVG and as PNG for a page, and the RMS error."""
    from matplotlib.figure import Figure

    found = messages("/decisions", "/status")
    decisions = found["/decisions"]
    time_s = np.array([one["time_s"] for one in decisions])
    targets = [one["readings"].get("target_mm") or {} for one in decisions]
    shown_mm = np.array([each.get("value") or [np.nan] * 3 for each in targets])
    radius_mm = np.array([each.get("radius95") for each in targets], float)
    true_mm = np.array([one["truth"]["target_mm"] for one in found["/status"]])
    when = np.linspace(0, len(time_s) - 1, len(true_mm), dtype=int)
    errors_mm = np.linalg.norm(shown_mm[when] - true_mm, axis=1)
    figures = timeline, trace, curve = [Figure((9, 4), layout="constrained") for _ in range(3)]
    timeline.subplots().step(time_s, [one["state"] for one in decisions])
    for axes, shown, true in zip(trace.subplots(3, sharex=True), shown_mm.T, true_mm.T, strict=True):
        axes.fill_between(time_s, shown - radius_mm, shown + radius_mm)
        axes.plot(time_s, shown, time_s[when], true)
    curve.subplots().ecdf(errors_mm[np.isfinite(errors_mm)])
    for number, figure in enumerate(figures):
        figure.savefig(f"peer-{number}.svg")
        figure.savefig(f"peer-{number}.png", dpi=130)
    print(np.sqrt(np.nanmean(errors_mm**2)))


def export_sweep():
    import SimpleITK

    SimpleITK.WriteImage(SimpleITK.ReadImage("sweep.igs.mha"), "peer.nrrd", True, 1)


def export_bag(name):
    from rosbags.highlevel import AnyReader

    rows = []
    with AnyReader([Path(name)]) as bag:
        for connection, _, data in bag.messages():
            message = bag.deserialize(data, connection.msgtype)
            stamp, place, turn = message.header.stamp, message.pose.position, message.pose.orientation
            rows.append(
                (stamp.sec + stamp.nanosec / 1e9, place.x, place.y, place.z, turn.w, turn.x, turn.y, turn.z)
            )
    np.savetxt("peer.csv", rows, "%.6f", ",")


def export_ros1():
    export_bag("poses.bag")


def export_ros2():
    export_bag("poses")


if __name__ == "__main__":
    globals()[sys.argv[1]]()

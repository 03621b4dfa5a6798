"""Breathing speed, beside scikit-multilearn-ng and padasip."""

import numpy as np
import padasip
from sklearn.tree import DecisionTreeClassifier
from skmultilearn.ensemble import RakelD
from timing import compare, median_seconds, spell

from trocar.phantoms.breathing.bench import Bench, Setup
from trocar.procedures.breathing import Forecaster, Signal, SurrogateKind, Tracker, fit, track

recorded = Bench(Setup(), seed=77).advance(3600)
row = np.arange(len(recorded.time_s))
fixes_mm = np.where(((row < 6000) | (row % 999 == 0))[:, None], recorded.tracker_mm, np.nan)
surrogate, fixes = Signal(recorded.time_s, recorded.quaternion), Signal(recorded.time_s, fixes_mm)


def live_update():
    minute = fixes.before(60).without_missing()
    tracker = Tracker(fit(surrogate.before(60), minute, kind=SurrogateKind.QUATERNION))
    # The smallest model that tuning can choose, so the peer is at its fastest: 10 bins on x and 3 on z.
    axes = ((0, 10), (2, 3))
    labels = np.hstack(
        [minute.values[:, [a]] > np.histogram_bin_edges(minute.values[:, a], n)[1:-1] for a, n in axes]
    )
    peer = RakelD(DecisionTreeClassifier(), labelset_size=8, base_classifier_require_dense=[True, True])
    peer.fit(surrogate.at(minute.time_s), labels.astype(int))
    samples = zip(surrogate.time_s.tolist(), surrogate.values, strict=True)
    one = surrogate.values[:1]
    compare(
        "one live update",
        lambda: tracker.update(*next(samples)),
        "RakelD",
        lambda: peer.predict(one),
        calls=300,
    )


def padasip_track(rows):
    """One filter for each axis, which predicts on every row and adapts on fixes."""
    inputs = np.column_stack([np.ones(rows), surrogate.values[:rows]])
    filters = [padasip.filters.FilterRLS(5, mu=0.999) for _ in range(3)]
    result = np.empty((rows, 3))
    for index, (features, fix) in enumerate(zip(inputs, fixes_mm, strict=False)):
        for axis, rls in enumerate(filters):
            result[index, axis] = rls.predict(features)
            if fix[0] == fix[0]:
                rls.adapt(fix[axis], features)
    return result


def ours(rows):
    return track(surrogate.rows(slice(rows)), fixes.rows(slice(rows)), kind=SurrogateKind.QUATERNION)


live_update()
compare(
    "an hour, one fix per 10 s", lambda: ours(360_000), "padasip", lambda: padasip_track(360_000), rounds=1
)
fixes_mm = recorded.true_mm
fixes = Signal(recorded.time_s, fixes_mm)
compare(
    "an hour, truth on every row",
    lambda: ours(360_000),
    "padasip",
    lambda: padasip_track(360_000),
    rounds=1,
    warm_up=False,
)
for columns in (1, 3):
    values = np.ascontiguousarray(recorded.true_mm[:36_000, :columns])
    (seconds,) = median_seconds(
        lambda v=values: Forecaster(v.shape[1], 0.5).run(recorded.time_s[: len(v)], v), rounds=3
    )
    print(f"forecast, {columns} column(s): {spell(seconds / len(values))} a row")

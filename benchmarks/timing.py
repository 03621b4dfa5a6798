"""Side-by-side timing, shared by the benchmarks."""

import os
import statistics
import time
from pathlib import Path

DATA = Path(os.environ.get("TROCAR_DATA", Path(__file__).parents[2] / "shared" / "data"))

# An installed package has its bytecode. Without it, a timed process would compile each module it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def median_seconds(*functions, rounds=7, calls=1, warm_up=True):
    """Each function's time per call. Rounds alternate between them, so a busy moment costs all alike."""
    times = [[] for _ in functions]
    for function in functions if warm_up else ():
        function()
    for _ in range(rounds):
        for function, found in zip(functions, times, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                function()
            found.append((time.perf_counter() - start) / calls)
    return [statistics.median(found) for found in times]


def spell(seconds):
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def compare(measure, ours, peer_name, peer, **repeats):
    """Time two functions and print one line."""
    ours_s, peer_s = median_seconds(ours, peer, **repeats)
    print(
        f"{measure}: trocar {spell(ours_s)}, {peer_name} {spell(peer_s)}, {peer_s / ours_s:.1f}x", flush=True
    )

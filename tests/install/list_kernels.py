"""`make kernels`: lists each demo's kernels, so that its first start can compile them side by side.

Run it after adding a kernel or changing one's arguments. It compiles them all, which takes some minutes.
"""

import json
import multiprocessing
import os
import sys
import tempfile
from collections import defaultdict, deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

from numba.extending import is_jitted

from trocar.core.compile_ahead import name_of, with_callees
from trocar.core.signatures import spelt
from trocar.procedures import live_procedures
from trocar.runtime import Rig, open_station
from trocar.runtime.first_start import KERNELS
from trocar.runtime.loop import run_loop, simulated_clock
from trocar.runtime.perception import Perceiver

SECONDS = 15.0


def called():
    """Each kernel's lists of arguments so far."""
    modules = [module for name, module in sys.modules.items() if name.startswith("trocar.")]
    found = defaultdict(set)
    for kernel in (value for module in modules for value in vars(module).values() if is_jitted(value)):
        for signature in kernel.signatures:
            with suppress(NotImplementedError):  # A type of trocar's own: the kernel's caller compiles it.
                found[name_of(kernel)].add(json.dumps(spelt(signature)))
    return found


def rehearse(procedure):
    station = open_station(Rig.on_phantom(procedure), scripted=True)
    perceiver = Perceiver(station.supervisor)
    before = called()
    clock = simulated_clock(station.run.tick_s, SECONDS)
    deque(run_loop(station.supervisor, station.devices, clock, station.script, perceiver=perceiver), maxlen=0)
    late = [name for name, signatures in called().items() if signatures - before[name]]
    print(f"{procedure}: first called within the loop: {', '.join(sorted(late)) or 'none'}", flush=True)
    return called()


def main():
    demos, signatures = {}, defaultdict(set)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for procedure, found in zip(live_procedures(), pool.map(rehearse, live_procedures()), strict=True):
            demos[procedure] = sorted(found.keys() - set().union(*with_callees(found).values()))
            for name in found:
                signatures[name] |= found[name]
    lines = [f'  "{name}": [{", ".join(sorted(signatures[name]))}]' for name in sorted(signatures)]
    listed = ",\n".join(lines)
    KERNELS.write_text(f'{{"demos": {json.dumps(demos, indent=2)},\n"signatures": {{\n{listed}\n}}}}\n')


if __name__ == "__main__":
    # Kernels that are loaded from a cache do not show the arguments of those that they call.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        main()

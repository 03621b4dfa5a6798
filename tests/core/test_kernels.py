"""Kernels are kept on disk, so each step runs in a fresh process."""

import json
import os
import subprocess
import sys

KERNELS = """
import json, sys
import numpy as np
from trocar.core.arrays import kernel

@kernel()
def filled(count):
    values = np.empty(count)
    for index in range(count):
        values[index] = index
    return values

@kernel()
def last(count):
    return filled(count)[-1]

answer = filled(4).tolist() + [last(int(count)) for count in sys.argv[1:]]
print(json.dumps([answer, len(filled.stats.cache_hits)]))
"""


def test_a_kept_kernel_loads_and_a_new_one_can_call_it(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(*counts):
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return json.loads(
            subprocess.check_output([sys.executable, tmp_path / "kernels.py", *counts], env=settings)
        )

    assert run() == [[0, 1, 2, 3], 0]
    assert run() == [[0, 1, 2, 3], 1]
    assert run("9") == [[0, 1, 2, 3, 8], 1]

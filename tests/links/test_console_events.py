"""Console events, delivered as Windows does: on a new thread, with death once a closing is handled."""

import subprocess
import sys

import pytest

PROGRAM = """
import os, sys, threading, time
from trocar.core import interrupts

def windows(event):
    if not interrupts.on_console_event(event) or event == 2:
        os._exit(9)

asked = []
interrupts.on_ending(lambda *_: asked.append(True))
threading.Thread(target=windows, args=[int(sys.argv[1])], daemon=True).start()
while not asked:
    time.sleep(0.01)
time.sleep(0.2)
print("safe")
"""


@pytest.mark.parametrize("event", ["1", "2"], ids=["Ctrl-Break", "window closed"])
def test_the_process_is_asked_to_end_and_has_time_to_go_safe(event):
    done = subprocess.run([sys.executable, "-c", PROGRAM, event], capture_output=True, text=True, timeout=20)
    assert (done.returncode, done.stdout) == (0, "safe\n")

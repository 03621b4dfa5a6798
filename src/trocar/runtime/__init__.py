"""Rig files, the control loop, recording and replay.

The loop has a process of its own, so a script that starts one needs `if __name__ == "__main__":`.
"""

from trocar.runtime.live import start_demo, start_rig
from trocar.runtime.loop import simulate
from trocar.runtime.replay import Check, check_replay, open_replay
from trocar.runtime.rig import Rig
from trocar.runtime.session import Frame, Session
from trocar.runtime.station import open_station

__all__ = [
    "Check",
    "Frame",
    "Rig",
    "Session",
    "check_replay",
    "open_replay",
    "open_station",
    "simulate",
    "start_demo",
    "start_rig",
]

"""The guide across a real OpenIGTLink connection. Both ends keep simulated time, so load cannot matter."""

from contextlib import closing

from runtime.toy import wait_for

from trocar.core.states import State
from trocar.runtime.loop import AttentiveOperator, run_loop, simulated_clock
from trocar.runtime.rig import Rig
from trocar.runtime.served_phantom import served_phantom
from trocar.runtime.station import open_station


class Lockstep:
    """A rig's devices. A read steps the served phantom, and waits for all that this sent."""

    def __init__(self, served, devices):
        self._served, self._devices, self.write, self._received = served, devices, devices.write, 0
        wait_for(lambda: (devices.read(0.0), served.listen(0.0)) and served.link.status().connected)

    def read(self, now):
        served, samples = self._served, []

        def has_all():
            served.listen(now)
            samples.extend(self._devices.read(now))
            return self._received + len(samples) == served.link.status().counters["sent"]

        served.listen(now)
        served.step(now, 0.0)
        wait_for(has_all, 20)
        self._received += len(samples)
        return samples


def test_the_served_phantoms_own_rig_file_draws_blood(tmp_path):
    with served_phantom("vein", tmp_path) as served:
        station = open_station(Rig.load(served.rig_file))
        with closing(station.devices):
            supervisor, clock = station.supervisor, simulated_clock(0.02, 20)
            ticks = run_loop(
                supervisor, Lockstep(served, station.devices), clock, AttentiveOperator(supervisor)
            )
            last = next(
                outcome
                for *_, outcome in ticks
                if outcome.state in (State.PAUSED, State.FAULT) or outcome.readings["drawn_ul"] > 50
            )
            ticks.close()
    assert (last.readings["step"], last.alarms) == ("draw", [])

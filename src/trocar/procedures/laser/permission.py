"""Whether the beam may be on, by the beam times at which a site meets its limits."""

from trocar.core.alarms import Alarm
from trocar.procedures.laser import alarms
from trocar.procedures.laser.meter import BeamMeter, BeamTime
from trocar.procedures.laser.settings import Settings
from trocar.procedures.laser.site import Limits


def judge(
    now: float, settings: Settings, limits: Limits, meter: BeamMeter, beam: BeamTime, firing: bool
) -> tuple[list[Alarm], bool]:
    """The alarms, and whether the beam may be on until the next tick's decision can take effect."""
    target_s, threshold_s, range_s = limits
    lead_s = settings.latency_s + settings.tick_s / 2 if settings.auto_stop else 0.0
    # While firing, a gap between pulses may lie ahead; a new press starts with a pulse.
    at_target = beam.likely_s + lead_s >= target_s and (
        not firing or meter.likely_s(now + lead_s) >= target_s
    )
    stopped = at_target and settings.auto_stop
    worst_s = beam.most_s
    if not stopped:
        worst_s += settings.max_latency_s + settings.tick_s
        if not meter.down:  # A press may be on its way, or lost.
            worst_s += settings.footswitch_silence_s

    raised = []
    if worst_s >= threshold_s:
        raised.append(alarms.THRESHOLD)
    if worst_s >= range_s:
        raised.append(alarms.RANGE)
    allowed = not raised and not stopped
    if firing and worst_s < threshold_s <= worst_s + settings.warning_s:
        stops_first = settings.auto_stop and worst_s + target_s - beam.likely_s < threshold_s
        if not stops_first:
            raised.append(alarms.NEAR_THRESHOLD)
    if at_target:
        raised.append(alarms.TARGET)
    return raised, allowed

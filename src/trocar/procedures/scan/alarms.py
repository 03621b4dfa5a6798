"""What a scan tells the operator."""

from trocar.core.alarms import Alarm, Severity

_AGAIN = "Wait for the probe to lift, then enable again"
_KEEP_OUT = "press Draw keep-out and circle it on the map. Then clear the fault"

OFF_PATCH = Alarm(
    Severity.PAUSE,
    "off-patch",
    "The probe is not over the calibrated region, within its leaves and facing it",
    "Bring it to hover over the region, pointing at the tissue, with its array across the heading",
)
SINGULAR = Alarm(
    Severity.PAUSE, "singular", "The arm is near a singular pose", "Move the arm's base or change its posture"
)
JOINT_LIMIT = Alarm(
    Severity.PAUSE, "joint-limit", "A joint is near its limit", "Change the arm's posture or the heading"
)
BIASED = Alarm(
    Severity.PAUSE,
    "sensor-bias",
    "The force sensor does not read zero where the probe should be free",
    "Zero the sensor, check the probe's mass, and see that nothing touches it",
)
FORCE_FELL = Alarm(
    Severity.PAUSE,
    "force-fell",
    "The force fell suddenly: its sensor's zero jumped, or the tissue moved away",
    _AGAIN,
)
JUMPED = Alarm(
    Severity.PAUSE,
    "sensor-bias",
    "The force sensor's zero has jumped: it reads a pull, which tissue cannot give",
    "See that nothing tugs the probe or its cable, and zero the sensor, then enable again",
)
DRIFT = Alarm(
    Severity.PAUSE,
    "sensor-drift",
    "The force sensor's zero moved faster than is allowed for, so the force was not what was shown",
    "Let the sensor warm up and see that its cable does not pull, then enable again",
)
MISPLACED = Alarm(
    Severity.PAUSE,
    "misplaced",
    "The tissue is not where the calibration has it",
    "Recover the surface again, or fit anew. If the tissue breathes, set breathing = true",
)
SHIFTED = Alarm(
    Severity.PAUSE,
    "shifted",
    "The tissue has shifted, so the images since its last check are left out of the volume",
    "Recover the surface again, then enable to start a new volume. If it breathes, set breathing = true",
)
MAY_HAVE_SHIFTED = Alarm(
    Severity.WARNING,
    "may-have-shifted",
    "The tissue may have shifted, so the images since its last check are held back from the volume",
    "Press Sweep, which checks",
)
OTHER_ARM = Alarm(
    Severity.PAUSE,
    "other-arm",
    "The arm's joints and its flange's pose disagree, so it was told to hold",
    "Lift the probe by hand. Check the joints' order and units, the pose's frame, and the arm's file",
)
NEAR_FORCE = Alarm(
    Severity.WARNING, "near-force", "The force is well above its set value", "Be ready to stop"
)
FORCE = Alarm(
    Severity.FAULT,
    "force",
    "The force passed its stop threshold: the probe met bone or an obstacle, or the patient moved",
    f"Remove what it met, or {_KEEP_OUT}",
)
PULLED = Alarm(
    Severity.FAULT,
    "force",
    "The force sensor reads a pull past the stop threshold: its zero has jumped, or the probe is caught",
    "See that nothing tugs the probe or its cable, and zero the sensor, then clear the fault",
)
BONE = Alarm(
    Severity.FAULT,
    "bone",
    "The probe is on something as hard as bone",
    f"Wait for the probe to lift, {_KEEP_OUT}",
)
LOST_CONTACT = Alarm(Severity.PAUSE, "lost-contact", "The probe lost contact with the tissue", _AGAIN)
TOO_DEEP = Alarm(
    Severity.PAUSE,
    "too-deep",
    "The probe went as deep as it may without finding its force",
    "Check the surface and its registration, or lower the force",
)
MOTION = Alarm(
    Severity.PAUSE,
    "motion",
    "The tissue moved suddenly",
    "Wait until the patient is still and the probe has lifted, then enable again",
)
TRACKING = Alarm(
    Severity.FAULT,
    "tracking",
    "The arm is not following its commands, so it was told to hold",
    "Lift the probe by hand, and check for an obstacle, the arm's model and its encoders",
)
UNLOADING = Alarm(
    Severity.FAULT,
    "tracking",
    "The arm is not following its commands, or its encoders have frozen. It lifts only while the force falls",
    "If the probe stays down, lift it by hand. Check for an obstacle, a protective stop, and the encoders",
)
ENERGY = Alarm(
    Severity.FAULT,
    "energy",
    "The arm took more energy than a scan needs, so it was told to hold",
    "Lift the probe by hand. If the arm shook, lower bandwidth_rad_s; if it is heavy, raise power_w",
)
LATE = Alarm(
    Severity.PAUSE,
    "late-joints",
    "The joints' positions come too late for torque control, so the arm was told to hold",
    "Lift the probe by hand. Check the arm's link, or lower bandwidth_rad_s",
)
KEPT_OUT = Alarm(
    Severity.WARNING,
    "kept-out",
    "The probe is over a keep-out, so it will not come down here",
    "Press Sweep, or pause and move the probe",
)
NO_WAY = Alarm(
    Severity.WARNING,
    "no-way",
    "The probe cannot get to the sweep without passing over a keep-out or leaving the region",
    "Pause, and move the probe to the side of the planned path, or remove the keep-outs that you drew",
)
LIFTING = Alarm(Severity.PAUSE, "lifting", "The probe is being lifted off the tissue", _AGAIN)
POINTS_IGNORED = Alarm(
    Severity.NOTICE,
    "points-ignored",
    "A new view of the surface was not used",
    "Send it while the probe hovers, in the arm's base frame and in millimetres",
)
NO_VOLUME = Alarm(
    Severity.WARNING, "bad-action", "There is no volume to show a section of", "Set image_to_probe"
)


def not_changed(reason: str, remedy: str) -> Alarm:
    return Alarm(Severity.WARNING, "bad-action", f"Not done: {reason}", remedy)


def noisy_sensor(raised: str) -> Alarm:
    cause = "The force sensor is too noisy for this force, so the probe will not come down"
    return Alarm(Severity.PAUSE, "noisy-sensor", cause, f"Raise {raised} or more, or fit a quieter sensor")


def slow_arm(lag_s: float, most_s: float) -> Alarm:
    cause = f"The arm is {1e3 * lag_s:.0f} ms or more behind its commands. A scan allows {1e3 * most_s:.0f}"
    remedy = "See that its position controller and its encoders work, and lessen its driver's smoothing"
    return Alarm(Severity.PAUSE, "slow-arm", cause, remedy)

"""What a cannulation tells the operator."""

from functools import partial

from trocar.core.alarms import Alarm, Severity

_pause, _fault = partial(Alarm, Severity.PAUSE), partial(Alarm, Severity.FAULT)
_ANOTHER = "Press on the site. To stick this patient again, press 'Another needle', check the ring and enable"


def _failure(code: str, cause: str) -> Alarm:
    return _pause(code, f"The attempt failed: {cause}", _ANOTHER)


NO_PUNCTURE = _failure("no-puncture", "the needle went as deep as it may, and the vein's wall did not give")
NO_FLASHBACK = _failure("no-flashback", "a wall gave way, but no blood came")
THROUGH = _failure("through", "the needle seems to have gone through the vein's back wall")
NO_FLOW = _failure("no-flow", "the flow stopped")
INFILTRATION = _failure("infiltration", "the infusion met too much pressure, so it may be leaving the vein")
LOST_VEIN = _failure("lost-vein", "the vein was lost from view, or its kind or clearance came into doubt")
DECLINED = _pause(
    "declined",
    "No vein was found that is safe to enter, so the needle was not used",
    "Click another site or move the arm, then enable again",
)
OTHER_SITE = _pause(
    "other-site",
    "No vein in the ring was safe to enter, so the needle was not used, and the ring has moved",
    "Enable to accept the new site, or click another",
)
SITE_CHANGED = _pause("site-changed", "The site has not been accepted", "Check the ring, then enable")
NO_SITE = _pause(
    "no-site",
    "There is no site to accept yet",
    "Put the arm under the probe, wait for the ring, and check it",
)
SITE_GONE = _pause(
    "site-gone",
    "The site that you clicked has been used, or was lost when the arm or the head moved",
    "Click a site, or press 'Automatic site'",
)
STUCK = _pause("stuck", "This patient has had a needle, and the work was cut short", _ANOTHER)
NO_PLUNGER = _pause(
    "no-plunger",
    "The pump's position is not heard, and a pump that is only sent a flow may run on for ever",
    "Wire 'plunger' and 'plunger_target' or, if the pump stops without commands, set pump_times_out = true",
)
PLUNGER = _fault(
    "plunger",
    "The pump's plunger is not following its commands",
    "Check the pump, and that 'plunger' and 'plunger_target' are wired and in microlitres",
)
NO_MAP = _pause(
    "no-map",
    "The cameras give no map of an arm",
    "Put the arm under the probe, and check that both cameras send pictures of the same moments",
)
UNWATCHED = _pause(
    "unwatched",
    "The camera's pictures cannot be set against the robot's poses, so the arm is not being watched",
    "Check that poses come no later than pictures, and each device's latency_s",
)
WET = _pause("wet", "The flashback sensor sees blood in an unused needle", "Change the needle, or clean it")
NEXT = _pause("next", "The count has started again for a new patient", "Check the arm and site, then enable")
ATTEMPTS = _pause(
    "attempts",
    "As many attempts have been made as the settings allow",
    "Hand over to a clinician. 'Next patient' starts the count again",
)
MOTION = _pause(
    "motion",
    "The arm moved suddenly, or the cameras lost it",
    "Wait until it is still and in view, then enable again. If this comes whenever the head travels, correct "
    "the cameras' latency_s",
)
FREED = _fault(
    "freed",
    "The arm moved when the robot could not follow, or was lost from view, so the needle was let go and may "
    "still be in it",
    "Take the needle out by hand, then clear the fault",
)
RETREATING = _pause("retreating", "The needle and probe are being withdrawn", "Wait, then enable again")
NEAR_FORCE = Alarm(Severity.WARNING, "near-force", "A force is near its stop threshold", "Be ready to stop")
TOUCHED = _fault(
    "touched",
    "The probe met something on its way to the site",
    "Clear the fault, and choose the site again",
)
FORCE = _fault(
    "force",
    "The force on the needle or the probe passed its stop threshold",
    "See what it met, then clear the fault",
)
BIASED = _pause(
    "sensor-bias",
    "A force sensor does not read zero where needle and probe should be free, or the probe's reads a pull",
    "Zero the sensors, and see that nothing touches them",
)
NO_CONTACT = _pause(
    "no-contact",
    "The probe went as deep as it may without finding the skin, or lost it",
    "Check the cameras' calibration and the probe's force sensor, then enable again",
)
ARTERIAL = _fault(
    "arterial",
    "The blood in the line is at an artery's pressure",
    "Press firmly on the site and call a clinician",
)
TRACKING = _fault(
    "tracking",
    "The robot is not following its commands, so it was told to hold",
    "Withdraw the needle and lift the probe by hand, and check the drives and their encoders",
)
NOT_PARKED = _pause("not-parked", "The needle is out, and may be in the skin", "Draw it back by hand")
OUT_OF_REACH = _pause(
    "out-of-reach",
    "The arm has moved further or faster than the robot may follow",
    "Bring it back under the probe, then enable again",
)

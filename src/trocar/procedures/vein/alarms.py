"""What a cannulation tells the operator."""

from functools import partial

from trocar.core.alarms import Alarm, Severity

_pause, _fault = partial(Alarm, Severity.PAUSE), partial(Alarm, Severity.FAULT)
_ANOTHER = "Apply pressure to the site. To stick this patient again, press Another needle, and check the ring"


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
    "Click a site, or press Automatic site",
)
STUCK = _pause("stuck", "This patient has had a needle, and the work was cut short", _ANOTHER)
NO_PLUNGER = _pause(
    "no-plunger",
    "The pump does not report its position, and a pump that is only sent a flow may run on for ever",
    "Check the pump's cable. The rig file must wire 'plunger' and 'plunger_target' or, for a pump that stops "
    "without commands, say pump_times_out = true",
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
    "The pictures cannot be matched in time with the robot's positions, so the arm is not being watched",
    "Check that the robot's positions come no later than the pictures, and measure each device's delay again",
)
FROZEN = _pause(
    "frozen:ultrasound", "The ultrasound picture is frozen", "Unfreeze the scanner, and check its cable"
)
WET = _pause("wet", "The flashback sensor sees blood in an unused needle", "Change the needle, or clean it")
NEXT = _pause("next", "The count has started again for a new patient", "Check the arm and site, then enable")
ATTEMPTS = _pause(
    "attempts",
    "As many attempts have been made as the settings allow",
    "Hand over to a clinician. For a new patient, press Next patient",
)
MOTION = _pause(
    "motion",
    "The arm moved suddenly, or the cameras lost it",
    "Wait until it is still and in view, then enable again. If this comes whenever the head travels, measure "
    "the cameras' delay again",
)
FREED = _fault(
    "freed",
    "The robot could not follow the arm, so it let go of the needle, which may still be in the skin",
    "Take the needle out by hand. If the robot stays on the skin, press Retract. Then clear the fault",
)
HELD = _pause(
    "held",
    "The robot stands still, because its position could not be trusted",
    "Once its encoders work, press Retract. Or draw the needle back and lift the probe by hand",
)
RETREATING = _pause("retreating", "The needle and probe are being withdrawn", "Wait, then enable again")
NEAR_FORCE = Alarm(
    Severity.WARNING,
    "near-force",
    "The force on the needle or the probe is near its limit",
    "Be ready to stop",
)
TOUCHED = _fault(
    "touched",
    "The probe met something on its way to the site",
    "Clear the fault, and choose the site again",
)
FORCE = _fault(
    "force",
    "The force on the needle or the probe passed its limit",
    "See what it met, then clear the fault",
)
BIASED = _pause(
    "sensor-bias",
    "A force sensor has lost its zero: it reads a force with nothing touching, or a pull from the skin",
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
    "Apply firm pressure to the site, and call a clinician",
)
TRACKING = _fault(
    "tracking",
    "The robot is not following its commands, so it was told to hold",
    "Check its drives and encoders. If it stays on the skin, press Retract. Then clear the fault",
)
NOT_PARKED = _pause("not-parked", "The needle is out, and may be in the skin", "Draw it back by hand")
OUT_OF_REACH = _pause(
    "out-of-reach",
    "The arm has moved further or faster than the robot may follow",
    "Bring it back under the probe, then enable again",
)

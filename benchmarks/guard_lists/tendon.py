"""The guards of `tendon`, as guards.py reads them."""

GUARDS = {
    ("procedures/tendon/guide.py", "tendon/test_hazards.py"): [
        (1, "alarms += guards.tracker_alarms(verdict) if enabled else []", "pass", "a_stuck_tracker"),
        (5, "alarms = list(outside)", "alarms = []", "motors_outside_the_calibration"),
        (7, 'self._let_go("master")', "target.clutch.release()", "releasing_the_clutch"),
        (7, 'self._let_go("pointer")', "target.clutch.release()", "a_quick_drag"),
        (
            9,
            "alarms += guards.force_alarms(self._settings.force, wrench)",
            "pass",
            "contact_warning_and_stop",
        ),
        (11, "alarms.append(guards.OUTSIDE_WORKSPACE)", "pass", "stays_in_its_workspace"),
        (11, "alarms += self._progress.check_reach(", "self._progress.check_reach(", "an_unreachable_target"),
        (
            12,
            "alarms += self._progress.check_error(",
            "self._progress.check_error(",
            "adaptation_cannot_remove",
        ),
        (12, "alarms += self._encoders.check(", "self._encoders.check(", "motors_without_power"),
        (19, "return self._refusal.at(now)", "return ()", "a_refused_action"),
    ],
    ("procedures/tendon/adaptation.py", "tendon/test_hazards.py"): [
        (1, "Verdict.STUCK if stuck else Verdict.DOUBTED", "Verdict.DOUBTED", "a_stuck_tracker"),
    ],
    ("procedures/tendon/control.py", "tendon/test_hazards.py"): [
        (11, "longest_mm / _SPEED_MARGIN", "math.inf", "holds_the_tip_to_its_speed"),
    ],
    ("procedures/tendon/agreement.py", "tendon/test_tracker.py"): [
        (15, "within_reach and self._moves_backwards()", "False", "a_mirrored_tracker"),
        (23, "fits = math.hypot(*error_mm) <= jump_mm", "fits = True", "changed_already or accept_the_next"),
        (23, "fits and not self._has_drifted(features, tip_mm, drift_mm)", "fits", "pushed_aside_slowly"),
        (23, "[] if self._checked else [_UNCHECKED]", "[]", "never_compared"),
        (23, '[Alarm(Severity.PAUSE, "tracker", cause, remedy)]', "[]", "no_longer_fits"),
    ],
    ("procedures/tendon/estimator.py", "tendon/test_tracker.py"): [
        (22, "radius_mm + missed_mm if missed_mm > radius_mm else radius_mm", "radius_mm", "a_shift_pauses"),
    ],
    ("procedures/tendon/model.py", "tendon/test_model.py"): [
        (5, "if far >= 0:", "if False:", "refuses_a_motor_far_outside"),
    ],
}

"""The guards of `tendon`, as guards.py reads them."""

GUARDS = {
    ("procedures/tendon/guide.py", "tendon/test_hazards.py"): [
        (5, "alarms = list(outside)", "alarms = []", "motors_outside_the_calibration"),
        (7, 'self._motion.let_go("pointer")', "target.clutch.release()", "a_quick_drag"),
        (9, "alarms += monitor.check_force(", "monitor.check_force(", "contact_warning_and_stop"),
        (19, "return self._refusal.at(now)", "return ()", "a_refused_action"),
    ],
    ("procedures/tendon/ports.py", "tendon/test_goal.py"): [
        (1, "required=require_goal", "required=False", "a_withdrawn_goal"),
    ],
    ("procedures/tendon/collection.py", "tendon/test_collect.py"): [
        (1, "if watch.is_stuck:", "if False:", "a_stuck_tracker"),
        (5, "alarms = guards.range_alarms(", "alarms = [] and guards.range_alarms(", "outside_the_plan"),
        (9, "alarms.append(_TOUCHING)", "pass", "a_touch"),
        (11, "alarms.append(_TOO_FAST)", "pass", "faster_than_the_named_tool"),
        (11, "tour.turn_back()", "pass", "turn_back"),
        (11, "alarms.append(guards.OUTSIDE_WORKSPACE)", "pass", "turn_back"),
        (11, "if settings.remote_centre:", "if False:", "remote_centre"),
        (12, "alarms.append(guards.UNMOVED)", "pass", "do_not_follow"),
        (12, "alarms.append(_BEHIND)", "pass", "do_not_follow"),
    ],
    ("procedures/tendon/tour.py", "tendon/test_collect.py"): [
        (11, "gate.tip_shares /= share", "gate.tip_shares *= 0", "keeps_to_its_speed"),
    ],
    ("procedures/tendon/monitor.py", "tendon/test_hazards.py"): [
        (1, "guards.tracker_alarms(self._verdict)", "[]", "a_stuck_tracker"),
    ],
    ("procedures/tendon/motion.py", "tendon/test_hazards.py"): [
        (7, 'self.let_go("master")', "target.clutch.release()", "releasing_the_clutch"),
        (11, "alarms.append(guards.OUTSIDE_WORKSPACE)", "pass", "stays_in_its_workspace"),
        (11, "self._progress.check_reach(now, 2 * self._miss_mm)", "[]", "an_unreachable_target"),
        (12, "monitor.error_mm or 0.0", "0.0", "adaptation_cannot_remove"),
        (12, "alarms.append(guards.UNMOVED)", "pass", "motors_without_power"),
    ],
    ("procedures/tendon/motion.py", "tendon/test_goal.py"): [
        (1, '"goal" not in latest and target.drop_goal()', "False", "a_withdrawn_goal"),
    ],
    ("procedures/tendon/targets.py", "tendon/test_goal.py"): [
        (7, "self.teleoperating &= self._mode_is_chosen", "self.teleoperating = False", "from_a_person"),
    ],
    ("models/tendon/adaptation.py", "tendon/test_hazards.py"): [
        (1, "Verdict.STUCK if stuck else Verdict.DOUBTED", "Verdict.DOUBTED", "a_stuck_tracker"),
    ],
    ("models/tendon/control.py", "tendon/test_hazards.py"): [
        (11, "longest_mm / SPEED_MARGIN", "math.inf", "holds_the_tip_to_its_speed"),
    ],
    ("models/tendon/agreement.py", "tendon/test_tracker.py"): [
        (15, "within_reach and self._moves_backwards()", "False", "a_mirrored_tracker"),
        (
            23,
            "fits = math.dist(tip_mm, predicted_mm) <= jump_mm",
            "fits = True",
            "changed_already or accept_the_next",
        ),
        (23, "fits and not self._has_drifted(features, tip_mm, drift_mm)", "fits", "pushed_aside_slowly"),
        (23, "scatter if scatter > self._usual_mm2 else 0.0", "1e9", "turned_about"),
        (23, "[] if self._checked else [_UNCHECKED]", "[]", "never_compared"),
        (23, '[Alarm(Severity.PAUSE, "tracker", cause, remedy)]', "[]", "no_longer_fits"),
    ],
    ("models/tendon/agreement.py", "tendon/test_at_random.py"): [
        (23, "if not self._jumped and len(tracked) > 2:", "if False:", "what_is_shown"),
    ],
    ("models/tendon/estimator.py", "tendon/test_tracker.py"): [
        (22, "radius_mm + missed_mm if missed_mm > radius_mm else radius_mm", "radius_mm", "a_shift_pauses"),
    ],
    ("models/tendon/model.py", "tendon/test_model.py"): [
        (5, "if far >= 0:", "if False:", "refuses_a_motor_far_outside"),
    ],
}

"""The guards of `scan`, as guards.py reads them."""

GUARDS = {
    ("procedures/scan/guide.py", "scan/test_hazards.py"): [
        (1, "not (enabled and felt)", "False", "failed_force_sensor"),
        (1, "frozen_after_s=0.05", "frozen_after_s=math.inf", "failed_force_sensor"),
        (2, "pilot.let_go()  #", "pilot.lift()  #", "lift_blind"),
        (5, "surface.require_leaf(settings.leaf_mm", "(settings.leaf_mm", "beyond_the_folds"),
        (5, "not self._may_start()", "False", "away_from_the_region"),
        (9, "found.append(alarms.BIASED)", "pass", "biased_sensor"),
        (9, "found.append(alarms.NEAR_FORCE)", "pass", "warning_comes"),
        (16, "found.append(alarms.LIFTING)", "pass", "enabling_waits"),
        (11, 'arm.watch(inputs.latest.get("joints"))', "pass", "joint_near"),
        (11, "top_pace(self._arm.dexterity_m)", "1.0", "singular"),
        (15, "not arm.is_as_described", "False", "another_order"),
        (22, "if remedy:", "if False:", "bad_value"),
    ],
    ("procedures/scan/routing.py", "scan/test_hazards.py"): [
        (9, "or self._sees(place, goal)", "or True", "goes_around"),
        (9, "bool((closed[1:] & ~closed[:-1]).any())", "False", "no_way_around"),
    ],
    ("procedures/scan/settings.py", "scan/test_drivers.py"): [
        (21, "if is_from_rig and", "if False and", "does_not_say"),
    ],
    ("links/ros2/link.py", "scan/test_drivers.py"): [
        (21, 'getattr(port, "must_lapse", False)', "False", "forward_controller"),
    ],
    ("procedures/scan/arms.py", "scan/test_drivers.py"): [
        (21, 'settings.gravity == "driver"', "False", "sent_torques_without"),
    ],
    ("cli/scan.py", "scan/test_sweeps.py"): [
        (11, "reach is None or reach.room < 1", "False", "cannot_follow"),
    ],
    ("procedures/scan/planning.py", "scan/test_sweeps.py"): [
        (22, "surface.region.sum() * site.left_out_share", "0", "asked_for and coverage"),
    ],
    ("procedures/scan/pilot.py", "scan/test_drift_and_shift.py"): [
        (9, "if self._must_check_zero():", "if False:", "under_drift"),
        (23, "self.landmarks.close()", "pass", "complete_only"),
    ],
    ("procedures/scan/guards.py", "scan/test_drift_and_shift.py"): [
        (9, "_DRIFT_SLACK = 1.25", "_DRIFT_SLACK = math.inf", "faster_than_stated"),
        (10, "regained_n > self._settings.drift_n", "False", "cough_during"),
    ],
    ("procedures/scan/landmarks.py", "scan/test_drift_and_shift.py"): [
        (23, "if not self._is_placed:", "if False:", "not_where"),
        (23, "abs(touch.height_mm - self._expected_mm) > most_mm", "False", "mid_sweep"),
    ],
    ("procedures/scan/guards.py", "scan/test_hazards.py"): [
        (1, "self._unmoved_s < _FROZEN_S", "True", "frozen_encoders"),
        (9, "> self._stop_n", "> math.inf", "bone_in_the_way"),
        (9, "self._hard_s > _HARD_S", "False", "too_stiff"),
        (9, "self._loose_s > _LOST_S", "False", "lost_contact"),
        (9, "depth_mm > self._settings.max_depth_mm", "False", "missing_surface"),
        (10, "alarms.MOTION if sudden else None", "None", "cough"),
        (11, "not dexterity_m > share * LEAST_DEXTERITY_M", "False", "singular"),
        (11, "margin_rad > share * JOINT_MARGIN_RAD", "True", "joint_near"),
        (11, "off_mm < _STRAY_MM", "True", "blocked_arm"),
    ],
    ("procedures/scan/pilot.py", "scan/test_hazards.py"): [
        (9, " and not self.is_barred", "", "land_on_a_keep_out"),
    ],
    ("procedures/scan/impedance.py", "scan/test_hazards.py"): [
        (11, "_MOST_PUSH_N = 25.0", "_MOST_PUSH_N = math.inf", "blocked_arm"),
        (11, "TANK_J, RESERVE_J = 1.0,", "TANK_J, RESERVE_J = 1e9,", "no_supply"),
    ],
}

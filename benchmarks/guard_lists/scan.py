"""The guards of `scan`, as guards.py reads them."""

GUARDS = {
    ("robot/contact/gauge.py", "robot/test_gauge.py"): [
        (9, "return axial, lateral, behind", "return axial, lateral, 0.0", "trails"),
    ],
    ("procedures/scan/guide.py", "scan/test_hazards.py"): [
        (1, "not (enabled and felt)", "False", "failed_force_sensor"),
        (1, "frozen_after_s=0.05", "frozen_after_s=math.inf", "failed_force_sensor"),
        (
            2,
            "if not placed:\n            self._distrust_pose()",
            "if not placed:\n            pilot.lift()",
            "lift_blind",
        ),
        (5, "surface.require_leaf(settings.leaf_mm", "(settings.leaf_mm", "beyond_the_folds"),
        (5, "not self._may_start()", "False", "away_from_the_region"),
        (9, "found.append(alarms.BIASED)", "pass", "biased_sensor"),
        (9, "found.append(alarms.NEAR_FORCE)", "pass", "warning_comes"),
        (16, "found.append(alarms.LIFTING)", "pass", "enabling_waits"),
        (11, 'arm.watch(inputs.latest.get("joints"))', "pass", "joint_near"),
        (11, "top_pace(self._arm.dexterity_m)", "1.0", "singular"),
        (15, "not arm.is_as_described", "False", "another_order"),
        (22, "self._refusal.show(now, alarms.NO_VOLUME)", "pass", "no_volume"),
    ],
    ("procedures/scan/revising.py", "scan/test_revising.py"): [
        (9, "action.value > self.max_force_n", "False", "does_not_allow"),
        (9, "*self.rig.keep_out_uv_mm, ", "", "spares_the_rigs_own"),
        (22, "revised != self and not is_held", "False", "may_move"),
    ],
    ("procedures/scan/guide.py", "scan/test_robots.py"): [
        (2, "self._arm.commanded is None or pilot", "True or pilot", "without_encoders"),
        (2, "(self._blind, wrench):", "(self._blind, wrench) and False:", "bear_out"),
    ],
    ("procedures/scan/guards.py", "studies/test_faults_found.py"): [
        (10, "axial_n > self.force.warning", "False", "lagging_arm"),
    ],
    ("procedures/scan/guards.py", "scan/test_robots.py"): [
        (9, "gauge.least_force_n > force_n", "False", "too_noisy"),
        (11, "lag_s > MOST_LAG_S", "False", "too_late"),
    ],
    ("geometry/surface/routing.py", "scan/test_hazards.py"): [
        (9, "or self._sees(place, goal)", "or True", "goes_around"),
        (9, "bool((closed[1:] & ~closed[:-1]).any())", "False", "no_way_around"),
    ],
    ("procedures/scan/guide.py", "scan/test_drivers.py"): [
        (21, "barred=settings.output_hazard", 'barred=""', "does_not_say"),
        (21, 'settings.gravity == "driver"', "False", "sent_torques_without"),
    ],
    ("links/ros2/link.py", "scan/test_drivers.py"): [
        (21, "if must_lapse and", "if False and", "forward_controller"),
    ],
    ("procedures/scan/fitting.py", "scan/test_sweeps.py"): [
        (11, "reach is None or reach.room < 1", "False", "cannot_follow"),
    ],
    ("geometry/surface/planning.py", "scan/test_sweeps.py"): [
        (22, "surface.region.sum() * left_out_share", "0", "asked_for and coverage"),
    ],
    ("procedures/scan/pilot.py", "scan/test_drift_and_shift.py"): [
        (9, "if self._must_check_zero():", "if False:", "under_drift"),
        (23, "self.landmarks.close()", "pass", "complete_only"),
    ],
    ("procedures/scan/guards.py", "scan/test_drift_and_shift.py"): [
        (9, "_DRIFT_SLACK = 1.25", "_DRIFT_SLACK = math.inf", "faster_than_stated"),
        (10, "check.regained_n > drift_n", "False", "cough_during"),
    ],
    ("procedures/scan/landmarks.py", "scan/test_drift_and_shift.py"): [
        (23, "if not self._is_placed:", "if False:", "not_where"),
        (23, "height_mm < self._floor_mm", "False", "not_where"),
        (23, "abs(touch.height_mm - self._expected_mm) > most_mm", "False", "mid_sweep"),
    ],
    ("procedures/scan/guards.py", "scan/test_hazards.py"): [
        (1, "return is_frozen or", "return", "frozen_encoders"),
        (9, "is ForceLevel.STOP", "is None", "bone_in_the_way"),
        (9, "stiffness_n_mm > self._settings.max_stiffness_n_mm", "False", "too_stiff"),
        (9, "has_fallen and self._is_pull(force_n)", "False", "jumps_to_a_pull"),
        (9, "if is_lost:", "if False:", "lost_contact"),
        (9, "depth_mm > self._settings.max_depth_mm", "False", "missing_surface"),
        (10, "alarms.MOTION if sudden else None", "None", "cough"),
        (11, "not dexterity_m > share * LEAST_DEXTERITY_M", "False", "singular"),
        (11, "margin_rad > share * JOINT_MARGIN_RAD", "True", "joint_near"),
        (11, "[u, v, d]], _STRAY_MM)", "[u, v, d]], math.inf)", "blocked_arm"),
    ],
    ("procedures/scan/pilot.py", "scan/test_hazards.py"): [
        (9, " and not self.is_barred", "", "land_on_a_keep_out"),
    ],
    ("robot/contact/impedance.py", "scan/test_hazards.py"): [
        (11, "_MOST_PUSH_N = 25.0", "_MOST_PUSH_N = math.inf", "blocked_arm"),
        (11, "TANK_J, RESERVE_J = 1.0,", "TANK_J, RESERVE_J = 1e9,", "no_supply"),
    ],
}

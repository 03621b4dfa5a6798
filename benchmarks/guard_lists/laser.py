"""The guards of `laser`, as guards.py reads them."""

GUARDS = {
    ("procedures/laser/guide.py", "laser/test_guide.py"): [
        (1, '"power" not in inputs.latest', "False", "power_readout"),
        (4, "silent = meter.silent(now)", "silent = False", "link_dies_at_an_edge"),
        (5, "settings.setting.laser is None", "False", "any_other_laser"),
        (16, "(self._permit or not meter.down)", "True", "held_pedal"),
        (24, "self._meter.down or self._meter.silent(now)", "False", "cannot_be_cleared"),
    ],
    ("procedures/laser/permission.py", "laser/test_guide.py"): [
        (5, "if worst_s >= range_s", "if False", "past_the_longest"),
        (6, "if worst_s >= threshold_s", "if False", "worst_latency"),
        (6, "settings.latency_s + settings.tick_s / 2", "0.0", "allows_for_latency"),
    ],
    ("models/ablation/meter.py", "laser/test_guide.py"): [
        (4, "most_s += latest_end_s - start_s", "pass", "bound_grows"),
    ],
    ("models/ablation/tracking.py", "laser/test_guide.py"): [
        (2, "z < -CREDIBLE_SDS", "False", "incredible_measurement"),
    ],
    ("models/ablation/tracking.py", "laser/test_in_force.py"): [
        (2, "deepened_mm < HARDEST * dosed_mm", "False", "sticks_midway"),
    ],
    ("procedures/laser/guide.py", "laser/test_in_force.py"): [
        (3, "sample.time_s > self._field.aimed_s", "True", "late_measurement"),
        (19, "min(limits.threshold_s, limits.range_s)", "limits.threshold_s", "too_long"),
        (22, "self._restate_s = now + _UNSTATED_S", "pass", "old_power"),
        (19, "reach_mm < settings.target_mm", "False", "announced"),
        (22, "_PAST_TARGET = 1.1", "_PAST_TARGET = 9", "far_past"),
        (22, "action.name == self._refused", "True", "bad_value"),
    ],
    ("procedures/laser/permission.py", "laser/test_in_force.py"): [
        (19, "if not stopped:", "if True:", "just_under"),
        (19, "if not stops_first", "if True", "come_first"),
        (24, "not raised and not stopped", "not raised", "survives"),
    ],
    ("models/ablation/site.py", "laser/test_in_force.py"): [
        (6, "self.specimen.add(self._measured)", "pass", "measured_once"),
        (6, " / min(self.rate, 1.0)", "", "hard_specimen"),
        (6, "self._map.deepen(", "(", "proves_soft"),
        (24, "self._map.find_cut(self.path, depth_mm)", "pass", "found_on_a_new_site"),
    ],
    ("procedures/laser/field.py", "laser/test_guide.py"): [
        (5, "site.objection or self._unmapped", '""', "leaving_the_calibrated"),
    ],
    ("procedures/laser/field.py", "laser/test_in_force.py"): [
        (22, "if not self._in_view(np.asarray(vertices_mm))", "if False", "outside_the_video"),
        (22, "if not self._in_view(self.path_mm)", "if False", "late_video"),
    ],
    ("procedures/laser/field.py", "laser/test_area_guide.py"): [
        (3, "sample.time_s > max(self.aimed_s, self._dark_s)", "True", "beam_was_on"),
        (15, "if self._unreadable:", "if False:", "photograph"),
    ],
    ("procedures/laser/ports.py", "laser/test_area_guide.py"): [
        (1, "frozen_after_s=0.3", "frozen_after_s=9", "that_freezes"),
    ],
    ("procedures/laser/guide.py", "laser/test_area_guide.py"): [
        (1, '"tissue" not in inputs.latest', "False", "lost_tracker"),
    ],
    ("models/ablation/area/scanned_site.py", "laser/test_area_guide.py"): [
        (5, "DEEPEST_MM * under", "0.0", "stays_unknown"),
        (6, "self._survey().seconds_to_threshold(threshold_mm)", "math.inf", "unmeasured_raster"),
        (24, "site.hand_over(beam, relief.x_mm, relief.y_mm)", "0.0, 0.0", "lines_under_it"),
    ],
    ("models/ablation/area/crater.py", "laser/test_area.py"): [
        (2, "if not deepened:", "if False:", "sensor_that_sticks"),
        (5, "if not covered:", "if False:", "nothing_covers"),
        (6, "max(1 / rate, 1.0)", "1.0", "earn_no_room"),
        (6, "survey.sharpened(self._depths, blur_mm)", "survey", "earn_no_room"),
    ],
    ("models/ablation/area/survey.py", "laser/test_area.py"): [
        (2, "deep if flooded else seen & ~shallow & ~stray", "seen", "flooded"),
    ],
    ("models/ablation/area/layers.py", "laser/test_area.py"): [
        (6, "_ROOM_USED = 0.9", "_ROOM_USED = 9.0", "inside_the_limit"),
    ],
    ("models/ablation/margin.py", "laser/test_margin.py"): [
        (6, "1 - RISK)", "0.975)", "log_normal"),
        (6, "5 / 9, 3.0", "1.0, 3.0", "log_normal"),
        (6, "5 / 9, 3.0", "5 / 9, 4.0", "eight_cuts"),
    ],
    ("models/ablation/micrograph.py", "laser/test_micrograph.py"): [
        (15, "not 0 <= length_mm < DEEPEST_MM", "False", "micrometres"),
        (22, "max(marks.screen_pixel_px, 1.0)", "1.0", "shaky"),
    ],
}

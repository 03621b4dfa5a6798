"""The guards of `laser`, as guards.py reads them."""

GUARDS = {
    ("procedures/laser/guide.py", "laser/test_guide.py"): [
        (1, '"power" not in inputs.latest', "False", "power_readout"),
        (4, "silent = meter.silent(now)", "silent = False", "link_dies_at_an_edge"),
        (5, "if site.objection else []", "if False else []", "leaving_the_calibrated"),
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
    ("procedures/laser/guide.py", "laser/test_in_force.py"): [
        (3, "sample.time_s > self._aimed_s", "True", "late_measurement"),
        (19, "reach_mm < settings.target_mm", "False", "announced"),
        (22, "_PAST_TARGET = 1.1", "_PAST_TARGET = 9", "far_past"),
        (22, "if not self._in_view(path)", "if False", "outside_the_video"),
        (22, "if not self._in_view(site.path)", "if False", "late_video"),
        (22, "action.name == self._refused", "True", "bad_value"),
    ],
    ("procedures/laser/permission.py", "laser/test_in_force.py"): [
        (19, "if not stopped:", "if True:", "just_under"),
        (19, "if not stops_first", "if True", "come_first"),
        (24, "not raised and not stopped", "not raised", "survives"),
    ],
    ("models/ablation/site.py", "laser/test_in_force.py"): [
        (6, "self._specimen.add(self._measured)", "pass", "measured_once"),
        (6, " / min(self.rate, 1.0)", "", "hard_specimen"),
        (6, "self._map.deepen(", "(", "proves_soft"),
        (24, "self._map.find_cut(self.path, depth_mm)", "pass", "found_on_a_new_site"),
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

"""The guards of the supervisor and the runtime, as guards.py reads them."""

GUARDS = {
    ("core/composite.py", "runtime/test_composition.py"): [
        (1, "elif wire.sink.required", "elif False", "withdrawn"),
        (8, "or own.state is not member.state", "", "one_fault"),
        (15, "placed = given.kind in frames.PLACED_KINDS", "placed = False", "two_frames"),
    ],
    ("core/streams.py", "core/test_supervisor.py"): [
        (1, "now - self.latest.time_s > self.port.max_age_s", "False", "failing_sensor"),
        (1, "self.latest.time_s - self._changed_s > self.port.frozen_after_s", "False", "failing_sensor"),
        (1, "self.rate_hz < self.port.min_rate_hz", "False", "slow_sensor"),
    ],
    ("core/streams.py", "core/test_streams.py"): [
        (1, "0 <= previous.sequence - sample.sequence <= _REORDER_DEPTH", "False", "polled_twice"),
        (2, "if not sample.valid", "if False", "hidden_marker"),
        (3, "sample.time_s <= previous.time_s", "False", "shuffled"),
        (3, "not -math.inf < sample.time_s <= now + _MAX_LEAD_S", "False", "wild_stamp"),
    ],
    ("core/ports.py", "core/test_streams.py"): [
        (2, "not all(map(math.isfinite, value.ravel().tolist()))", "False", "not_finite"),
        (2, "self.kind is Kind.ORIENTATION", "False", "malformed"),
        (15, "not is_rigid(value)", "False", "malformed"),
    ],
    ("core/states.py", "core/test_states_and_lease.py"): [
        (16, "(_DISABLED, _FAULT, _FAULT,", "(_DISABLED, _ENABLED, _FAULT,", "every_pair"),
        (16, "(_DISABLED, _FAULT, _FAULT,", "(_ENABLED, _FAULT, _FAULT,", "every_pair"),
    ],
    ("core/lease.py", "core/test_supervisor.py"): [
        (7, "now > self._expires_s", "False", "expired_lease"),
        (7, "self.holder not in (None, operator)", "False", "second_operator"),
    ],
    ("core/supervisor.py", "core/test_supervisor.py"): [
        (22, "State.PAUSED if self._editing and", "State.PAUSED if False and", "pending_edit"),
        (1, "status is Health.OK and monitor.latest", "monitor.latest", "failing_sensor"),
        (2, "and monitor.accept(now, sample)", "and (monitor.accept(now, sample) or True)", "never_sees"),
        (2, "if refusal:", "if False:", "bad_command"),
        (3, " or not gap_s > 0", "", "runs_backwards"),
        (7, "lost |= self", "self", "releasing"),
        (8, "gap_s <= self.max_gap_s", "gap_s", "clock_that_jumps"),
        (8, "alarms.append(failure_alarm(error))", "pass", "exception_in_the_guide"),
        (22, "if not isinstance(self.guide, Declaring)", "if True", "mistyped"),
        (16, "self.state = State.DISABLED", "self.state = State.ENABLED", "starts_disabled"),
        (16, "Event.PAUSE, Event.STOP}", "}", "stop_wins"),
        (16, "{Event.CLEAR, ", "{", "clears_to_disabled"),
        (16, " and punctual", "", "sat_out_a_stall"),
        (16, "events - {Event.ENABLE} |", "events |", "without_a_required_input"),
        (16, "commands if active else decision.safe_commands", "commands", "starts_disabled"),
        (19, "-alarm.severity", "0", "most_severe"),
        (19, "[*present, *self._latched.values()]", "present", "alarm_stays"),
        (19, "(alarm.code, alarm.severity) for", "alarm.code for", "ends_the_silence"),
    ],
    ("runtime/loop.py", "runtime/test_loop.py"): [
        (8, "device.write(now, supervisor.safe_commands)", "pass", "any_stage"),
    ],
    ("runtime/clock.py", "runtime/test_loop.py"): [
        (8, "slot += 1 + missed", "slot += 1", "missed_ticks"),
    ],
    ("runtime/control.py", "runtime/test_loop.py"): [
        (8, "if expired else", "if False else", "sat_out_a_stall"),
        (16, "station.switches is None or ", "True or ", "console_cannot_enable"),
    ],
    ("runtime/control.py", "runtime/test_processes.py"): [
        (7, " or self._viewer.ended", "", "killed"),
        (
            7,
            "self._viewer.flush()\n                if",
            "self._viewer.drain(999)\n                if",
            "stalled",
        ),
        (8, "on_ending(ending.request)", "on_ending(signal.SIG_DFL)", "sigterm"),
        (17, "(self._station.switches, self._recorder)", "(self._station.switches,)", "dead_recorder"),
    ],
    ("runtime/live.py", "runtime/test_processes.py"): [
        (8, "with endings_deferred():", "if True:", "still_starting"),
    ],
    ("core/interrupts.py", "runtime/test_processes.py"): [
        (8, "if not interrupted:", "if True:", "impatient"),
    ],
    ("runtime/ending.py", "runtime/test_loop.py"): [
        (9, "_same(outcome.commands, safe)", "True", "ending_waits"),
    ],
    ("runtime/switches.py", "runtime/test_loop.py"): [
        (7, "self._holding, not self.alarms", "self._holding, True", "gives_up_the_lease"),
        (16, "if seen_up else", "if True else", "held_pedal"),
        (16, 'names.append("stop")', "pass", "between_two_reports"),
        (16, " and now - before.time_s <= MAX_SILENCE_S", "", "falls_silent"),
    ],
    ("runtime/devices.py", "runtime/test_rig.py"): [
        (7, "not status.connected and", "False and", "away_pauses"),
        (8, "except Exception as error", "except KeyError as error", "device_that_fails"),
    ],
    ("runtime/station.py", "runtime/test_rig.py"): [
        (16, " and not rig.has_live_device", "", "nothing_but_an_operator"),
    ],
    ("runtime/rig.py", "runtime/test_rig.py"): [
        (20, "rig._check_only_live_data_drive_devices()", "pass", "never_drive"),
        (20, "path.is_file()", "False", "never_drive"),
        (20, "return Label.REPLAY", "pass", "label"),
    ],
    ("core/calibration.py", "runtime/test_rig.py"): [
        (5, "calibration.procedure != procedure", "False", "another_procedures"),
    ],
    ("runtime/served_phantom.py", "runtime/test_commands.py"): [
        (8, "> COMMAND_LIFE_S", "> math.inf", "commands_expire"),
    ],
    ("cli/watch.py", "runtime/test_commands.py"): [
        (
            17,
            "bind(port) as listener, start() as session",
            "start() as session, bind(port) as listener",
            "busy_port",
        ),
    ],
    ("runtime/recorder.py", "runtime/test_processes.py"): [
        (17, "        lock.acquire()", "        pass", "cannot_share"),
        (17, "on_ending(signal.SIG_IGN)", "on_ending(signal.SIG_DFL)", "sigterm"),
        (17, "refuse_replacing(path)  #", "#", "never_written_over"),
        (17, ".label is Label.SIMULATED", "", "never_written_over"),
    ],
    ("formats/recording/writer.py", "runtime/test_recording.py"): [
        (17, "now - self._flushed_s >= FLUSH_S", "False", "cut_anywhere"),
    ],
    ("formats/recording/reader.py", "runtime/test_recording.py"): [
        (17, "validate_crc=True", "validate_crc=False", "corrupt_byte"),
        (17, "self.truncated = True\n        ", "self.truncated = False\n        ", "cut_anywhere"),
    ],
    ("runtime/replay.py", "runtime/test_recording.py"): [
        (20, "differing += 1", "pass", "last_bit"),
        (20, '"label": Label.REPLAY, ', "", "labelled"),
    ],
}

// Alarm tones. Each severity has its own pitch and rhythm, so that it can be told without looking.
import { byId } from "./dom.js";

const TONES = {
  WARNING: { pitch_hz: 660, pulses: 2, every_s: 1.5 },
  PAUSE: { pitch_hz: 523, pulses: 3, every_s: 3 },
  FAULT: { pitch_hz: 880, pulses: 5, every_s: 2 },
};
const PULSE_S = 0.16;

let audio = null;
let [playing, nextAt, wasActive, staleSilenced] = [null, 0, false, false];

// Browsers allow sound only after a gesture. Enabling is one, so an enabled procedure is always audible.
for (const gesture of ["pointerdown", "keydown"]) {
  addEventListener(gesture, () => (audio ??= new AudioContext()).resume(), { capture: true });
}
// A stale page cannot reach the supervisor, so it silences its own tone.
byId("silence").addEventListener("click", () => (staleSilenced = true));

/** Call often. Says whether an alarm should be sounding, and whether the browser keeps it from being heard. */
export function sound({ run, tick }, stale, endedWell) {
  if (!stale) [wasActive, staleSilenced] = [tick?.state === "enabled", false];
  const lost = wasActive && !staleSilenced ? "FAULT" : null;
  const severity = stale ? lost : tick?.silenced ? null : tick?.alarms[0]?.severity;
  const tone = run?.label === "REPLAY" ? undefined : TONES[severity];
  if (tone && audio && (tone !== playing || audio.currentTime >= nextAt)) {
    play(tone);
    nextAt = audio.currentTime + tone.every_s;
    staleSilenced ||= endedWell; // Once is enough to say that guidance has gone.
  }
  playing = tone;
  return { sounding: !!tone, blocked: !audio };
}

function play({ pitch_hz, pulses }) {
  const start = audio.currentTime;
  const oscillator = new OscillatorNode(audio, { type: "triangle", frequency: pitch_hz });
  const volume = new GainNode(audio, { gain: 0 });
  for (let pulse = 0; pulse < pulses; pulse++) {
    volume.gain.setTargetAtTime(0.4, start + pulse * PULSE_S, 0.008);
    volume.gain.setTargetAtTime(0, start + (pulse + 0.6) * PULSE_S, 0.012);
  }
  oscillator.connect(volume).connect(audio.destination);
  oscillator.start(start);
  oscillator.stop(start + (pulses + 1) * PULSE_S);
}

// The strip under the panel: a phantom's fault buttons, or a replay's slider. Each gives `{elements, show(status)}`.
import { clock, h, setData, setText } from "./dom.js";

const END_S = 0.1;
const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];

/** A fault that lasts stays lit, and a second click takes it back. */
export function faultButtons(faults, send) {
  const buttons = Object.entries(faults).map(([name, text]) => {
    const button = h("button", { onclick: () => send(button.ariaPressed === "true" ? "take_back" : "inject", name) }, text);
    button.dataset.fault = name;
    return button;
  });
  const title = h("h3");
  function show({ tick }) {
    for (const button of buttons) button.ariaPressed = String(!!tick?.injected.includes(button.dataset.fault));
    setText(title, tick?.injected.length ? "Click lit to undo" : "Inject a fault");
  }
  return { elements: buttons.length ? [title, ...buttons] : [], show };
}

export function playback({ run: { duration_s }, speed: startSpeed }, send) {
  let [playing, ended, dragging, wanted, inForce] = [true, false, false, null, startSpeed];
  const speeds = [...new Set([...SPEEDS, startSpeed || 1])].sort((a, b) => a - b);
  const options = speeds.map((value) => h("option", { value, selected: value === (startSpeed || 1) }, `${value}×`));
  const speed = h("select", { ariaLabel: "Speed" }, ...options);
  const play = h("button", { id: "play" });
  const slider = h("input", { type: "range", ariaLabel: "Time", min: 0, max: duration_s, step: "any", value: 0 });
  const [marks, time] = [h(".marks"), h("span")];
  play.onclick = () => {
    if (ended) wanted = 0;
    send("speed", "", playing ? 0 : Number(speed.value));
  };
  speed.onchange = () => inForce && send("speed", "", Number(speed.value));
  slider.onpointerdown = () => (dragging = true);
  slider.onpointerup = slider.onpointercancel = () => (dragging = false);
  slider.oninput = () => (wanted = slider.valueAsNumber);

  function mark({ time_s, severity, cause }) {
    const title = `${clock(time_s)} ${severity}: ${cause}`;
    const style = { left: `${(100 * time_s) / duration_s}%` };
    const button = h("button", { title, ariaLabel: title, style, onclick: () => (wanted = time_s) });
    setData(button, "severity", severity);
    return button;
  }

  function show(status) {
    ended = status.tick?.time_s > duration_s - END_S;
    playing = status.speed > 0 && !ended;
    if (status.speed && status.speed !== inForce) speed.value = status.speed; // Another page may have changed it.
    inForce = status.speed;
    setText(play, playing ? "Pause" : "Play");
    setText(time, `${clock(status.tick?.time_s ?? 0)} / ${clock(duration_s)}`);
    marks.append(...status.marks.slice(marks.children.length).map(mark));
    // One seek an update, however fast the slider is dragged.
    if (wanted !== null) send("seek", "", wanted);
    else if (!dragging) slider.value = status.tick?.time_s ?? 0;
    wanted = null;
  }
  return { elements: [play, speed, h(".timeline", {}, marks, slider), time], show };
}

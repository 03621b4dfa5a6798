// The part of the page that changes with the run: the chooser, the panel, and the fault buttons or replay slider.
import { byId, clock, h, sentence, setText } from "./dom.js";
import { loadPanel, mountPanel } from "./panels.js";

const JUMP_S = 1;
const END_S = 0.1;
const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];

export class Stage {
  #send;
  #key = null;
  #leaving = new AbortController();
  #panel = null;
  #showRehearsal = () => {};
  #arrays = {};
  #time_s = NaN;

  constructor(send) {
    this.#send = send;
  }

  async show(status, { frames, arrays }) {
    const key = JSON.stringify([status.generation, status.starting]);
    if (key !== this.#key) await this.#mount(status);
    this.#key = key;
    const watching = !!status.tick?.holder && !status.inControl && status.run.label !== "REPLAY";
    byId("procedures").inert = byId("rehearsal").inert = watching;
    this.#showRehearsal(status);
    Object.assign(this.#arrays, arrays);
    for (const frame of frames) this.#panel?.update(this.#completed(frame));
  }

  #completed(frame) {
    for (const group of [frame.readings, frame.commands, frame.inputs, frame.truth]) {
      for (const [name, value] of Object.entries(group)) {
        if (value?.array) group[name] = this.#arrays[value.array] ?? null;
      }
    }
    frame.jumped = !(frame.time_s >= this.#time_s && frame.time_s - this.#time_s < JUMP_S);
    this.#time_s = frame.time_s;
    return frame;
  }

  async #mount(status) {
    const { run, choices, starting } = status;
    const send = this.#send;
    this.#leaving.abort();
    const { signal } = (this.#leaving = new AbortController());
    this.#panel = null;
    this.#time_s = NaN;

    const current = starting ?? run?.procedure;
    const tab = (name) =>
      h("button", { ariaCurrent: String(name === current), disabled: !choices.length, onclick: () => send("choose", name) }, sentence(name));
    byId("procedures").replaceChildren(...(choices.length ? choices : [current ?? "recording"]).map(tab));

    const replay = run?.label === "REPLAY" ? playback(run.duration_s, send) : null;
    this.#showRehearsal = replay?.show ?? (() => {});
    byId("rehearsal").replaceChildren(...(replay?.elements ?? faultButtons(run?.faults ?? {}, send)));

    if (!run) return byId("panel").replaceChildren(await welcome(status, send));
    this.#panel = await mountPanel(status.panels, {
      ...run,
      signal,
      act: (name, value = null) => send("act", name, value),
      operate: (control, value) => send("operate", control, value),
    });
    byId("panel").replaceChildren(this.#panel.element);
  }
}

async function welcome({ choices, starting, problem }, send) {
  if (starting) {
    return h(".welcome", {}, h("strong", {}, `Starting ${starting}`), h("p", {}, "Calibrating on the phantom…"));
  }
  const choice = async (name) => {
    const { summary = "" } = await loadPanel(name).catch(() => ({}));
    return h("button", { onclick: () => send("choose", name) }, h("strong", {}, sentence(name)), summary);
  };
  return h(
    ".welcome",
    {},
    h("strong", {}, "Choose a procedure"),
    h("p", {}, problem ?? "Each runs on a simulated phantom, through the same code that drives real devices."),
    h(".choices", {}, ...(await Promise.all(choices.map(choice)))),
  );
}

function faultButtons(faults, send) {
  const buttons = Object.entries(faults).map(([name, text]) => {
    const button = h("button", { onclick: () => send("inject", name) }, text);
    button.dataset.fault = name;
    return button;
  });
  return buttons.length ? [h("h3", {}, "Inject a fault"), ...buttons] : [];
}

function playback(duration_s, send) {
  let [playing, ended, dragging, wanted] = [true, false, false, null];
  const speed = h("select", { ariaLabel: "Speed" }, ...SPEEDS.map((value) => h("option", { value, selected: value === 1 }, `${value}×`)));
  const play = h("button", { id: "play" });
  const slider = h("input", { type: "range", ariaLabel: "Time", min: 0, max: duration_s, step: "any", value: 0 });
  const time = h("span");
  play.onclick = () => {
    if (ended) wanted = 0;
    send("speed", "", playing ? 0 : Number(speed.value));
  };
  speed.onchange = () => playing && send("speed", "", Number(speed.value));
  slider.onpointerdown = () => (dragging = true);
  slider.onpointerup = slider.onpointercancel = () => (dragging = false);
  slider.oninput = () => (wanted = slider.valueAsNumber);

  function show(status) {
    ended = status.tick?.time_s > duration_s - END_S;
    playing = status.speed > 0 && !ended;
    setText(play, playing ? "Pause" : "Play");
    setText(time, `${clock(status.tick?.time_s ?? 0)} / ${clock(duration_s)}`);
    // One seek an update, however fast the slider is dragged.
    if (wanted !== null) send("seek", "", wanted);
    else if (!dragging) slider.value = status.tick?.time_s ?? 0;
    wanted = null;
  }
  return { elements: [play, speed, slider, time], show };
}

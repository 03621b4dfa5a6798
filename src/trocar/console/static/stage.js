// The part of the page that changes with the run: the chooser, the panel, and the fault buttons or replay slider.
import { byId, h, sentence } from "./dom.js";
import { loadPanel, mountPanel } from "./panels.js";
import { faultButtons, playback } from "./rehearsal.js";

const JUMP_S = 1;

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
    byId("rehearsal").inert = status.watching;
    const isEnabled = status.running && status.tick?.state === "enabled";
    for (const button of [...byId("procedures").children, byId("restart")]) {
      button.disabled = !status.choices.length || status.watching || isEnabled || !!status.starting;
      button.title = isEnabled && status.choices.length ? "Stop the run first" : "";
    }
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
    const tab = (name) => h("button", { ariaCurrent: String(name === current), onclick: () => send("choose", name) }, sentence(name));
    byId("procedures").replaceChildren(...(choices.length ? choices : [current ?? "recording"]).map(tab));
    Object.assign(byId("restart"), { hidden: !choices.includes(run?.procedure), onclick: () => send("restart", current) });

    const strip = run?.duration_s != null ? playback(status, send) : faultButtons(run?.faults ?? {}, send);
    this.#showRehearsal = strip.show;
    byId("rehearsal").replaceChildren(...strip.elements);

    if (!run) return byId("panel").replaceChildren(await welcome(status, send));
    this.#panel = await mountPanel(status.panels, {
      ...run,
      signal,
      save,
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

/** Resolves to what is to be said of the file, or rejects with why there is none. */
async function save(name) {
  const response = await fetch(`save/${name}`, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
  h("a", { href: URL.createObjectURL(await response.blob()), download: name }).click();
  return JSON.parse(response.headers.get("Trocar-Notes"));
}

// The supervisor as the operator sees it: state, the most severe alarm, the buttons and the streams.
import { byId, fixed, h, setData, setText } from "./dom.js";
import { pendingEdit } from "./edits.js";

const NEXT_STEP = {
  disabled: "Nothing is sent until you press Enable.",
  paused: "Press Enable to go on.",
  fault: "Press Clear, then Enable.",
};

export function wireButtons(act) {
  for (const name of ["enable", "pause", "stop", "clear", "silence"]) {
    byId(name).onclick = (event) => {
      act(name, event);
      event.currentTarget.blur(); // So that a stray key cannot press Enable again later.
    };
  }
  addEventListener("keydown", (event) => event.key === "Escape" && act("stop", event));
}

export function showState({ run, tick, inControl }, stale) {
  const state = stale ? "unknown" : (tick?.state ?? "starting");
  const replay = run?.label === "REPLAY";
  setText(byId("state"), state.toUpperCase());
  setData(byId("state"), "state", state);
  // Anyone may pause or stop, even from a stale page.
  byId("enable").disabled = !inControl || !!pendingEdit() || !["disabled", "paused"].includes(state);
  byId("pause").disabled = !["enabled", "unknown"].includes(state);
  byId("clear").disabled = !inControl;
  byId("clear").hidden = state !== "fault";
  const holder = inControl ? "This page has control" : `Watching: ${tick?.holder} has control`;
  setText(byId("control"), stale || replay || !tick?.holder ? "" : holder);
}

export function showAlarm({ tick, inControl }, stale, { sounding, blocked }) {
  const [worst, ...others] = stale ? [] : (tick?.alarms ?? []);
  const hint = inControl && !stale ? NEXT_STEP[tick.state] : "";
  setData(byId("alarm"), "severity", worst?.severity ?? "");
  setText(byId("severity"), worst ? worst.severity + (others.length ? `\n+${others.length} more` : "") : "");
  setText(byId("cause"), worst?.cause ?? (stale || !tick ? "Alarms unknown" : "No alarms"));
  setText(byId("remedy"), worst?.remedy ?? hint ?? "");
  byId("alarm").title = others.map(({ cause, remedy }) => `${cause}. ${remedy}.`).join("\n");

  const silenced = !!worst && tick.silenced;
  byId("silence").hidden = !(sounding || silenced);
  byId("silence").disabled = !sounding || !(inControl || stale);
  setText(byId("silence"), silenced ? "Silenced" : blocked ? "Muted until you click" : "Silence");
}

const counts = (dropped) => Object.entries(dropped).map(([reason, count]) => `${count} ${reason}`);
const total = (dropped) => Object.values(dropped).reduce((sum, count) => sum + count, 0);
const drops = (dropped) => (total(dropped) ? `, ${total(dropped)} dropped` : "");

export function showStreams(tick) {
  const streams = Object.entries(tick?.streams ?? {}).map(([name, { health, rate_hz, dropped, source }]) => ({
    name,
    well: health === "ok",
    text: (health === "ok" ? `${fixed(rate_hz, rate_hz < 10 ? 1 : 0)} Hz` : health.toUpperCase()) + drops(dropped),
    detail: [source, ...counts(dropped)],
  }));
  const devices = Object.entries(tick?.devices ?? {}).map(([name, { summary, connected, heard, dropped }]) => ({
    name,
    well: connected,
    text: summary + drops(dropped),
    detail: [`Heard: ${heard.join(", ") || "nothing"}`, ...counts(dropped)],
  }));
  const loop = tick ? [{ name: "loop", well: true, text: `${tick.missed_ticks} ticks missed`, detail: [] }] : [];

  const list = byId("streams");
  const items = [...streams, ...devices, ...loop];
  if (list.children.length !== items.length) list.replaceChildren(...items.map(() => h("li", {}, h("b"), h("span"))));
  items.forEach(({ name, well, text, detail }, index) => {
    const item = list.children[index];
    setText(item.firstChild, name);
    setText(item.lastChild, text);
    setData(item, "well", well);
    item.title = detail.join("\n");
  });
}

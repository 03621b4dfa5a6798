// The health of each input and device, along the foot of the page.
import { byId, fixed, h, setData, setText } from "./dom.js";

const RESTING_S = 2;

const counts = (dropped) => Object.entries(dropped).map(([reason, count]) => `${count} ${reason}`);
const total = (dropped) => Object.values(dropped).reduce((sum, count) => sum + count, 0);
const drops = (dropped) => (total(dropped) ? `, ${total(dropped)} dropped` : "");

/** A tone and a text. An input that is optional, or comes only now and then, is neither well nor ill without samples. */
function condition(name, { health, rate_hz, age_s, source }, { alarms, devices }) {
  const device = source.split(":")[0];
  if (health === "waiting" && !alarms.some(({ code }) => code === `waiting:${name}`)) return ["idle", "not in use"];
  if (health !== "ok") return ["ill", health.toUpperCase()];
  if (devices[device]?.connected === false) return ["ill", "DEVICE AWAY"];
  if (age_s > RESTING_S || !rate_hz) return ["idle", `last ${fixed(age_s ?? NaN, 0)} s ago`];
  return ["well", `${fixed(rate_hz, rate_hz < 10 ? 1 : 0)} Hz`];
}

export function showStreams(tick) {
  const streams = Object.entries(tick?.streams ?? {}).map(([name, stream]) => {
    const [tone, text] = condition(name, stream, tick);
    return { name, tone, text: text + drops(stream.dropped), detail: [stream.source, ...counts(stream.dropped)] };
  });
  const devices = Object.entries(tick?.devices ?? {}).map(([name, { summary, connected, heard, dropped }]) => ({
    name,
    tone: connected ? "well" : "ill",
    text: summary + drops(dropped),
    detail: [`Heard: ${heard.join(", ") || "nothing"}`, ...counts(dropped)],
  }));
  const loop = tick ? [{ name: "loop", tone: "well", text: `${tick.missed_ticks} ticks missed`, detail: [] }] : [];

  const list = byId("streams");
  const items = [...streams, ...devices, ...loop];
  if (list.children.length !== items.length) list.replaceChildren(...items.map(() => h("li", {}, h("b"), h("span"))));
  items.forEach(({ name, tone, text, detail }, index) => {
    const item = list.children[index];
    setText(item.firstChild, name);
    setText(item.lastChild, text);
    setData(item, "tone", tone);
    item.title = detail.join("\n");
  });
}

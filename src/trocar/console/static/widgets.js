// All that a panel is built from. A widget has an `element`, and may be passed wherever a child is wanted.
import { asEstimate, fixed, h, sentence, setData, setText } from "./dom.js";
import { pendingEdit } from "./edits.js";

export * from "./canvas.js";
export * from "./dom.js";
export * from "./edits.js";
export * from "./picture.js";
export * from "./scene.js";
export * from "./trace.js";

/**
 * `grid({columns: "2fr 1fr", rows: "auto 1fr"}, ...children)` fills the room that it is given. In a window that is
 * taller than wide it takes `upright: {columns, rows}`, and with `wide: N` there its Nth child spans every column.
 */
export function grid({ columns = "1fr", rows = "1fr", upright = {} }, ...children) {
  const element = h(".grid", {}, ...children);
  element.style.setProperty("--level", `${rows} / ${columns}`);
  element.style.setProperty("--upright", `${upright.rows ?? rows} / ${upright.columns ?? columns}`);
  element.children[upright.wide - 1]?.classList.add("wide");
  return element;
}

/** A titled box. `title` is text, or a list such as `["Depth", legend(...)]`. */
export const card = (title, ...children) => h("section.card", {}, h("h2", {}, ...[title].flat()), ...children);

/** `legend({Estimate: COLORS.estimate})` */
export const legend = (colors) =>
  h("span.legend", {}, ...Object.entries(colors).map(([name, color]) =>
    h("span", {}, h("i", { style: { background: color } }), name)));

/**
 * A big number with its 95% bound, or the reason why there is none. `set(reading)`; the value is shown times `scale`.
 * `readout("Depth", link.specs.depth_mm)` takes the unit and the meaning from the guide's declaration.
 */
export function readout(title, { unit = "", meaning = "", digits = 1, scale = 1, large = false } = {}) {
  const [number, note] = [h("span.number"), h(".note")];
  const value = h(".value", {}, number, h(unit === "°" ? "span.degrees" : "span.unit", {}, unit));
  const element = h(large ? ".readout.large" : ".readout", {}, h("h3", { title: meaning }, title), value, note);
  const shown = (amount) => fixed(amount === null ? NaN : amount * scale, digits);

  function set(reading) {
    const { value = null, low95 = null, high95 = null, radius95 = null, reason = "" } = asEstimate(reading);
    const withheld = value === null;
    element.classList.toggle("point", Array.isArray(value));
    setText(number, withheld && low95 !== null ? `≥ ${shown(low95)}` : [value].flat().map(shown).join("  "));
    if (withheld) setText(note, isHeadline(reason) ? "" : sentence(reason));
    else if (radius95 !== null) setText(note, `95% within ${shown(radius95)} ${unit}`);
    else setText(note, low95 === null ? "" : `95%  ${shown(low95)} to ${shown(high95)}`);
    element.classList.toggle("withheld", withheld && low95 === null);
    note.title = reason;
  }
  set(null);
  return { element, set };
}

/** A reason that the alarm or a verdict gives need not be repeated under every number. */
const isHeadline = (reason) =>
  !!reason && [...document.querySelectorAll("#cause, .verdict .note")].some(({ textContent }) => textContent === sentence(reason));

/** One word to act on. `set(word, tone, reason)`; the tone is "good", "warning", "danger" or "". */
export function verdict() {
  const [word, note] = [h("strong"), h(".note")];
  const element = h(".verdict", {}, word, note);
  function set(text, tone = "", reason = "") {
    setText(word, text);
    setText(note, sentence(reason));
    setData(element, "tone", tone);
  }
  return { element, set };
}

/** A switch that shows what the guide reports through `set(on)`, never merely what was clicked. */
export function toggle(text, request) {
  const element = h("button.toggle", { role: "switch", ariaChecked: "false" }, h("i"), text);
  element.onclick = () => request(element.ariaChecked !== "true");
  return { element, set: (on) => (element.ariaChecked = String(!!on)) };
}

/**
 * A pedal: `change(true)` while the button or the key `code` (such as "Space") is down, and `change(false)`
 * on release, when the page loses the focus, and when `signal` (the panel's `link.signal`) ends. A pending edit blocks it.
 */
export function holdButton(text, code, change, signal) {
  const element = h("button.hold", { ariaPressed: "false" }, text, h("kbd", {}, code.replace(/^Key|Left$/, "")));
  function press(down) {
    if (element.ariaPressed === String(down) || (down && (pendingEdit() || document.body.dataset.watching === "true"))) return;
    element.ariaPressed = String(down);
    change(down);
  }
  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    press(true);
  };
  element.onpointerup = element.onpointercancel = () => press(false);
  for (const type of ["keydown", "keyup"]) {
    const listener = (event) => {
      if (event.code !== code) return;
      event.preventDefault(); // Or the space bar would also click the focused button, which may be Enable.
      if (!event.repeat) press(type === "keydown");
    };
    addEventListener(type, listener, { signal });
  }
  addEventListener("blur", () => press(false), { signal });
  signal.addEventListener("abort", () => press(false));
  return { element };
}

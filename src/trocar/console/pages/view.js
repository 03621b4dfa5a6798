// A volume in three slices and in 3D. A click picks a point, or one end of a measurement.
import { COLORS, card, h, norm, readout, sentence, setText, subtract } from "../static/widgets.js";
import { sliceView } from "./view_slice.js";
import { spaceView } from "./view_space.js";

export const title = "View";

export const css = `
  :root { font-size: clamp(13px, min(1.1vw, 1.95vh), 40px); }
  body { min-width: 0; }
  .view { display: grid; gap: 0.7rem; grid-template: 1fr 1fr / 1fr 1fr 22rem; min-height: 0; }
  .view .card { padding: 0.7rem; gap: 0.4rem; }
  .view h2 span { font-weight: 400; letter-spacing: 0; text-transform: none; }
  .slice .canvas { cursor: crosshair; }
  .view .tools { grid-area: 1 / 3 / 3; padding: 1rem; gap: 1.4rem; overflow-y: auto; }
  .tools > div { display: grid; align-content: start; gap: 0.6rem; flex: none; }
  .tools label { display: grid; gap: 0.2rem; color: var(--dim); }
  .tools label input { color: var(--ink); }
  .tools .layer { display: flex; align-items: center; gap: 0.5rem; overflow-wrap: anywhere; }
  .tools .layer input { flex: none; }
  .tools button[aria-pressed="true"] { border-color: var(--ink); font-weight: 600; }
  .tools .note { overflow-wrap: anywhere; font-size: 1rem; }
  @media (orientation: portrait) {
    .view { grid-template: 1fr 1fr auto / 1fr 1fr; }
    .view .tools { grid-area: 3 / 1 / 4 / 3; display: grid; grid-template-columns: 1.2fr 1fr 1fr; max-height: 20rem; }
  }
`;

const PALETTE = [COLORS.good, COLORS.truth, "#ff9d66", "#7ee8e0", "#ff8fc0"];
const spelt = (point) => point.map((part) => (Math.round(part * 100) / 100 + 0).toFixed(2)).join(",");

export async function mount(call) {
  const start = await call("start");
  const layers = start.layers.map((layer, index) => ({ ...layer, color: PALETTE[index % PALETTE.length], shown: true }));
  const state = { ...start, layers, point: start.point_mm, ruler: [], measuring: false };

  const status = h(".note", { role: "status" });
  const complain = (error) => setText(status, sentence(error.message));
  const slices = [2, 1, 0].map((axis) => sliceView(axis, state, { call, click, move, complain, drawn: () => space.repaint() }));
  const space = spaceView(state, slices);
  const place = h("input", { onchange: typed, spellcheck: false });
  const slicer = h(".note");
  const distance = readout("Distance", { unit: "mm" });
  const modes = ["Pick", "Measure"].map((text, index) => h("button", { onclick: () => choose(index === 1) }, text));

  function choose(measuring) {
    Object.assign(state, { measuring, ruler: [] });
    refresh();
  }

  function click(point, isDrag) {
    if (!state.measuring) return move(point);
    const [first, second] = state.ruler;
    state.ruler = first && (isDrag || !second) ? [first, point] : [point];
    refresh();
  }

  function move(point) {
    const [low, high] = state.bounds_mm;
    state.point = point.map((part, axis) => Math.max(low[axis], Math.min(high[axis], part)));
    setText(status, "");
    refresh();
  }

  function typed() {
    const point = place.value.replaceAll("−", "-").trim().split(/[\s,]+/).map(Number);
    const [low, high] = state.bounds_mm;
    if (point.length === 3 && point.every((part, axis) => part >= low[axis] && part <= high[axis])) return move(point);
    refresh();
    setText(status, `Give three numbers between ${spelt(low)} and ${spelt(high)}.`);
  }

  function refresh() {
    const [x, y, z] = state.point;
    place.value = spelt(state.point);
    setText(slicer, `In 3D Slicer, RAS ${spelt([-x, -y, z]).replaceAll(",", ", ")}`);
    modes.forEach((button, index) => (button.ariaPressed = String(state.measuring === (index === 1))));
    const hint = state.measuring ? "click both ends" : "choose Measure";
    distance.set(state.ruler.length === 2 ? norm(subtract(...state.ruler)) : { value: null, reason: hint });
    for (const slice of slices) slice.refresh();
    space.repaint();
  }

  function slider(text, name, min, max) {
    const input = h("input", { type: "range", min, max, step: "any" });
    input.value = state[name];
    input.oninput = () => {
      state[name] = input.valueAsNumber;
      refresh();
    };
    return h("label", {}, text, input);
  }

  function switchFor(layer) {
    const input = h("input", { type: "checkbox", checked: true, style: { accentColor: layer.color } });
    input.onchange = () => {
      layer.shown = input.checked;
      refresh();
    };
    return h("label.layer", {}, input, layer.name);
  }

  const copy = () => navigator.clipboard.writeText(place.value).then(() => setText(status, "Copied."), complain);
  const save = () => call("save", { point_mm: state.point }).then((path) => setText(status, `Saved as ${path}`), complain);
  const [least, most] = state.range;
  const tools = card(
    "",
    h(
      "div",
      {},
      h("label", {}, h("h3", {}, "Point, LPS mm"), place),
      slicer,
      h(".row", {}, h("button", { onclick: copy }, "Copy"), h("button.primary", { onclick: save }, "Save point")),
      status,
    ),
    h("div", {}, h(".row", {}, ...modes), distance),
    h(
      "div",
      {},
      slider("Window", "window", (most - least) / 100, 2 * (most - least)),
      slider("Level", "level", least, most),
      ...layers.map(switchFor),
    ),
  );
  tools.classList.add("tools");
  refresh();
  return h(".view", {}, slices[0], card(["3D", h("span", {}, "Drag to turn")], space), slices[1], slices[2], tools);
}

// Measuring a cut on its cross-section: click the scale bar's ends, the uncut surface, then the crater's floor.
import { COLORS, card, circle, grid, h, picture, readout, sentence, setText, stroke } from "../static/widgets.js";

export const title = "Measure a cut";

export const css = `
  .steps { display: grid; gap: 0.5rem; }
  .steps button { padding: 0.7rem 1rem; text-align: left; white-space: normal; }
  .steps button[aria-current="true"] { border-color: var(--ink); font-weight: 600; }
  .field { display: flex; align-items: center; justify-content: space-between; gap: 1rem; }
  .field input { width: 7rem; }
  .problem { min-height: 3rem; color: var(--warning); }
  .section .canvas { cursor: crosshair; }
`;

const DRAG_PX = 5;
const STEPS = [
  { name: "scale_bar", text: "1. Both ends of the scale bar", needed: 2, most: 2, color: COLORS.warning },
  { name: "surface", text: "2. The uncut surface, each side of the crater", needed: 2, most: 200, color: COLORS.good },
  { name: "floor", text: "3. The crater's floor", needed: 1, most: 1, color: COLORS.estimate },
];

export async function mount(call) {
  const { image, table, scale_mm } = await call("start");
  const points = { scale_bar: [], surface: [], floor: [] };
  const clicks = [];
  let [step, asked, saved, held, dragged] = [STEPS[0], 0, false, null, false];

  const view = picture({ overlay });
  const depth = readout("Depth", { unit: "mm", digits: 3, large: true });
  const problem = h(".problem", { role: "status" });
  const scale = h("input", { type: "number", step: "any", min: 0, value: scale_mm ?? "", oninput: refresh });
  const lean = h("input", { type: "number", step: "any", min: 0, max: 60, value: 0, oninput: refresh });
  const buttons = STEPS.map((each) => h("button", { onclick: () => choose(each) }, each.text));
  const undo = h("button", { onclick: takeBack }, "Undo");
  const save = h("button.primary", { onclick: store }, `Add to ${table}`);
  const zooms = Object.entries({ "Zoom in": 2, "Zoom out": 0.5, Whole: 0 }).map(([text, factor]) =>
    h("button", { onclick: () => view.zoom(factor) }, text));
  const section = card("Cross-section", view, h(".row", {}, ...zooms, h(".note", {}, "Scroll to zoom, and drag to move")));
  section.classList.add("section");

  const marks = () => ({
    ...points,
    floor: points.floor[0],
    scale_mm: scale.valueAsNumber,
    screen_pixel_px: Math.max(...clicks.map((click) => click.screen_pixel_px)),
    obliquity_rad: (lean.valueAsNumber * Math.PI) / 180,
  });
  const unfinished = () => STEPS.find(({ name, needed }) => points[name].length < needed);

  function choose(next) {
    step = next;
    refresh();
  }

  function takeBack() {
    const { step: earlier, before } = clicks.pop();
    points[earlier.name] = before;
    choose(earlier);
  }

  view.element.onwheel = (event) => {
    event.preventDefault();
    view.zoom(2 ** (-event.deltaY / 240), event);
  };
  view.element.onpointerdown = ({ clientX, clientY }) => ([held, dragged] = [[clientX, clientY], false]);
  view.element.onpointermove = ({ buttons: down, clientX, clientY }) => {
    if (!down || !held) return;
    const moved = [clientX - held[0], clientY - held[1]];
    dragged ||= Math.hypot(...moved) > DRAG_PX;
    if (!dragged) return;
    view.pan(moved);
    held = [clientX, clientY];
  };
  view.element.onclick = (event) => {
    const [x, y] = view.toImage(event);
    held = null;
    if (dragged || saved || x < 0 || y < 0 || x > image.width || y > image.height) return;
    const before = points[step.name];
    const screen_pixel_px = view.toImage({ clientX: event.clientX + 1, clientY: event.clientY })[0] - x;
    clicks.push({ step, before, screen_pixel_px });
    points[step.name] = [...before, [x, y]].slice(-step.most);
    choose(unfinished() ?? step);
  };

  async function measure() {
    if (!(scale.valueAsNumber > 0)) throw new Error("enter the scale bar's length.");
    return call("measure", marks());
  }

  async function refresh() {
    const request = ++asked;
    buttons.forEach((button, index) => (button.ariaCurrent = String(STEPS[index] === step)));
    undo.disabled = saved || !clicks.length;
    save.disabled = true;
    view.repaint();
    const answer = unfinished() ? null : await measure().catch((error) => error);
    if (request !== asked || saved) return;
    const failed = answer instanceof Error;
    depth.set(failed ? null : answer);
    setText(problem, failed ? sentence(answer.message) : "");
    save.disabled = failed || !answer;
  }

  async function store() {
    save.disabled = true;
    try {
      depth.set(await call("save", marks()));
      saved = undo.disabled = true;
      setText(problem, `Added to ${table}. You may close this page.`);
    } catch (error) {
      setText(problem, sentence(error.message));
      save.disabled = false;
    }
  }

  function overlay(pen, toScreen, _, em) {
    for (const { name, color } of STEPS) {
      const marked = points[name].map(toScreen);
      stroke(pen, marked.toSorted(([a], [b]) => a - b), { color, width: 1.5, dash: [6, 5] });
      for (const point of marked) {
        circle(pen, point, 0.5 * em, { color, alpha: 0.15, width: 2 });
        circle(pen, point, 1.5, { color });
      }
    }
  }

  view.set(image);
  refresh();
  return grid(
    { columns: "1fr 25rem", upright: { columns: "1fr", rows: "1fr auto" } },
    section,
    card(
      "Click",
      h(".steps", {}, ...buttons),
      h("label.field", {}, "Scale bar, mm", scale),
      h("label.field", {}, "Obliquity to the beam, °", lean),
      depth,
      problem,
      h(".row", {}, undo, save),
    ),
  );
}

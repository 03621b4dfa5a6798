// Resection: the stage and the footswitch, the crater in 3D, and the plan over the ultrasound volume.
import {
  COLORS, card, fixed, grid, h, holdButton, legend, numberField, picture, readout, scene, setData, setText, trace, verdict,
} from "../static/widgets.js";
import { INKS, drawFromAbove, drawSection, drawSpace, placeOf } from "./resection_views.js";

export const summary = "Find a lesion with ultrasound, and remove it with a steered laser while the organ breathes.";

export const css = `
  .resection-side .verdict strong { font-size: 2.9rem; }
  .resection-side .verdict .note { min-height: 2.5em; font-size: 1.1rem; }
  .resection-steps { display: flex; gap: 0.3rem; }
  .resection-steps span { flex: auto; padding: 0.3rem; border-top: 0.25rem solid var(--line); color: var(--faint); text-align: center; }
  .resection-steps [data-when="past"] { border-color: var(--faint); color: var(--dim); }
  .resection-steps [data-when="now"] { border-color: var(--estimate); color: var(--ink); font-weight: 600; }
  .resection-numbers { display: grid; grid-template-columns: 1fr 1fr; gap: 0.3rem 1rem; }
  .resection-numbers .value { font-size: 2.3rem; }
  .resection-dose { min-height: 2.5em; font-size: 0.95rem; }
  .resection-fields { display: grid; grid-template-columns: 1fr 1fr; gap: 0.5rem; }
  .resection-side .row { flex-wrap: wrap; }
  .resection-side .hold { flex: 1 0 auto; }
  .resection-above .canvas { cursor: crosshair; }
  .resection-above [aria-pressed="true"] { border-color: var(--estimate); color: var(--estimate); }
`;

const STEPS = ["Scan", "Outline", "Cut", "Last scan"];
const NUMBERS = [
  ["scan.progress", "scan.force_n"], ["planned_mm3"], ["removed", "depth_mm"], ["scan.progress", "scan.force_n"], ["removed", "remaining"],
];
const WITH_TOOL = ["stand aside", "measure", "plan", "cut"];
const BRUSH_MM = 0.8;
const KEEP_OUT_MM = 1.5;
const SPACE_EVERY_S = 0.06;

export function mount(link) {
  let [readings, truth, drawn_s, brush_mm, tool] = [{}, {}, 0, 2, "Section"];
  const button = (text, action, value = () => undefined) => h("button", { onclick: () => link.act(action, value()) }, text);

  const steps = STEPS.map((step) => h("span", {}, step));
  const status = verdict();
  const numbers = {
    removed: readout("Plan removed", { ...link.specs.removed, unit: "%", digits: 0, scale: 100 }),
    depth_mm: readout("Deepest", { ...link.specs.depth_mm, digits: 2 }),
    planned_mm3: readout("Planned", { ...link.specs.planned_mm3, digits: 0 }),
    "scan.progress": readout("Swept", { ...link.specs["scan.progress"], unit: "%", digits: 0, scale: 100 }),
    "scan.force_n": readout("Probe's force", link.specs["scan.force_n"]),
    remaining: readout("Left, by the scan", { ...link.specs.remaining, unit: "%", scale: 100 }),
  };
  const dose = h(".note.resection-dose");
  const margin = numberField("Margin, mm", (value) => link.act("margin", value));
  const brush = numberField("Paint depth, mm", (value) => (brush_mm = value > 0 ? value : brush_mm));
  const fields = h(".resection-fields", {}, margin, brush);
  const accept = button("Accept", "accept", () => readings.revision);
  accept.classList.add("primary");
  const [again, finish] = [button("Scan again", "scan_again"), button("Finish", "finish")];
  const acceptTool = button("Accept the change", "tool.accept");
  const pedal = link.controls.footswitch && holdButton("Footswitch", "Space", (down) => link.operate("footswitch", down), link.signal);

  const above = picture({ overlay: (...sheet) => drawFromAbove(readings, ...sheet), empty: "Not scanned yet" });
  const section = picture({ overlay: (...sheet) => drawSection(readings, truth, ...sheet), empty: "Not scanned yet" });
  const space = scene((draw) => drawSpace(readings, draw), { azimuth: -1.25, elevation: 0.62, radius: 9.5, center: [0, 0, 1] });
  const live = picture();
  const liveTitle = h("span");
  const liveCard = card(liveTitle, live);
  const breath = trace({ seconds: 20, minSpan: 8 });

  const tools = {
    Section: ([, y]) => link.act("section", y),
    Lesion: (place, isNew) => isNew && link.act("lesion", place),
    Paint: (place) => link.act("correct", [...place, BRUSH_MM, brush_mm]),
    "Rub out": (place) => link.act("correct", [...place, BRUSH_MM, 0]),
    "Keep out": (place, isNew) => isNew && link.act("keep_out", [...place, KEEP_OUT_MM]),
  };
  const choices = Object.keys(tools).map((name) => h("button", { onclick: () => (tool = name) }, name));
  const toolbar = h(".row", {}, ...choices, button("Undo keep-out", "keep_out"));
  let last = null;
  function useTool(event, isNew) {
    const place = readings.top_view && event.buttons & 1 && placeOf(above.toImage(event));
    if (!place || (!isNew && (!last || Math.hypot(place[0] - last[0], place[1] - last[1]) < BRUSH_MM / 2))) return;
    tools[tool]((last = place), isNew);
  }
  above.element.onpointerdown = (event) => useTool(event, true);
  above.element.onpointermove = (event) => useTool(event, false);

  function update(frame) {
    ({ readings, truth } = frame);
    const { stage } = readings;
    const [reviewing, withTool] = [stage === "review", WITH_TOOL.includes(stage)];
    const step = stage === "done" ? 4 : readings.has_cut ? 3 : withTool || stage === "bring tool" ? 2 : +["review", "outline"].includes(stage);
    steps.forEach((each, index) => setData(each, "when", index < step ? "past" : index === step ? "now" : "next"));
    showStatus(status, frame);
    const shown = NUMBERS[step];
    for (const [name, number] of Object.entries(numbers)) {
      number.set(readings[name]);
      number.element.hidden = !shown.includes(name);
    }
    setText(dose, step === 2 ? describeDose(readings) : "");
    margin.set(readings.margin_mm);
    brush.set(brush_mm);
    fields.hidden = accept.hidden = toolbar.hidden = !reviewing;
    again.hidden = !reviewing && stage !== "done";
    finish.hidden = step !== 2;
    acceptTool.hidden = !readings["tool.in_doubt"];
    if (pedal) pedal.element.hidden = step !== 2;
    if (!reviewing) tool = "Section";
    for (const choice of choices) choice.ariaPressed = String(choice.textContent === tool);

    liveCard.hidden = reviewing;
    plan.style.gridRow = reviewing ? "1 / -1" : "";
    above.set(readings.top_view);
    section.set(readings.side_view);
    setText(liveTitle, stage === "scan" ? "Ultrasound" : "Camera");
    live.set(frame.inputs[stage === "scan" ? "scan.image" : "left"]);
    breath.push(frame.time_s, [readings["organ.excursion_mm"]], { shade: readings.firing ? COLORS.warning : null });
    if (Math.abs(frame.time_s - drawn_s) >= SPACE_EVERY_S) {
      drawn_s = frame.time_s;
      space.repaint();
    }
  }

  const side = grid(
    { rows: "auto auto auto minmax(7rem, 1fr)", upright: { columns: "1fr 1fr", rows: "auto minmax(9rem, auto)" } },
    status,
    card("", h(".resection-steps", {}, ...steps), fields, h(".row", {}, accept, again, finish, acceptTool, pedal)),
    card("", h(".resection-numbers", {}, ...Object.values(numbers))),
    card(["Breathing, mm", legend({ Beam: COLORS.warning })], breath),
  );
  side.classList.add("resection-side");
  const plan = card(["From above", legend({ Outline: INKS.outline, Margin: INKS.margin, Spared: INKS.spared })], above, toolbar);
  plan.classList.add("resection-above");
  const cut = legend({ Accepted: INKS.accepted, Gauge: INKS.gauge, ...(link.label === "SIMULATED" && { True: COLORS.truth }) });
  const element = grid(
    { columns: "27rem 1.15fr 1fr", upright: { columns: "1fr 1fr", rows: "auto 1fr", wide: 1 } },
    side,
    grid({ rows: "3fr 2fr" }, card("The crater, by the gauge", space, dose), card(["Section", cut], section)),
    grid({ rows: "1fr 1fr" }, plan, liveCard),
  );
  return { element, update };
}

function showStatus(status, { state, readings: { stage = "", prompt = "", firing } }) {
  if (stage === "done") status.set("DONE", "good", prompt);
  else if (state !== "enabled" && stage !== "review") status.set("WAITING", "", "Nothing moves or fires until you press Enable");
  else if (stage === "cut") status.set("CUTTING", firing ? "warning" : "", prompt);
  else status.set(WITH_TOOL.includes(stage) ? "MEASURING" : stage.toUpperCase(), "", prompt);
}

function describeDose({ layer, power_w, rate, uncovered, "tool.diagnosis": diagnosis }) {
  if (!layer) return "";
  const doubt = uncovered ? `The bound is widened: ${uncovered.split("; ")[0]}.` : "";
  return `Layer ${layer} at ${fixed(power_w, 0)} W, at ${fixed(rate, 2)} times the calibrated rate. ${diagnosis ? `The tool: ${diagnosis}. ` : ""}${doubt}`;
}

// Breathing: the gate that says when to insert, the target's motion with its band, and the needle's path.
import {
  COLORS, add, card, fixed, grid, h, legend, norm, readout, scene, setData, setText, subtract, trace, unit,
  verdict,
} from "../static/widgets.js";
import * as tools from "./breathing_tools.js";

export const summary = "Locate a target that moves with breathing, and insert the needle while it rests.";

export const css = `
  .view { display: flex; flex: 1; gap: 1.4rem; min-height: 0; }
  .numbers { display: grid; flex: none; align-content: space-evenly; gap: 0 1rem; }
  .entry input { width: 4.8rem; padding: 0.3rem 0.4rem; }
  .entry button { padding-block: 0.3rem; }
  .entry h3 { width: 100%; }
  .tooled .verdict strong { font-size: 4.6rem; }
  .tooled .view .value { font-size: 2rem; }
  .tooled .view .point .value { font-size: 1.25rem; line-height: 1.9; }
  .tooled .numbers { grid-template-columns: 9rem 1fr; }
  .aiming .view .canvas, .aiming .keys { display: none; }
  .fix { padding-block: 0.2rem; color: var(--ink); font-size: 1rem; font-weight: 400; letter-spacing: 0; }
  ${tools.css}
`;

const DEGREES = 180 / Math.PI;
const TRAIL_S = 6;
const REFRAME_SHARE = 0.4;
const NEEDLE_SHOWN_MM = 35;
const NOT_SET = "Entry not set";

export function mount(link) {
  const gate = verdict();
  const motion = trace({ seconds: 20, minSpan: 6 });
  const breath = h("span.legend");
  const form = entryForm(link);
  const keys = legend({ "Estimate, 95% band": COLORS.estimate, "Gate open": COLORS.good });
  const motionCard = card(["Target motion, mm", breath, keys], motion);
  const ultrasound = link.settings.probe_calibration && tools.ultrasoundCard(link);
  const bullseye = link.settings.needle_calibration && tools.bullseyeCard(link);
  const views = [targetCard(link, ultrasound || bullseye ? "24rem" : "21rem"), needleCard(link.specs, form)];
  const parts = [...views, ultrasound, bullseye].filter(Boolean);
  const upright = { columns: "1fr", rows: "1fr 1fr" };
  const element = ultrasound || bullseye
    ? grid(
      bullseye
        ? { columns: "22rem 26rem 1fr", upright: { columns: "1fr 1fr", rows: "minmax(36rem, 1fr) 29rem", wide: 3 } }
        : { columns: "2fr 3fr" },
      grid({ rows: ultrasound ? "minmax(11rem, auto) 1fr" : "1fr" }, gate, ultrasound),
      grid({ rows: bullseye ? "1fr auto auto" : "1fr 1fr 16rem" }, motionCard, ...views),
      bullseye,
    )
    : grid({ rows: "4fr 5fr" }, grid({ columns: "29rem 1fr", upright }, gate, motionCard), grid({ columns: "1fr 1fr", upright }, ...views));
  element.classList.toggle("tooled", parts.length > views.length);
  element.classList.toggle("aiming", !!bullseye); // The bullseye takes the place of the 3D views.

  function update(frame) {
    const { readings, state } = frame;
    const editing = form.update(readings.entry_mm);
    const open = state === "enabled" && readings.gate === true && !editing;
    if (editing) gate.set("WAIT", "warning", "The typed entry point is not set: check it, and press Enter");
    else if (state === "enabled") gate.set(open ? "INSERT" : "WAIT", open ? "good" : "warning", readings.gate_reason);
    else gate.set("WAIT", "", readings.target_mm?.reason || "Guidance is not enabled");
    motion.push(frame.time_s, [readings.excursion_mm], { shade: open ? COLORS.good : null });
    const rate = readings.breaths_per_min;
    setText(breath, Number.isFinite(rate) ? `${fixed(rate, 0)} breaths a minute, ${readings.breathing}` : "");
    for (const part of parts) part.update(frame, editing, open);
  }
  return { element, update };
}

/** A close-up: the target with its 95% ball, moving in and out of the tolerance around the aim. */
function targetCard({ specs, controls, operate }, width) {
  let [readings, truth, trail, reach] = [{}, {}, [], [0, 0, 0]];
  const closeUp = scene((draw) => {
    const { target_mm: target, aim_mm: aim } = readings;
    draw.ball(aim, readings.tolerance_mm, { color: COLORS.good, alpha: 0.1, width: 2 });
    draw.line(trail.map(({ point }) => point), { color: COLORS.faint, width: 1.5 });
    if (target?.radius95) draw.ball(target.value, target.radius95, { color: COLORS.estimate, alpha: 0.25, width: 1 });
    draw.marker(target?.value, { color: COLORS.estimate });
    draw.marker(truth.target_mm, { color: COLORS.truth, size: 0.2 * draw.em });
  }, { radius: 10, elevation: 0.3 });
  const position = readout("Position x, y, z", specs.target_mm);
  const offAim = readout("From the aim", { unit: "mm" });
  const truthKey = legend({ Truth: COLORS.truth });
  const keys = h("span.legend.keys", {}, legend({ "Estimate, 95% ball": COLORS.estimate, Tolerance: COLORS.good }), truthKey);
  const numbers = h(".numbers", { style: { width } }, offAim, position);

  // Seen end-on, a moving target would look as if it rested. So the view turns side-on to the last breath.
  function keepInView(aim) {
    const offsets = trail.flatMap(({ point }) => (point ? [subtract(point, aim)] : []));
    const widest = offsets.reduce((a, b) => (norm(b) > norm(a) ? b : a), [0, 0, 0]);
    if (norm(subtract(widest, reach)) < REFRAME_SHARE * norm(reach) + readings.tolerance_mm / 4) return;
    reach = widest;
    const radius = 0.55 * norm(reach) + 1.1 * readings.tolerance_mm;
    closeUp.rehome({ azimuth: Math.atan2(reach[1], reach[0]) - Math.PI / 2, radius });
  }

  function update(frame) {
    const previousAim = readings.aim_mm;
    ({ readings, truth } = frame);
    truthKey.hidden = !truth.target_mm;
    const { target_mm: target, aim_mm: aim } = readings;
    trail = frame.jumped ? [] : trail.filter(({ time_s }) => time_s > frame.time_s - TRAIL_S);
    trail.push({ time_s: frame.time_s, point: target?.value });
    if (aim && String(aim) !== String(previousAim)) keepInView(aim); // The aim moves once a breath.
    closeUp.view.center = aim ? add(aim, reach, 0.35) : (target?.value ?? closeUp.view.center);
    closeUp.repaint();
    position.set(target?.radius95 ? target : { ...target, value: null }); // No figure without its bound.
    offAim.set(target?.value && aim ? distance(target, aim) : null);
  }
  const fix = controls?.fix && h("button.fix", { onclick: () => operate("fix", true) }, "Take a fix");
  return { element: card(["Target", keys, fix], h(".view", {}, closeUp, numbers)), update };
}

function distance({ value, radius95 }, point) {
  const between = norm(subtract(value, point));
  return { value: between, low95: Math.max(0, between - radius95), high95: between + radius95 };
}

/** The whole path, from the skin to the target, with the angles to hold and the depth to go. */
function needleCard(specs, form) {
  let readings = {};
  const path = scene((draw) => {
    const { target_mm: target, aim_mm: aim, entry_mm: entry } = readings;
    if (!entry) return;
    draw.grid(entry, 10, 8);
    draw.ball(aim, readings.tolerance_mm, { color: COLORS.good, alpha: 0.1, width: 2 });
    draw.marker(entry, { size: 0.2 * draw.em, text: "Entry" });
    if (!target?.value) return;
    const along = (share) => add(entry, unit(subtract(entry, target.value)), share * NEEDLE_SHOWN_MM);
    draw.line([entry, target.value], { color: COLORS.dim, width: 1.5, dash: [4, 7] });
    draw.marker(target.value, { color: COLORS.estimate, size: 0.22 * draw.em });
    draw.line([entry, along(0.75)], { width: 0.16 * draw.em });
    draw.line([along(0.75), along(1)], { width: 0.5 * draw.em });
  }, { elevation: 0.3 });
  const azimuth = readout("Azimuth", { ...specs.azimuth_rad, unit: "°", scale: DEGREES });
  const elevation = readout("Elevation", { ...specs.elevation_rad, unit: "°", scale: DEGREES });
  const depth = readout("Depth", specs.depth_mm);
  const numbers = h(".numbers", { style: { gridTemplateColumns: "11rem 11rem" } }, azimuth, elevation, depth, form);

  function update(frame, editing) {
    const withheld = { value: null, reason: NOT_SET };
    const noPath = { entry_mm: null, azimuth_rad: withheld, elevation_rad: withheld, depth_mm: withheld };
    readings = editing ? { ...frame.readings, ...noPath } : frame.readings;
    const [entry, aim] = [readings.entry_mm, readings.aim_mm ?? readings.target_mm?.value];
    if (entry && aim) {
      const whole = add(subtract(entry, aim), unit(subtract(entry, aim)), NEEDLE_SHOWN_MM);
      Object.assign(path.view, { center: add(aim, whole, 0.5), radius: 0.6 * norm(whole) });
    }
    path.repaint();
    azimuth.set(readings.azimuth_rad);
    elevation.set(readings.elevation_rad);
    depth.set(readings.depth_mm);
  }
  return { element: card("Planned path", h(".view", {}, path, numbers)), update };
}

/** The three numbers are set together, so that no point between the old and the new is ever in force. */
function entryForm(link) {
  const field = (axis) => h("input", { type: "number", step: "any", required: true, placeholder: axis, ariaLabel: `Entry ${axis}` });
  const fields = [..."xyz"].map(field);
  const element = h("form.row.entry", { inert: link.label === "REPLAY" }, h("h3", {}, "Entry x, y, z, mm"), ...fields, h("button", {}, "Set"));
  const edited = new Set();
  let [inForce, submitted] = [null, false];
  element.oninput = ({ target }) => {
    edited.add(target);
    submitted = false;
    update(inForce);
  };
  element.onkeydown = ({ key }) => {
    if (key === "Escape") edited.clear();
  };
  element.onsubmit = (event) => {
    event.preventDefault();
    submitted = true;
    link.act("entry", fields.map((each) => each.valueAsNumber));
  };

  /** Returns whether the fields say anything but the entry point in force. */
  function update(entry) {
    inForce = entry;
    const readOnly = document.body.dataset.inControl === "false";
    const differs = (each, axis) => edited.has(each) && !Object.is(each.valueAsNumber + 0, (entry?.[axis] ?? NaN) + 0);
    if (readOnly || (submitted && !fields.some(differs))) edited.clear();
    fields.forEach((each, axis) => {
      const text = String(entry?.[axis] ?? "");
      if (!edited.has(each) && each.value !== text) each.value = text;
      each.readOnly = readOnly;
      setData(each, "pending", differs(each, axis));
    });
    return fields.some(differs);
  }
  return { element, update };
}

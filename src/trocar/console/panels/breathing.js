// Breathing: the target's motion with its band, the needle's path, and the gate that says when to insert.
import {
  COLORS, add, card, fixed, grid, h, legend, norm, readout, scene, sentence, setText, subtract, trace, unit, verdict,
} from "../static/widgets.js";

export const summary = "Locate a target that moves with breathing, and insert the needle when it rests.";

export const css = `
  .numbers { display: grid; grid-template-columns: repeat(3, 1fr); gap: 1rem; }
  .entry input { width: 5.2rem; padding-inline: 0.5rem; }
  .entry h3 { margin-right: auto; }
`;

const DEGREES = 180 / Math.PI;
const TRAIL_S = 6;

export function mount(link) {
  const simulated = link.label === "SIMULATED";
  const gate = verdict();
  const motion = trace({ seconds: 20, minSpan: 6 });
  const breath = h("span");
  const needle = needleView();
  const entry = entryForm(link);
  const bound = readout("Target known within", { unit: "mm" });
  const offAim = readout("Target from aim", { unit: "mm" });
  const rate = readout("Breathing", { unit: "/min", digits: 0 });
  const azimuth = readout("Azimuth", { unit: "°", scale: DEGREES });
  const elevation = readout("Elevation", { unit: "°", scale: DEGREES });
  const depth = readout("Depth", { unit: "mm" });

  const element = grid(
    { columns: "3fr 2fr" },
    grid(
      { rows: "1fr auto" },
      card(["Target motion, mm", legend({ "Estimate and 95% band": COLORS.estimate, "Gate open": COLORS.good })], motion),
      card("", h(".numbers", {}, bound, offAim, rate)),
    ),
    grid(
      { rows: "9.5rem 1fr auto" },
      gate,
      card(["Needle", legend({ Target: COLORS.estimate, Aim: COLORS.good, ...(simulated && { Truth: COLORS.truth }) })], needle, entry),
      card("", h(".numbers", {}, azimuth, elevation, depth)),
    ),
  );

  function update(frame) {
    const { readings, state } = frame;
    const { target_mm: target, aim_mm: aim } = readings;
    const open = state === "enabled" && readings.gate === true;
    if (open) gate.set("INSERT", "good", readings.gate_reason);
    else if (state === "enabled") gate.set("WAIT", "warning", readings.gate_reason);
    else gate.set("WAIT", "", "Guidance is not enabled");

    motion.push(frame.time_s, [readings.excursion_mm], { shade: open ? COLORS.good : null });
    const known = target?.value;
    bound.set({ value: known ? target.radius95 : null, reason: target?.reason });
    offAim.set({ value: known && aim ? norm(subtract(known, aim)) : null });
    rate.set(readings.breaths_per_min);
    azimuth.set(readings.azimuth_rad);
    elevation.set(readings.elevation_rad);
    depth.set(readings.depth_mm);
    needle.update(frame);
    entry.update(readings.entry_mm);
  }
  return { element, update };
}

function needleView() {
  let [readings, truth, trail] = [{}, {}, []];
  const { element, view, repaint } = scene((draw) => {
    const { target_mm: target, aim_mm: aim, entry_mm: entry, tolerance_mm: tolerance } = readings;
    draw.line(trail.map(({ point }) => point), { color: COLORS.faint, width: 1.5 });
    if (entry && aim) draw.line([entry, aim], { color: COLORS.ink, width: 1.5, dash: [5, 7] });
    draw.ball(aim, tolerance, { color: COLORS.good, alpha: 0.1, width: 2 });
    draw.ball(target?.value, target?.radius95, { color: COLORS.estimate, alpha: 0.3, width: 1 });
    draw.marker(target?.value, { color: COLORS.estimate });
    draw.marker(truth.target_mm, { color: COLORS.truth, size: 0.2 * draw.em });
  }, { radius: 20 });

  function update(frame) {
    ({ readings, truth } = frame);
    trail = frame.jumped ? [] : trail.filter(({ time_s }) => time_s > frame.time_s - TRAIL_S);
    trail.push({ time_s: frame.time_s, point: readings.target_mm?.value });
    view.center = readings.aim_mm ?? view.center;
    repaint();
  }
  return { element, update };
}

function entryForm(link) {
  const fields = [..."xyz"].map((axis) => h("input", { type: "number", step: "any", required: true, placeholder: axis, ariaLabel: `Entry ${axis}` }));
  const element = h("form.row.entry", { hidden: link.label === "REPLAY" }, h("h3", {}, "Skin entry, mm"), ...fields, h("button", {}, "Set"));
  let shown = null;
  element.onsubmit = (event) => {
    event.preventDefault();
    link.act("entry", fields.map((field) => field.valueAsNumber));
  };
  function update(entry) {
    if (String(entry) === shown) return;
    shown = String(entry);
    fields.forEach((field, axis) => (field.value = entry?.[axis].toFixed(1) ?? ""));
  }
  return { element, update };
}

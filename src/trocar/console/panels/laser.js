// Laser: the depth gauge over the surgical video, the path and its depth map, and the footswitch.
import {
  COLORS, canvas, card, circle, fill, fixed, grid, h, holdButton, label, numberField, picture, readout, roundStep,
  setData, setText, stroke, toggle, verdict,
} from "../static/widgets.js";

export const summary = "See how deep a laser incision is while you cut, and stop at the right depth.";

export const css = `
  .laser-view { position: relative; display: flex; flex: 1; min-height: 0; }
  .laser-view.drawable > .canvas { cursor: crosshair; }
  .laser-depth, .laser-gauge { position: absolute; top: 0.8rem; border-radius: 0.6rem; background: #0a0e13dd; pointer-events: none; }
  .laser-depth { left: 0.8rem; width: min-content; min-width: 16.5rem; padding: 0.7rem 1rem; }
  .laser-depth .note { white-space: normal; }
  .laser-specimen { margin-top: 0.5rem; font-size: 0.9rem; }
  .laser-specimen[data-measured="false"] { color: var(--warning); }
  .laser-gauge { right: 0.8rem; bottom: 0.8rem; display: flex; width: 11.5rem; }
  .laser-side .verdict strong { font-size: 3.4rem; }
  .laser-fields { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(min-content, 1fr); gap: 0.5rem; }
  .laser-fields h3 { font-size: 0.8rem; letter-spacing: 0.02em; white-space: nowrap; }
  .laser-side .hold { flex: 1; }
`;

const VIEW = [640, 400];
const MOST_VERTICES = 200;
const LEAST_STRIDE_MM = 0.35;

export function mount(link) {
  const field_mm = link.settings.field_mm ?? 24;
  let [readings, truth, shape, areas] = [{}, {}, VIEW, false];
  const toPixels = ([x, y]) => [(x / field_mm + 0.5) * shape[0], (y / field_mm) * shape[0] + shape[1] / 2];
  const toMm = ([x, y]) => [(x / shape[0] - 0.5) * field_mm, ((y - shape[1] / 2) / shape[0]) * field_mm];

  const video = picture({ overlay: drawPaths, size: VIEW, empty: "" });
  const pencil = drawing(video, toMm, (points) => (areas ? link.act("area", [points[0], points.at(-1)]) : link.act("path", points)));
  const depth = readout("Deepest point", { ...link.specs.depth_mm, digits: 2, large: true });
  const gauge = canvas((...sheet) => drawGauge(readings, truth, ...sheet));
  const profile = canvas((...sheet) => drawProfile(readings, ...sheet));
  const specimen = h(".laser-specimen");
  const overlays = [h(".laser-depth", {}, depth, specimen), h(".laser-gauge", {}, gauge)];
  const view = h(".laser-view", {}, video, ...overlays);
  const hint = h("span.legend");
  const status = verdict();
  const dose = h(".note");
  const profileTitle = h("span");

  const field = (title, name, request) => numberField(`${title}, ${link.specs[name].unit}`, request);
  const fields = {
    target_mm: field("Target", "target_mm", (value) => link.act("target", value)),
    threshold_mm: field("Limit", "threshold_mm", (value) => link.act("threshold", value)),
    power_w: field("Power", "power_w", (value) => link.act("setting", { power_w: value })),
    pulse_s: numberField("Pulse, s (0: CW)", (value) => link.act("setting", { pulse_s: value })),
    measured_mm: field("Measured", "measured_mm", (value) => link.act("measured", value)),
  };
  const autoStop = toggle("Automatic stop", (on) => link.act("auto_stop", on));
  const drawAreas = toggle("Areas", (on) => (areas = on));
  const next = h("button", { onclick: () => link.act("new_site") });
  const fresh = h("button", { onclick: () => link.act("new_specimen") }, "New specimen");
  const probe = link.controls.oct && h("button", { onclick: () => link.operate("oct", true) }, link.controls.oct);
  const pedal = link.controls.footswitch && holdButton("Footswitch", "Space", (down) => link.operate("footswitch", down), link.signal);
  const adjustable = h(".laser-fields", {}, ...Object.values(fields));
  const controls = card("", adjustable, h(".row", {}, autoStop, drawAreas, probe), h(".row", {}, next, fresh, pedal));
  const side = grid({ rows: "7rem 1fr auto" }, status, card(profileTitle, profile, dose), controls);
  side.classList.add("laser-side");
  const element = grid({ columns: "1fr 32rem", upright: { columns: "1fr", rows: "1fr 32rem" } }, card(["Surgical field", hint], view), side);

  function drawPaths(pen, toScreen, scale, em) {
    const place = (point) => toScreen(toPixels(point));
    const radius = Math.max(2, ((link.settings.beam_radius_mm ?? 0.25) / field_mm) * shape[0] * scale * 0.6);
    for (const [x, y, depth_mm] of readings.earlier_mm ?? []) {
      circle(pen, place([x, y]), radius, { color: depthColor(depth_mm, readings), alpha: 0.6 });
    }
    drawMap(readings, pen, place);
    const path = readings.path_mm ?? [];
    stroke(pen, path.map(place), { color: COLORS.ink, width: readings.map_mm ? 0.7 : 1.5, dash: [5, 5] });
    const depths = (!readings.map_mm && readings.profile_mm) || [];
    const edges = path.length ? evenly(path, depths.length).map(place) : [];
    depths.forEach((depth_mm, index) => {
      if (depth_mm !== 0) stroke(pen, edges.slice(index, index + 2), { color: depthColor(depth_mm, readings), width: 2 * radius });
    });
    const drawn = pencil.points();
    const [[x0, y0], [x1, y1]] = [drawn[0] ?? [], drawn.at(-1) ?? []];
    stroke(pen, (areas && drawn.length ? [...box(x0, x1, y0, y1), drawn[0]] : drawn).map(place), { color: COLORS.estimate, width: 3 });
    const bar_mm = roundStep(field_mm / 12);
    const [left, bottom] = toScreen([0.04 * shape[0], 0.95 * shape[1]]);
    stroke(pen, [[left, bottom], [left + (bar_mm / field_mm) * shape[0] * scale, bottom]], { width: 3 });
    label(pen, `${bar_mm} mm`, [left, bottom - em], { color: COLORS.ink });
  }

  function update(frame) {
    ({ readings, truth } = frame);
    const image = frame.inputs.video ?? null;
    shape = image ? [image.width, image.height] : VIEW;
    video.set(image);
    depth.set(readings.depth_mm);
    setText(specimen, describeSpecimen(readings));
    setData(specimen, "measured", !!readings.measured_cuts);
    gauge.repaint();
    profile.repaint();
    const inTrial = !!readings.trial;
    pencil.enabled = !!link.settings.steered && !inTrial && link.label !== "REPLAY";
    view.classList.toggle("drawable", pencil.enabled);
    for (const overlay of overlays) overlay.hidden = !!(readings.gauge_hidden || readings.trial_depths_mm);
    adjustable.hidden = autoStop.element.hidden = fresh.hidden = specimen.hidden = inTrial;
    drawAreas.element.hidden = !pencil.enabled;
    drawAreas.set(areas);
    const task = `${readings.trial}: cut ${fixed(readings.target_mm, 2)} mm deep${readings.gauge_hidden ? ", by eye" : ""}`;
    const invitation = areas ? "Drag from corner to corner of an area" : "Drag to draw a path";
    setText(hint, readings.trial_depths_mm ? "The trial is over" : inTrial ? task : pencil.enabled ? invitation : "");
    controls.hidden = link.label === "REPLAY" || !!readings.trial_depths_mm;
    setText(next, inTrial ? "This cut is finished" : "New site");
    setText(dose, readings.trial_depths_mm ? describeTrial(readings) : describeDose(readings));
    setText(profileTitle, readings.trial_depths_mm ? "The true depth of each cut, mm" : "Depth along the path, mm");
    autoStop.set(readings.auto_stop);
    const pending = Object.entries(fields).filter(([name, input]) => input.set(readings[name]));
    status.set(...advice(frame, pending.length > 0));
    // A setting that the calibration does not record could only be refused.
    [fields.power_w.element.hidden, fields.pulse_s.element.hidden] = [!readings.power_w, !readings.mode];
    fields.measured_mm.element.hidden = !!probe;
  }
  return { element, update };
}

function advice({ readings, state, commands, inputs }, editing) {
  const { target_mm: target, depth_mm: depth, firing } = readings;
  const goal = `target of ${fixed(target, 2)} mm`;
  if (readings.trial_depths_mm) {
    const [byEye, withGauge] = [readings.unassisted_rmse_mm, readings.gauge_rmse_mm].map((mm) => fixed(mm, 2));
    return ["RESULT", "good", `Your error: ${byEye} mm by eye, ${withGauge} mm with the gauge`];
  }
  if (firing && state !== "enabled") return ["RELEASE", "danger", "The beam is on without permission"];
  if (readings.near_threshold) return [inputs.footswitch?.[0] ? "RELEASE" : "LIMIT", "danger", "At the safety limit"];
  if (readings.past_target) return [firing ? "RELEASE" : "TOO DEEP", "danger", `Well past the ${goal}`];
  if (readings.at_target && firing) return ["RELEASE", "warning", `At the ${goal}`];
  if (firing) return ["FIRING", "warning", ""];
  if (editing) return ["HOLD", "warning", "Press Enter to apply what is typed"];
  if (readings.at_target) {
    const known = !readings.uncertain && Number.isFinite(depth?.value);
    return known ? ["DONE", "good", `At the ${goal}`] : ["CHECK", "warning", `It may be past the ${goal}`];
  }
  if (commands.permit?.[0] && Number.isFinite(readings.reach_mm)) {
    return ["READY", "warning", `It will stop at ${fixed(readings.reach_mm, 2)} mm, short of the ${goal}`];
  }
  if (commands.permit?.[0]) return ["READY", "", `Hold the footswitch to cut ${fixed(target, 2)} mm deep`];
  return ["HOLD", "", state === "enabled" ? "Release the footswitch" : "Guidance is not enabled"];
}

function describeSpecimen({ measured_cuts: cuts, specimen_rate: rate }) {
  if (cuts === undefined) return "";
  if (!cuts) return "Specimen not measured: softer tissue is cut deeper than shown.";
  const carried = rate === 1 ? "" : `, and taken to cut ${fixed(rate, 2)} times as fast as calibrated`;
  return `Specimen measured in ${cuts} cut${cuts > 1 ? "s" : ""}${carried}.`;
}

function describeDose({ beam_on_s, energy_j, energy_density_j_mm2, length_mm }) {
  const parts = [[beam_on_s, 2, "s on"], [energy_j, 1, "J"], [energy_density_j_mm2, 1, "J/mm²"], [length_mm, 1, "mm long"]];
  return parts.filter(([value]) => Number.isFinite(value)).map(([value, digits, unit]) => `${fixed(value, digits)} ${unit}`).join("  ·  ");
}

function describeTrial({ trial_depths_mm: depths }) {
  const list = (cuts) => cuts.map((depth_mm) => fixed(depth_mm, 2)).join(", ");
  return `By eye: ${list(depths.slice(0, depths.length / 2))} mm. With the gauge: ${list(depths.slice(depths.length / 2))} mm.`;
}

/** Blue while shallow, green around the target, amber beyond it, red at the limit, and grey where unknown. */
function depthColor(depth_mm, { target_mm, threshold_mm = Infinity }) {
  if (depth_mm === null) return COLORS.faint;
  if (depth_mm >= threshold_mm) return COLORS.danger;
  if (depth_mm > 1.1 * target_mm) return COLORS.warning;
  return depth_mm >= 0.9 * target_mm ? COLORS.good : COLORS.estimate;
}

const scaleTop = ({ target_mm, threshold_mm }) => threshold_mm ?? 1.5 * target_mm;
const box = (left, right, top, bottom) => [[left, top], [right, top], [right, bottom], [left, bottom]];

function drawMap(readings, pen, place) {
  const { map_mm: rows, map_box_mm: corners } = readings;
  if (!rows?.length) return;
  const [[left, top], [right, bottom]] = corners.map(place);
  const [x, y] = [(column) => left + (column / rows[0].length) * (right - left), (row) => top + (row / rows.length) * (bottom - top)];
  rows.forEach((depths, row) => depths.forEach((depth_mm, column) => {
    const alpha = Math.min(0.85, (3 * depth_mm) / readings.target_mm);
    fill(pen, box(x(column), x(column + 1), y(row), y(row + 1)), depthColor(depth_mm, readings), alpha);
  }));
}

/** The paper's bar: it fills upwards, and its top is the safety threshold. */
function drawGauge(readings, truth, pen, width, height, em) {
  const { depth_mm: depth, target_mm: target, threshold_mm: threshold } = readings;
  if (!depth || !target) return;
  const [left, right, top, bottom] = [width - 4.6 * em, width - 1.9 * em, 1.6 * em, height - 1.2 * em];
  const y = (depth_mm) => bottom - Math.min(depth_mm / scaleTop(readings), 1) * (bottom - top);
  fill(pen, box(left, right, top, bottom), COLORS.line);
  const filled = depth.value ?? depth.low95 ?? 0;
  fill(pen, box(left, right, y(filled), bottom), depthColor(depth.value, readings));
  if (depth.low95 !== null) {
    const [x, upper] = [right + 0.9 * em, y(depth.high95 ?? Infinity)];
    fill(pen, box(left, right, upper, y(filled)), COLORS.ink, 0.2);
    stroke(pen, [[x, upper], [x, y(depth.low95)]], { width: 2, dash: depth.high95 === null ? [4, 5] : [] });
    for (const end of [depth.low95, depth.high95]) {
      if (end !== null) stroke(pen, [[x - 0.35 * em, y(end)], [x + 0.35 * em, y(end)]]);
    }
  }
  for (const [name, depth_mm, color] of [["Target", target, COLORS.good], ["Limit", threshold, COLORS.danger]]) {
    if (!depth_mm) continue;
    stroke(pen, [[left - 0.4 * em, y(depth_mm)], [right, y(depth_mm)]], { color: COLORS.ink, width: 3 });
    label(pen, `${name} ${fixed(depth_mm, 2)}`, [left - 0.7 * em, y(depth_mm)], { color, align: "right" });
  }
  label(pen, "0", [left - 0.7 * em, bottom], { align: "right" });
  if (truth.deepest_mm > 0) {
    const [x, level] = [(left + right) / 2, y(truth.deepest_mm)];
    circle(pen, [x, level], 0.45 * em, { color: COLORS.card });
    circle(pen, [x, level], 0.3 * em, { color: COLORS.truth });
    label(pen, `● True ${fixed(truth.deepest_mm, 2)}`, [0.6 * em, bottom - 1.5 * em], { color: COLORS.truth });
  }
}

/** A section along the path: the surface is at the top, and the cut goes down. */
function drawProfile(readings, pen, width, height, em) {
  const { target_mm: target, threshold_mm: threshold } = readings;
  const depths = readings.trial_depths_mm ?? readings.profile_mm;
  if (!depths) return label(pen, readings.gauge_hidden ? "Hidden: cut by eye" : "", [width / 2, height / 2], { align: "center" });
  const [left, top, bottom] = [2.6 * em, 0.6 * em, height - 0.6 * em];
  const y = (depth_mm) => top + Math.min(depth_mm / scaleTop(readings), 1) * (bottom - top);
  const x = (index) => left + (index / depths.length) * (width - left);
  depths.forEach((depth_mm, index) =>
    fill(pen, box(x(index), x(index + 1) + 0.6, top, y(depth_mm ?? Infinity)), depthColor(depth_mm, readings)));
  for (const [depth_mm, color] of [[0, COLORS.dim], [target, COLORS.good], [threshold, COLORS.danger]]) {
    if (depth_mm === undefined) continue;
    stroke(pen, [[left, y(depth_mm)], [width, y(depth_mm)]], { color, width: 1.5, dash: depth_mm ? [6, 6] : [] });
    label(pen, fixed(depth_mm, 2), [left - 0.4 * em, y(depth_mm)], { color, align: "right" });
  }
}

const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);

/** The ends of `count` equally long pieces of a path. */
function evenly(path, count) {
  const arcs = [0];
  path.slice(1).forEach((point, index) => arcs.push(arcs[index] + distance(point, path[index])));
  return Array.from({ length: count + 1 }, (_, index) => {
    const arc = (index / count) * arcs.at(-1);
    const after = arcs.findIndex((each) => each >= arc);
    if (after <= 0) return path.at(after);
    const share = (arc - arcs[after - 1]) / (arcs[after] - arcs[after - 1]);
    return path[after].map((value, axis) => share * value + (1 - share) * path[after - 1][axis]);
  });
}

/** Mouse, stylus or finger. Short strides are dropped, so that a trembling hand does not lengthen the path. */
function drawing(video, toMm, finish) {
  let points = null;
  const pencil = { enabled: false, points: () => points ?? [] };
  const at = (event) => toMm(video.toImage(event));
  video.element.onpointerdown = (event) => {
    if (!pencil.enabled || event.button) return;
    video.element.setPointerCapture(event.pointerId);
    points = [at(event)];
  };
  video.element.onpointermove = (event) => {
    if (!points || points.length >= MOST_VERTICES || distance(at(event), points.at(-1)) < LEAST_STRIDE_MM) return;
    points.push(at(event));
    video.repaint();
  };
  video.element.onpointerup = () => {
    if (points?.length > 1) finish(points);
    points = null;
  };
  video.element.onpointercancel = () => (points = null);
  return pencil;
}

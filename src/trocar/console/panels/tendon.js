// Tendon: the tool in 3D, wanted and actual paths from above, which is also the pad to steer on, and the error.
import {
  COLORS, add, canvas, card, circle, grid, h, label, legend, norm, readout, roundStep, scene, stroke, subtract,
  toggle, trace, verdict,
} from "../static/widgets.js";

export const summary = "Steer a tendon-driven tool whose kinematics are learned, and adapt when a joint fails.";

export const css = `
  .verdict strong { font-size: 4rem; }
  .pad .canvas[data-steerable="true"] { cursor: crosshair; touch-action: none; }
  .side { display: grid; gap: 0.8rem; align-content: space-between; }
  .side label { display: flex; gap: 0.8rem; align-items: center; }
  .side input { flex: 1; min-width: 0; }
`;

const TRAIL_S = 8;
const MOST_TIPS_DRAWN = 4000;
const PAD_REACH_MM = 10;
// A drag counts as a hand's motion at life size, taking the CSS pixel's nominal 96 to the inch.
const MM_PER_PIXEL = 25.4 / 96;
const MM_PER_WHEEL_STEP = 1;

export function mount(link) {
  return link.specs.progress ? mountCollection(link) : mountSteering(link);
}

/** `trocar tendon collect`: the tips so far, and how much of the plan is done. */
function mountCollection(link) {
  const [status, tips] = [verdict(), []];
  const speed = readout("Tip speed", { ...link.specs.tip_speed_mm_s, digits: 0 });
  const { element: cloud, view, repaint } = scene((draw) => {
    draw.line(tips, { color: COLORS.estimate, width: 1 });
    if (tips.length) draw.marker(tips.at(-1), { color: COLORS.good, size: 0.4 * draw.em });
  }, { azimuth: -0.5, elevation: 0.35 });
  const element = grid({ rows: "3fr 1fr" }, card("Tracked tips", cloud), grid({ columns: "2fr 1fr" }, status, card("Motion", speed)));

  function update({ state, readings, inputs, jumped }) {
    if (jumped) tips.length = 0;
    if (inputs.tip && !(tips.length && norm(subtract(inputs.tip, tips.at(-1))) < view.radius / 50)) {
      if (!tips.length) Object.assign(view, { center: inputs.tip, radius: PAD_REACH_MM });
      if (tips.push(inputs.tip) > MOST_TIPS_DRAWN) tips.shift();
      view.radius = Math.max(view.radius, norm(subtract(inputs.tip, view.center)));
    }
    const turned = readings.cut_short ? `, and ${readings.cut_short} turned back at the workspace's edge` : "";
    const done = `${Math.floor(100 * (readings.progress ?? 0))}% of the moves are made${turned}`;
    if (readings.progress === 1) status.set("COLLECTED", "good", "The terminal names the log, and the command that fits it");
    else if (state === "enabled") status.set("COLLECTING", "good", done);
    else status.set("HOLDING", "", readings.progress ? done : "Keep the tool's ranges clear, then enable");
    speed.set(readings.tip_speed_mm_s ?? { value: null, reason: "No tip" });
    repaint();
  }
  return { element, update };
}

function mountSteering(link) {
  const shown = { readings: {}, truth: {}, trail: [], enabled: false };
  const status = verdict();
  const error = readout("Tracking error", { ...link.specs.error_mm, digits: 2 });
  const errors = trace({ seconds: 20, minSpan: 1, include: [0], series: [{}, { color: COLORS.warning, width: 1.5 }] });
  const [tool, pad, controls] = [toolView(shown), padView(shown, link), controlsCard(link, error)];
  const truthKey = legend({ Truth: COLORS.truth });
  const padCard = card(["From above", legend({ Wanted: COLORS.good, Measured: COLORS.estimate })], pad);
  padCard.classList.add("pad");
  const element = grid(
    { rows: "3fr 2fr", upright: { rows: "1fr 16rem" } },
    grid({ columns: "1fr 1fr 24rem", upright: { columns: "1fr 1fr", rows: "1fr 19rem", wide: 3 } }, card(["Tool", h("span.legend", {}, legend({ Model: COLORS.ink }), truthKey)], tool), padCard, controls),
    grid(
      { columns: "29rem 1fr" },
      status,
      card(["Error, mm", legend({ "From the target": COLORS.estimate, "From the calibration": COLORS.warning })], errors),
    ),
  );

  function update({ time_s, state, readings, inputs, truth, jumped }) {
    const trail = jumped ? [] : shown.trail.filter((each) => each.time_s > time_s - TRAIL_S);
    trail.push({ time_s, wanted: readings.wanted_mm, measured: isWild(inputs.tip, readings) ? trail.at(-1)?.measured : inputs.tip });
    Object.assign(shown, { readings, truth: truth ?? {}, trail, enabled: state === "enabled" });
    truthKey.hidden = !shown.truth.shape_mm;
    status.set(...describe(shown));
    error.set(readings.error_mm ?? { value: null, reason: "Not moving" });
    errors.push(time_s, [readings.error_mm, shown.enabled && readings.adapting ? readings.change_mm : null]);
    for (const part of [tool, pad, controls]) part.update(readings, shown.enabled);
  }
  return { element, update };
}

/** A lone outlier would scribble over the trail, and shrink the view from above for good. */
function isWild(tip, { tip_mm: modelled, tolerance_mm, in_doubt }) {
  return tip && modelled?.value && !in_doubt && norm(subtract(tip, modelled.value)) > tolerance_mm + modelled.radius95;
}

function describe({ readings, enabled }) {
  const change = readings.diagnosis || "the tool is no longer as it was calibrated";
  if (readings.in_doubt) return [enabled ? "CHECKING" : "SHIFTED", "danger", "The tracked tip is not where the model has it"];
  if (!enabled) return ["HOLDING", "", readings.tip_mm?.reason || "Motion is not enabled"];
  if (readings.error_mm > readings.tolerance_mm) return ["OFF PATH", "danger", "The tip is far from its target"];
  if (readings.changed) return [readings.adapting ? "ADAPTING" : "CHANGED", "warning", change];
  if (!readings.teleoperating) return ["TRACKING", "good", `Following the ${readings.laps === null ? "goal" : "path"}`];
  return readings.clutch ? ["STEERING", "good", "Let go to clutch"] : ["CLUTCHED", "", "Drag on the view from above to steer"];
}

function toolView(shown) {
  let framed = false;
  const { element, view, repaint } = scene((draw) => {
    const { readings: { shape_mm: shape, tip_mm: tip }, truth, trail } = shown;
    if (shape) draw.grid(shape[0], roundStep(view.radius / 5), 6);
    draw.line(trail.map((each) => each.measured), { color: COLORS.estimate, width: 1.5 });
    draw.line(trail.map((each) => each.wanted), { color: COLORS.good, width: 2 });
    draw.line(shape ?? [], { width: 0.5 * draw.em });
    draw.line(truth.shape_mm ?? [], { color: COLORS.truth, width: 0.14 * draw.em });
    for (const joint of truth.shape_mm ?? []) draw.marker(joint, { color: COLORS.truth, size: 0.16 * draw.em });
    draw.ball(tip?.value, tip?.radius95, { color: COLORS.estimate, alpha: 0.35, width: 1 });
  }, { azimuth: -0.5, elevation: 0.35 });

  function update({ shape_mm: shape }) {
    if (shape && !framed) {
      const whole = subtract(shape.at(-1), shape[0]);
      Object.assign(view, { center: add(shape[0], whole, 0.5), radius: Math.max(0.62 * norm(whole), PAD_REACH_MM) });
      framed = true;
    }
    repaint();
  }
  return { element, update };
}

/** Holding the button down engages the clutch; the wheel then moves along z. */
function padView(shown, link) {
  let [middle, reach, height_mm] = [null, PAD_REACH_MM, 0];
  const { element, repaint } = canvas((pen, width, height) => {
    if (!middle) return;
    const scale = Math.min(width, height) / (2 * reach);
    const at = (point) => point && [width / 2 + scale * (point[0] - middle[0]), height / 2 - scale * (point[1] - middle[1])];
    const step = roundStep(reach / 3);
    for (const ring of [1, 2]) circle(pen, at(middle), ring * step * scale, { color: COLORS.line, alpha: 0, width: 1 });
    label(pen, `${step} mm rings, x right, y up`, [0, height - 10]);
    for (const [name, color, size] of [["wanted", COLORS.good, 7], ["measured", COLORS.estimate, 4]]) {
      const points = shown.trail.map((each) => at(each[name]));
      stroke(pen, points, { color, width: size / 2.4 });
      if (points.at(-1)) circle(pen, points.at(-1), size, { color });
    }
  });

  const steer = (event) => link.act("pointer", [MM_PER_PIXEL * event.clientX, -MM_PER_PIXEL * event.clientY, height_mm]);
  let held = null;
  element.onpointerdown = (event) => {
    if (element.dataset.steerable !== "true") return;
    element.setPointerCapture((held = event.pointerId));
    link.act("pointer", null); // In case the last release was lost.
    steer(event);
  };
  element.onpointermove = (event) => event.pointerId === held && steer(event);
  element.onwheel = (event) => {
    if (held === null) return;
    event.preventDefault();
    height_mm -= Math.sign(event.deltaY) * MM_PER_WHEEL_STEP;
    steer(event);
  };
  element.onlostpointercapture = () => {
    held = null;
    link.act("pointer", null);
  };

  function update(readings) {
    element.dataset.steerable = shown.enabled && !!readings.teleoperating && link.label !== "REPLAY";
    const { wanted, measured } = shown.trail.at(-1);
    middle ??= link.settings.circle?.centre_mm ?? measured;
    for (const point of middle ? [wanted, measured].filter(Boolean) : []) {
      reach = Math.max(reach, ...[0, 1].map((axis) => 1.15 * Math.abs(point[axis] - middle[axis])));
    }
    repaint();
  }
  return { element, update };
}

function controlsCard(link, error) {
  const adapt = toggle("Adaptation", (on) => link.act("adapt", on));
  const teleoperate = toggle("Teleoperate", (on) => link.act("teleoperate", on));
  const scale = h("input", { type: "range", min: 0.05, max: Math.max(1, link.settings.scale ?? 0), step: 0.05, ariaLabel: "Scale" });
  scale.oninput = () => link.act("scale", scale.valueAsNumber);
  const ratio = h("span");
  const forget = h("button", { onclick: () => link.act("forget") }, "Forget what was learned");
  const accept = h("button", { onclick: () => link.act("accept"), title: "Only if the tracker is in its place" }, "Accept the change");
  const inputs = h(".side", { inert: link.label === "REPLAY" }, accept, h(".row", {}, adapt, teleoperate), h("label", {}, "Scale", scale, ratio), forget);

  function update(readings, enabled) {
    adapt.set(readings.adapting);
    teleoperate.set(readings.teleoperating);
    accept.hidden = !readings.in_doubt || enabled;
    forget.hidden = !accept.hidden;
    if (!scale.matches(":active") && readings.scale) scale.value = readings.scale;
    ratio.textContent = readings.scale?.toFixed(2) ?? "";
  }
  return { element: card("Control", h(".side", { style: { flex: 1, minHeight: 0, overflowY: "auto" } }, error, inputs)), update };
}

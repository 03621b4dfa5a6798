// Scan: the arm over the surface, the force, the map of what is covered, the live image and the growing volume.
import {
  COLORS, add, card, grid, h, legend, norm, numberField, picture, readout, scene, sentence, setText, stroke, subtract,
  toggle, trace, unit, verdict,
} from "../static/widgets.js";
import { CELL_COLORS, completion, isHeld, mapCard, surfaceAt } from "./scan_map.js";

export const summary = "Sweep an ultrasound probe over soft, curved tissue at a set force, and build the volume.";

export const css = `
  .modes button { padding: 0.35rem 0.7rem; }
  .modes button[aria-pressed="true"] { outline: 2px solid ${COLORS.estimate}; }
  .force { display: flex; flex: 1; gap: 1rem; min-height: 0; }
  .force .numbers { display: grid; flex: none; grid-template-columns: 11rem 11rem; align-content: space-evenly; gap: 0 0.6rem; }
  .force .field { display: flex; grid-column: span 2; align-items: center; gap: 0.6rem; white-space: nowrap; }
  .force .field input { width: 5rem; margin: 0; }
  .phase .verdict strong { font-size: 4.4rem; }
  .map > .legend { gap: 0 0.8rem; color: var(--dim); font-size: 0.9rem; }
  .map.drawing .canvas { cursor: crosshair; }
  .map .canvas { touch-action: none; }
  .map.draggable .canvas { cursor: grab; }
  .camera.choosing .canvas { cursor: crosshair; }
  .section { display: flex; gap: 0.6rem; align-items: center; white-space: nowrap; }
  .section input { flex: 1; min-width: 0; }
`;

const MODES = { sweep: "Sweep", hover: "Hover", touch: "Touch", press: "Press", "hands-on": "Hands-on" };
const PHASES = {
  idle: ["HELD", "", "The arm holds still"],
  hover: ["HOVER", "", "Clear of the tissue"],
  approach: ["APPROACH", "warning", "Coming down along the normal"],
  load: ["LOAD", "warning", "Building up the force, and learning the stiffness"],
  sweep: ["SWEEP", "good", "Following the plan"],
  touch: ["TOUCH", "good", "On the recovered surface"],
  press: ["PRESS", "good", "Holding the force on one spot"],
  "hands-on": ["HANDS-ON", "good", "Lead the probe; force and axis are kept for you"],
  zero: ["ZERO", "good", "Just clear for a moment, to check the force sensor and the tissue's place"],
  lift: ["LIFT", "danger", "Unloading along the probe's axis"],
};
const PROBE_SHOWN_MM = 45;
const SHOWN_CELLS = 24;
const REFRAMED_MM = 10;

export function mount(link) {
  const parts = [phaseCard(link), forceCard(link), armCard(), mapCard(link), imageCard(), volumeCard(link)];
  const camera = link.specs.path_shares && cameraCard(link);
  const upright = { columns: "1fr 1fr", rows: "1fr 1fr" };
  const element = grid(
    { rows: "minmax(14rem, 4fr) 7fr", upright: { rows: "28rem 1fr" } },
    grid({ columns: "35rem 1fr", upright: { columns: "1fr", rows: "1fr 1fr" } }, ...parts.slice(0, 2)),
    camera
      ? grid({ columns: "8fr 7fr 4fr 6fr", upright }, camera, parts[3], grid({ rows: "1fr 1fr" }, parts[2], parts[4]), parts[5])
      : grid({ columns: "7fr 6fr 3fr 5fr", upright }, ...parts.slice(2)),
  );
  if (camera) parts.push(camera);
  return { element, update: (frame) => parts.forEach((part) => part.update(frame)) };
}

function phaseCard(link) {
  const phase = verdict();
  const buttons = Object.entries(MODES).map(([mode, text]) => h("button", { onclick: () => link.act("mode", mode) }, text));
  const camera = h("button", { hidden: !link.controls?.camera, onclick: () => link.operate("camera", true) }, "New surface");
  const modes = h(".row.modes", { inert: link.label === "REPLAY" }, ...buttons, camera);
  function update({ readings }) {
    const [word, tone, reason] = PHASES[readings.phase] ?? PHASES.idle;
    phase.set(word, tone, ["hover", "idle"].includes(readings.phase) && readings.progress === 1 ? completion(readings) : reason);
    Object.keys(MODES).forEach((mode, index) => (buttons[index].ariaPressed = String(readings.mode === mode)));
    camera.disabled = readings.phase !== "hover" && readings.phase !== "idle";
  }
  const element = grid({ rows: "1fr auto" }, phase, modes);
  element.classList.add("phase");
  return { element, update };
}

function forceCard(link) {
  const history = trace({ series: [{ color: COLORS.truth, width: 1.5 }, {}], seconds: 20, include: [0] });
  const force = readout("Force", { ...link.specs.force_n, digits: 2 });
  const stiffness = readout("Stiffness", { ...link.specs.stiffness_n_mm, digits: 2 });
  const truthKey = legend({ Truth: COLORS.truth });
  const keys = h("span.legend", {}, legend({ "Measured, 95% band": COLORS.estimate }), truthKey);
  const setForce = numberField("Set force, N", (force_n) => link.act("force", force_n));
  const range = setForce.element.appendChild(h("span.note"));
  function update(frame) {
    const { time_s, readings, truth } = frame;
    setForce.set(readings.set_force_n, isHeld(frame));
    setText(range, !readings.max_force_n ? "" : isHeld(frame) ? `Up to ${readings.max_force_n}` : "Pause first");
    const levels = [{ value: readings.set_force_n }, { value: readings.stop_force_n, color: COLORS.danger, label: "Stop" }];
    history.push(time_s, [truth.force_n, readings.force_n], { levels });
    truthKey.hidden = truth.force_n === undefined;
    force.set(readings.force_n);
    stiffness.set(readings.stiffness_n_mm);
  }
  return { element: card(["Force, N", keys], h(".force", {}, history, h(".numbers", {}, force, stiffness, setForce))), update };
}

/** A click chooses the region. Once there is one, that takes a button first, since it starts a new volume. */
function cameraCard(link) {
  let [readings, shown, isFree, again, asked] = [{}, null, false, false, null];
  const view = picture({
    overlay(pen, toScreen) {
      if (!shown) return;
      const at = ([across, down]) => toScreen([across * shown.width, down * shown.height]);
      if (!readings.path_shares || readings.drawn_keep_outs) return; // It is the plan as it was at the click.
      stroke(pen, readings.path_shares.map(at), { color: "#000a", width: 4 });
      stroke(pen, readings.path_shares.map(at), { color: COLORS.estimate, width: 2 });
    },
  });
  const isChoosing = () => isFree && (again || !readings.path_shares);
  const radiusText = h("span");
  const radius = h("input", { type: "range", min: 3, max: 80, ariaLabel: "Radius of the region" });
  const anew = toggle("New region", (on) => (again = on));
  const controls = h(".section", { inert: link.label === "REPLAY" }, radiusText, radius, anew.element);
  const hint = h("span.legend.hint");
  const element = card(["Camera", hint], view, controls);
  element.classList.add("camera");
  view.element.onclick = (event) => {
    if (!isChoosing() || !shown) return;
    const [column, row] = view.toImage(event);
    const shares = [column / shown.width, row / shown.height];
    if (!shares.every((share) => share >= 0 && share <= 1)) return;
    link.act("region", [...shares, radius.valueAsNumber]);
    again = false;
  };
  function update(frame) {
    ({ readings } = frame);
    shown = frame.inputs.picture;
    isFree = isHeld(frame) && link.label !== "REPLAY";
    again &&= isFree;
    if (readings.radius_mm && (asked !== readings.radius_mm || !isChoosing())) {
      radius.max = Math.max(radius.max, readings.radius_mm);
      radius.value = asked = readings.radius_mm;
    }
    radius.disabled = !isChoosing();
    anew.set(again);
    anew.element.disabled = !isFree || !readings.path_shares;
    element.classList.toggle("choosing", isChoosing());
    setText(radiusText, `Radius ${radius.value} mm`);
    const followed = readings.shift_mm ? `Followed ${norm(readings.shift_mm).toFixed(1)} mm` : "";
    setText(hint, readings.asked ? "Planning" : isChoosing() ? "Click the middle of the region" : followed);
    view.set(shown);
  }
  return { element, update };
}

function armCard() {
  let [readings, whole, framed, framedAt] = [{}, false, null, [0, 0, 0]];
  const view = scene((draw) => {
    const { surface_mm: points, coverage_map: cells, arm_mm: arm } = readings;
    if (whole) draw.grid([0, 0, 0], 100, 12);
    if (points && cells) drawSurface(draw, points, cells);
    if (!arm) return;
    const [flange, tip] = arm.slice(-2);
    draw.line(arm.slice(0, -1), { color: COLORS.dim, width: Math.max(2, 45 * draw.scale) });
    for (const joint of arm.slice(1, -2)) draw.ball(joint, 30, { color: COLORS.faint });
    draw.line([flange, tip], { color: COLORS.dim, width: Math.max(2, 3 * draw.scale) });
    const along = (length) => add(tip, unit(subtract(flange, tip)), length);
    const thickness = readings.probe_thickness_mm;
    draw.line([along(thickness / 2), along(PROBE_SHOWN_MM)], { color: COLORS.ink, width: Math.max(3, thickness * draw.scale) });
  }, { elevation: 0.55 });
  const wholeArm = toggle("Whole arm", (on) => wholeArm.set((whole = on)));
  wholeArm.element.classList.add("local");

  function update(frame) {
    ({ readings } = frame);
    const middle = readings.surface_mm && surfaceAt(readings.surface_mm, [0.5, 0.5]);
    if (middle && (framed !== whole || norm(subtract(middle, framedAt)) > REFRAMED_MM)) {
      [framed, framedAt] = [whole, middle];
      const radius = whole ? 0.85 * norm(middle) : 0.36 * readings.map_side_mm;
      view.rehome({ radius, center: whole ? add([0, 0, 0.5 * radius], middle, 0.5) : middle });
    }
    view.repaint();
  }
  return { element: card(["Arm and surface", wholeArm], view), update };
}

function drawSurface(draw, points, cells) {
  const [vertices, faces, colors] = [[], [], []];
  const cell = (index) => Math.floor(((index + 0.5) * cells.length) / SHOWN_CELLS);
  for (let row = 0; row <= SHOWN_CELLS; row++) {
    for (let column = 0; column <= SHOWN_CELLS; column++) {
      const corner = vertices.push(surfaceAt(points, [row / SHOWN_CELLS, column / SHOWN_CELLS])) - 1;
      const kind = Math.max(row, column) < SHOWN_CELLS && cells[cell(row)][cell(column)];
      if (!kind) continue;
      faces.push([corner, corner + SHOWN_CELLS + 1, corner + SHOWN_CELLS + 2, corner + 1]);
      colors.push(CELL_COLORS[kind]);
    }
  }
  draw.mesh(vertices, faces, { color: (face) => colors[face] });
}

function imageCard() {
  const image = picture();
  return { element: card("Live image", image), update: ({ inputs }) => image.set(inputs.image) };
}

function volumeCard(link) {
  const [level, upright] = [picture({ empty: "No volume" }), picture({ empty: "" })];
  const shown = h("span");
  const depth = h("input", { type: "range", min: 0, max: 40, value: 15, ariaLabel: "Depth of the level section" });
  depth.oninput = () => link.act("section", depth.valueAsNumber);
  const slider = h(".section", { inert: link.label === "REPLAY" }, shown, depth);
  function update({ readings }) {
    level.set(readings.level);
    upright.set(readings.upright);
    slider.hidden = readings.section_mm === undefined;
    if (document.activeElement !== depth && !slider.hidden) depth.value = readings.section_mm;
    setText(shown, `Level, ${readings.section_mm} mm down`);
  }
  const keys = h("span.legend", {}, "level and upright sections");
  const sections = grid({ rows: "8fr 5fr" }, level, upright);
  Object.assign(sections.style, { flex: 1, minHeight: 0, gap: "0.3rem" });
  return { element: card(["Volume", keys], sections, slider, link.products?.includes("volume.mha") ? saveButton(link) : null), update };
}

function saveButton(link) {
  const [button, note] = [h("button.local", {}, "Save volume"), h("span.note", { role: "status" })];
  button.onclick = async () => {
    button.disabled = true;
    setText(note, "Building it…");
    setText(note, await link.save("volume.mha").then((notes) => ["Saved.", ...notes].join(" "), ({ message }) => sentence(message)));
    button.disabled = false;
  };
  return h(".row", {}, button, note);
}

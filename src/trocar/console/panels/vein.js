// Vein: the step in progress, the near-infrared view with its map and site, the duplex view, and the force.
import {
  COLORS, card, circle, grid, h, label, legend, picture, readout, setText, stroke, toggle, trace, verdict,
} from "../static/widgets.js";

export const summary = "Find a vein in near-infrared and ultrasound, follow it as the arm moves, and draw blood.";

export const css = `
  .steps { display: flex; gap: 0.25rem; margin: 0; padding: 0; list-style: none; }
  .steps li { flex: 1 1 auto; padding: 0.25rem 0; border-radius: 0.3rem; background: ${COLORS.card}; color: ${COLORS.dim};
    font-size: 0.8rem; text-align: center; }
  .steps li[aria-current="step"] { background: ${COLORS.estimate}; color: #000; font-weight: 600; }
  .brief .verdict strong { font-size: 2.4rem; }
  .sizes { display: grid; grid-template-columns: 1fr 1fr; gap: 0.5rem; }
  .card > .legend { flex: none; flex-wrap: wrap; gap: 0 0.8rem; margin: 0; }
  .infrared.clickable .canvas { cursor: crosshair; }
`;

const STEPS = {
  map: ["MAP", "", "The robot proposes the ring. Enable accepts it, or click a vein"],
  place: ["PLACE", "", "Moving over the site"],
  land: ["LAND", "", "Lowering the probe"],
  confirm: ["CONFIRM", "", "Making sure of a vein"],
  align: ["ALIGN", "warning", "Putting the needle on its line"],
  insert: ["INSERT", "warning", "Advancing until the wall gives"],
  check: ["CHECK", "warning", "Trying for blood"],
  draw: ["DRAW", "good", "Drawing blood"],
  infuse: ["INFUSE", "good", "Infusing"],
  withdraw: ["WITHDRAW", "", "Along the needle's axis"],
  lift: ["LIFT", "", "Lifting the probe"],
  dispose: ["DISPOSE", "", "Changing the needle"],
  done: ["DONE", "good", "The needle has been disposed of"],
};
const ASIDE = {
  follow: ["FOLLOW", "good", "Keeping the probe over the vein"],
  held: ["HELD", "warning", "The robot stands still. Once its encoders work, press Retract"],
};
const KINDS = { vein: "#4fd8ff", artery: "#ff6ad5", unknown: "#ffd24f" };
const DOPPLER = { "Flow towards": "#e02020", "Flow away": "#2050ff" };
const MOVING_MM_S = 8;

export function mount(link) {
  const advising = link.settings.mode === "advice";
  const [step, duplex, sizes] = [stepCard(advising), duplexCard(), sizesCard(link.specs, advising)];
  const robot = advising ? [] : [infraredCard(link), forceCard(link.specs), buttons(link)];
  const [infrared, force, controls] = robot;
  const element = advising
    ? grid({ columns: "3fr 2fr" }, duplex, grid({ rows: "1fr auto" }, step, sizes))
    : grid(
      { rows: "7.5rem 1fr" },
      grid({ columns: "1fr auto" }, step, controls),
      grid(
        { columns: "1fr 1fr 1fr", upright: { columns: "1fr 1fr", rows: "3fr 2fr", wide: 3 } },
        infrared,
        duplex,
        grid({ rows: "1fr auto", upright: { columns: "1fr 1fr", rows: "1fr" } }, force, sizes),
      ),
    );
  return { element, update: (frame) => [step, duplex, sizes, ...robot].forEach((part) => part.update(frame)) };
}

function stepCard(advising) {
  const word = verdict();
  const items = Object.keys(STEPS).map((name) => h("li", {}, name));
  function update({ readings, state }) {
    const { step, doubt, advice } = readings;
    const [text, tone, reason] = STEPS[step] ?? ASIDE[step] ?? [];
    const enabled = state === "enabled";
    if (!step) word.set("WAIT");
    else if (advising && advice && enabled) word.set("VEIN", "good", advice);
    else if (advising) word.set("WAIT", "", doubt || "enable to be advised");
    else if (step === "held") word.set(text, tone, reason);
    else if (step === "map" && readings.awaits_again) word.set(text, "", "A needle has been used. Another must be asked for");
    else if (step === "map" && !readings.site_px) word.set(text, "", "Mapping the veins. Click one to choose the site");
    else if (step === "map" && readings.site_is_clicked) word.set(text, "", "You chose the ring. Enable accepts it");
    else word.set(text, enabled ? tone : "", ["confirm", "align", "insert"].includes(step) && doubt ? doubt : reason);
    items.forEach((item) => (item.ariaCurrent = item.textContent === step ? "step" : null));
  }
  if (advising) return { element: word.element, update };
  const element = grid({ rows: "1fr auto" }, word, h("ol.steps", {}, ...items));
  element.classList.add("brief");
  return { element, update };
}

function buttons(link) {
  const onPhantom = !!link.controls?.move;
  const moving = toggle("Move the arm", (on) => link.operate("move", on ? MOVING_MM_S : 0));
  const jerk = h("button", { onclick: () => link.operate("jerk", true) }, "Jerk the arm");
  const automatic = h("button", { onclick: () => link.act("site", null) }, "Automatic site");
  const next = h("button", { onclick: () => link.act("next") }, "Next patient");
  const again = h("button", { onclick: () => link.act("again") }, "Another needle");
  const retract = h("button", { onclick: () => link.act("retract") }, "Retract");
  const element = grid({ columns: "auto auto auto", rows: "none" }, automatic, again, next, retract, ...(onPhantom ? [moving, jerk] : []));
  element.inert = link.label === "REPLAY";
  function update({ readings, truth }) {
    moving.set(truth.arm_speed_mm_s === MOVING_MM_S);
    automatic.disabled = readings.step !== "map";
    again.disabled = readings.step !== "map" || !readings.awaits_again;
    retract.disabled = readings.step !== "held";
    next.disabled = readings.step !== "map" && readings.step !== "done";
  }
  return { element, update };
}

const centred = ([column, row]) => [column + 0.5, row + 0.5];

function infraredCard(link) {
  let readings = {};
  const view = picture({
    overlay(pen, toScreen, scale, em) {
      const [suitability, inReach] = [readings.vein_suitability ?? [], readings.vein_in_reach ?? []];
      const isOut = (index) => inReach[index] === 0;
      const best = Math.max(...suitability.filter((_, index) => !isOut(index)));
      const color = (index) => (isOut(index) ? COLORS.dim : suitability[index] > best / 2 ? COLORS.good : KINDS.vein);
      readings.veins_px?.forEach((point, index) => circle(pen, toScreen(centred(point)), scale, { color: color(index) }));
      if (!readings.site_px) return;
      const [site, behind] = readings.site_px.map((point) => toScreen(centred(point)));
      stroke(pen, [behind, site], { color: COLORS.warning, width: 3 });
      const radius = readings.site_radius_px ? readings.site_radius_px * scale : 0.6 * em;
      circle(pen, site, radius, { color: COLORS.warning, alpha: 0, width: 3 });
      const whose = readings.site_is_clicked ? "your site" : "proposed";
      label(pen, whose, [site[0], site[1] + radius + 0.8 * em], { color: COLORS.warning, align: "center" });
    },
  });
  const element = card("Near-infrared", view, legend({ Suitable: COLORS.good, Vein: KINDS.vein, "Out of reach": COLORS.dim }));
  element.classList.add("infrared");
  const clickable = () => readings.step === "map" && link.label !== "REPLAY";
  view.element.onclick = (event) => clickable() && link.act("site", view.toImage(event));
  function update(frame) {
    ({ readings } = frame);
    element.classList.toggle("clickable", clickable());
    view.set(frame.inputs.left);
  }
  return { element, update };
}

/** The port `outlines` has four numbers for each corner: its outline, that one's kind, its column and its row. */
function outlinesIn(numbers) {
  const outlines = [];
  for (let start = 0; start < numbers.length; start += 4) {
    const [outline, kind, ...corner] = numbers.slice(start, start + 4);
    (outlines[outline] ??= { kind: Object.keys(KINDS)[kind - 1], points: [] }).points.push(corner);
  }
  return outlines;
}

function duplexCard() {
  let [readings, outlines] = [{}, []];
  const view = picture({
    overlay(pen, toScreen, scale, em) {
      const at = (point) => toScreen(centred(point));
      for (const { kind, points } of outlinesIn(outlines)) {
        const line = points.map(at);
        stroke(pen, [...line, line[0]], { color: KINDS[kind], width: 2, dash: kind === "unknown" ? [5, 4] : [] });
        // On its own outline, where it cannot be taken for a neighbour's.
        const [xs, ys] = [0, 1].map((axis) => line.map((point) => point[axis]));
        const under = [(Math.min(...xs) + Math.max(...xs)) / 2, Math.max(...ys) + 0.3 * em];
        label(pen, kind, under, { color: KINDS[kind], align: "center" });
      }
      if (readings.aim_px) circle(pen, at(readings.aim_px), 0.35 * em, { color: COLORS.good, alpha: 0, width: 2 });
      if (readings.echo_px) circle(pen, at(readings.echo_px), 0.6 * em, { color: COLORS.warning, alpha: 0, width: 2 });
      if (readings.tip_px?.[1] > 0) {
        stroke(pen, [at([readings.tip_px[0], 0]), at(readings.tip_px)], { color: COLORS.ink, width: 3 });
      }
    },
  });
  function update(frame) {
    [readings, outlines] = [frame.readings, frame.inputs.outlines ?? []];
    view.set(frame.inputs.ultrasound);
  }
  return { element: card("Duplex", view, legend({ Aim: COLORS.good, Needle: COLORS.ink, "Its echo": COLORS.warning, ...DOPPLER })), update };
}

function forceCard(specs) {
  const history = trace({ seconds: 10, include: [0, 1] });
  const update = ({ time_s, readings }) =>
    history.push(time_s, [readings.force_n], { shade: ["draw", "infuse"].includes(readings.step) ? COLORS.good : null });
  return { element: card(`Needle force, ${specs.force_n.unit}`, history), update };
}

function sizesCard(specs, advising) {
  const sizes = { diameter_mm: readout("Diameter", specs.diameter_mm), depth_mm: readout("Depth of centre", specs.depth_mm) };
  const tally = h("span.legend.tally");
  function update({ readings }) {
    for (const [name, size] of Object.entries(sizes)) size.set(readings[name]);
    const [drawn, infused] = [readings.drawn_ul, readings.infused_ul].map((volume) => Math.max(0, Math.round(volume)));
    const counted = !advising && readings.step;
    setText(tally, counted ? `Attempts ${readings.attempts} · drawn ${drawn} µl · infused ${infused} µl` : "");
  }
  return { element: card(["Vein", tally], h(".sizes", {}, ...Object.values(sizes))), update };
}

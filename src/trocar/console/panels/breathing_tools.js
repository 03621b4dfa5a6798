// Breathing's tracked tools: the picture in which the target is clicked, and the view down the needle.
import {
  COLORS, canvas, card, circle, h, holdButton, label, legend, picture, readout, sentence, setData, setText, stroke,
} from "../static/widgets.js";

export const css = `
  .ultrasound .canvas { cursor: crosshair; }
  .ultrasound .note { flex: none; min-height: 2.5em; color: var(--warning); font-size: 1.2rem; }
  .ultrasound .note[data-seen="true"] { color: var(--dim); }
  .sights { display: flex; flex: 1; gap: 1rem; min-height: 0; }
  .ranges { display: grid; flex: none; align-content: space-between; width: 12rem; }
  .ranges .large .value { font-size: 3.6rem; }
  .ranges .value { font-size: 2.2rem; }
  @media (orientation: portrait) { .ranges { grid-template-columns: 1fr 1fr; column-gap: 1rem; width: 25rem; } }
  .hand { display: grid; grid-template-columns: repeat(6, auto); gap: 0.3rem; }
  .hand .hold { padding: 0.3rem; font-size: 1rem; }
`;

const REACH = 2; // Of the tolerance.
const STEERING_MM_S = 4;
const ADVANCING_MM_S = 15;

export function ultrasoundCard(link) {
  let [readings, size] = [{}, null];
  const view = picture({ overlay(pen, toScreen, scale, em) {
    const seen = readings.seen_px;
    if (!seen?.value) return;
    // The ring stands clear of the target, so that the eye can check it.
    const at = toScreen(seen.value.map((pixel) => pixel + 0.5));
    circle(pen, at, seen.radius95 * scale + 2 * em, { color: COLORS.estimate, alpha: 0, width: 3 });
    circle(pen, at, 0.15 * em, { color: COLORS.estimate });
  } });
  const note = h(".note");
  view.element.onpointerdown = (event) => {
    if (event.button !== 0 || link.label === "REPLAY" || !Number.isFinite(readings.picture_s) || !size) return;
    const pixel = view.toImage(event);
    const inside = pixel.every((value, axis) => value >= 0 && value <= size[axis]);
    if (inside) link.act("follow", [...pixel.map((value) => value - 0.5), readings.picture_s]);
  };
  const forget = h("button", { onclick: () => link.act("follow", null), hidden: link.label === "REPLAY" }, "Stop following");
  const element = card("Ultrasound", view, note, forget);
  element.classList.add("ultrasound");

  function update(frame) {
    readings = frame.readings;
    const image = frame.inputs.ultrasound;
    size = image?.url ? [image.width, image.height] : null;
    view.set(image);
    setText(note, sentence(readings.seen_px?.reason || (readings.seen_px ? "Following. Click to choose again" : "")));
    setData(note, "seen", !!readings.seen_px?.value);
    forget.disabled = !readings.click;
  }
  return { element, update };
}

/** Seen down the needle, whose line is the centre: steer until the ring is there, and the target comes to it. */
export function bullseyeCard(link) {
  let [readings, open] = [{}, false];
  const eye = canvas((pen, width, height, em) => {
    const { across_mm: target, aim_across_mm: aim, tolerance_mm: tolerance } = readings;
    const [centre, rim] = [[width / 2, height / 2], Math.min(width, height) / 2 - 0.6 * em];
    if (!tolerance || rim <= 0) return;
    const scale = rim / (REACH * tolerance);
    // What lies beyond the rim stays on it, and still says which way to steer.
    const place = ([right, up]) => {
      const shrink = Math.min(scale, rim / Math.hypot(right, up));
      return [centre[0] + shrink * right, centre[1] - shrink * up];
    };
    circle(pen, centre, rim, { color: COLORS.line, alpha: 0.3, width: 2 });
    circle(pen, centre, scale * tolerance, { color: open ? COLORS.good : COLORS.faint, alpha: open ? 0.35 : 0.1, width: 0.3 * em });
    for (const [x, y] of [[rim, 0], [0, rim]]) {
      stroke(pen, [[centre[0] - x, centre[1] - y], [centre[0] + x, centre[1] + y]], { color: COLORS.dim });
    }
    label(pen, `${tolerance} mm`, [centre[0] + scale * tolerance + 0.5 * em, centre[1] + em]);
    if (!target?.value) return;
    circle(pen, place(target.value), Math.min(rim, scale * target.radius95), { color: COLORS.estimate, alpha: 0.35 });
    circle(pen, place(target.value), 0.6 * em, { color: COLORS.estimate });
    if (aim) circle(pen, place(aim), 1.3 * em, { color: COLORS.warning, alpha: 0, width: 0.35 * em });
  });
  const numbers = {
    miss_mm: readout("Miss", { ...link.specs.miss_mm, large: true }),
    advance_mm: readout("To go", { ...link.specs.advance_mm, large: true, digits: 0 }),
    distance_mm: readout("Tip to target", link.specs.distance_mm),
    final_error_mm: readout("Final error", link.specs.final_error_mm),
  };
  const placed = h("button", { onclick: () => link.act("placed"), hidden: link.label === "REPLAY" }, "Mark as placed");
  const ranges = h(".ranges", {}, ...Object.values(numbers), placed);
  const keys = legend({ "Target, 95%": COLORS.estimate, Aim: COLORS.warning });
  const element = card(["Down the needle", keys], h(".sights", {}, eye, ranges), hand(link));

  function update(frame, editing, isOpen) {
    [readings, open] = [frame.readings, isOpen];
    for (const [name, number] of Object.entries(numbers)) number.set(readings[name]);
    eye.repaint();
  }
  return { element, update };
}

/** The phantom's needle, on letters so that the arrows still work in the entry point's fields. */
function hand(link) {
  if (!link.controls?.steer || link.label === "REPLAY") return null;
  const down = {};
  const key = (text, code) => holdButton(text, code, (isDown) => {
    down[text] = +isDown;
    const net = (more, less) => (down[more] ?? 0) - (down[less] ?? 0);
    link.operate("steer", [STEERING_MM_S * net("Right", "Left"), STEERING_MM_S * net("Up", "Down")]);
    link.operate("advance", ADVANCING_MM_S * net("In", "Out"));
  }, link.signal);
  const keys = { Left: "KeyA", Right: "KeyD", Up: "KeyW", Down: "KeyS", In: "Space", Out: "KeyQ" };
  return h(".hand", {}, ...Object.entries(keys).map(([text, code]) => key(text, code)));
}

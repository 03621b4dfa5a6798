// Scan's map: what has been imaged and why not the rest, the keep-outs that are drawn, and the phantom's hand.
import { COLORS, add, canvas, card, fill, h, label, legend, setText, stroke, subtract, toggle } from "../static/widgets.js";

// By the values of the coverage map: outside the region, kept out of, wanted, imaged.
export const CELL_COLORS = [[70, 76, 86], [200, 85, 80], [205, 160, 155], [70, 190, 140]];
const CELL_NAMES = { Imaged: 3, "Not imaged": 2, "Kept out": 1 };
const LEFT_OUT = ["is too near a keep-out", "lies beside the path", "has no fitted surface"];
const MOST_CORNERS = 500;

/** The point of the surface at shares of the way along u and v. */
export function surfaceAt(points, shares) {
  const last = points.length - 1;
  const [[row, s], [column, t]] = shares.map((share) => {
    const place = Math.max(0, Math.min(share * last, last - 1e-6));
    return [Math.floor(place), place % 1];
  });
  const between = (a, b, share) => add(a, subtract(b, a), share);
  const [near, far] = [row, row + 1].map((each) => between(points[each][column], points[each][column + 1], t));
  return between(near, far, s);
}

/** Whether the force and the keep-outs may be changed. */
export const isHeld = ({ state, readings }) => state !== "enabled" && readings.phase === "idle";

/** Why a sweep that is complete has not imaged everything. */
export function completion({ coverage, unplanned }) {
  if (!unplanned) return "The sweep is complete";
  const shares = [...unplanned, 1 - coverage - unplanned.reduce((sum, share) => sum + share)];
  const reasons = [...LEFT_OUT, "was missed"].flatMap((text, index) => (shares[index] < 0.005 ? [] : `${Math.round(100 * shares[index])}% ${text}`));
  return `The sweep is complete${reasons.length ? `. Of the region, ${reasons.join(", ")}` : ""}`;
}

/** The (u, v) plane. The pointer draws a keep-out, or on a phantom in hands-on mode is the hand. */
export function mapCard(link) {
  let [readings, box, pointer, drawing, outline] = [{}, null, null, false, null];
  const map = canvas((pen, width, height) => {
    const { coverage_map: cells, path_uv_mm: path, uvd_mm: place, map_side_mm: side, heading_rad: heading } = readings;
    if (!cells) return;
    const out = (index) => Math.abs(index + 0.5 - cells.length / 2);
    const reach = Math.max(...cells.flatMap((row, u) => row.map((kind, v) => kind && Math.max(out(u), out(v)))));
    const size = (Math.min(width, height) * cells.length) / (2 * reach + 4);
    box = { left: (width - size) / 2, bottom: (height + size) / 2, size };
    const at = ([u, v]) => [width / 2 + (u * size) / side, height / 2 - (v * size) / side];
    const step = size / cells.length;
    cells.forEach((row, u) => row.forEach((kind, v) => {
      pen.fillStyle = `rgb(${CELL_COLORS[kind]})`;
      if (kind) pen.fillRect(box.left + u * step, box.bottom - (v + 1) * step, step + 0.7, step + 0.7);
    }));
    stroke(pen, path.map(at), { color: "#0008", width: 1.5, dash: [5, 4] });
    if (place) {
      const [cosine, sine] = [Math.cos(heading), Math.sin(heading)];
      const corner = ([along, across]) => {
        const [x, y] = [(along * readings.probe_thickness_mm) / 2, (across * readings.probe_width_mm) / 2];
        return at([place[0] + x * cosine - y * sine, place[1] + x * sine + y * cosine]);
      };
      fill(pen, [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(corner), COLORS.ink, 0.75);
      stroke(pen, [[0, -1], [0, 1]].map(corner), { color: "#000", width: 2 });
      stroke(pen, [at(place), pointer], { color: COLORS.estimate, width: 3 });
    }
    if (outline) fill(pen, outline.map(at), COLORS.danger, 0.6);
    if (outline) stroke(pen, outline.map(at), { color: COLORS.danger });
    const hint = drawing ? "Drag around it. The sweep starts afresh" : draggable() ? "Drag to lead the probe" : "";
    label(pen, hint, [0, height - 10], { color: COLORS.ink });
  });
  const covered = h("span.legend.covered");
  const keys = legend(Object.fromEntries(Object.entries(CELL_NAMES).map(([name, kind]) => [name, `rgb(${CELL_COLORS[kind]})`])));
  keys.append(h("span", {}, "- - Plan"));
  const draw = toggle("Draw keep-out", (on) => (drawing = on));
  const remove = h("button", { onclick: () => link.act("keep_out", null) }, "Remove drawn");
  const element = card(["Coverage", covered], map, keys, h(".row", { hidden: link.label === "REPLAY" }, draw, remove));
  element.classList.add("map");
  const isLed = () => readings.mode === "hands-on" && ["hands-on", "zero"].includes(readings.phase);
  const draggable = () => isLed() && !!link.controls?.hand && link.label !== "REPLAY";

  function drag(event) {
    const { left, top } = map.element.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    const shares = [(x - box.left) / box.size, (box.bottom - y) / box.size];
    if (outline) return outline.push(shares.map((share) => (share - 0.5) * readings.map_side_mm));
    pointer = [x, y];
    link.operate("hand", surfaceAt(readings.surface_mm, shares));
  }
  function letGo() {
    if (pointer) link.operate("hand", null);
    pointer = null;
  }
  map.element.onpointerdown = (event) => {
    if (event.button !== 0 || !(drawing || draggable()) || !box) return;
    map.element.setPointerCapture(event.pointerId);
    outline = drawing ? [] : null;
    drag(event);
  };
  map.element.onpointermove = (event) => (pointer || outline) && drag(event);
  map.element.onpointerup = () => {
    if (outline?.length >= 3) {
      link.act("keep_out", outline.filter((_, index) => index % Math.ceil(outline.length / MOST_CORNERS) === 0));
      drawing = false;
    }
    outline = null;
  };
  map.element.onlostpointercapture = letGo;
  link.signal.addEventListener("abort", letGo);

  function update(frame) {
    ({ readings } = frame);
    if (!draggable()) letGo();
    const mayChange = isHeld(frame) && !!readings.coverage_map;
    drawing &&= mayChange;
    outline = drawing ? outline : null;
    draw.set(drawing);
    draw.element.disabled = !mayChange;
    remove.disabled = !mayChange || !readings.drawn_keep_outs;
    element.classList.toggle("drawing", drawing);
    element.classList.toggle("draggable", draggable());
    setText(covered, readings.coverage === undefined ? "" : `${Math.floor(100 * readings.coverage)}% imaged`);
    map.repaint();
  }
  return { element, update };
}

// The resection's maps, drawn from above, in section and in space. A map is rows along y of depths along x.
import { COLORS, circle, fill, label, stroke } from "../static/widgets.js";

export const INKS = { outline: COLORS.warning, margin: COLORS.good, accepted: COLORS.ink, gauge: COLORS.estimate, spared: COLORS.danger };

const [HALF_MM, CELL_MM, CELLS] = [12, 0.25, 97];
const mmOf = (cell) => cell * CELL_MM - HALF_MM;
const cellOf = (mm) => (mm + HALF_MM) / CELL_MM;

/** The x and y of a pixel of the view from above, or null beside it. */
export function placeOf([column, row]) {
  const place = [mmOf(column - 0.5), -mmOf(row - 0.5)];
  return place.every((mm) => Math.abs(mm) <= HALF_MM) ? place : null;
}

const edges = new WeakMap();

/** Marching squares: the segments, in mm, round the cells that `isInside`. Each map is traced once. */
function edgeOf(map, isInside = (depth) => depth > 0) {
  if (!map) return [];
  if (edges.has(map)) return edges.get(map);
  const segments = [];
  for (let row = 0; row < CELLS - 1; row++) {
    for (let column = 0; column < CELLS - 1; column++) {
      const corners = [[column, row], [column + 1, row], [column + 1, row + 1], [column, row + 1]];
      const crossings = corners.flatMap(([x, y], index) => {
        const [nextX, nextY] = corners[(index + 1) % 4];
        return isInside(map[y][x]) === isInside(map[nextY][nextX]) ? [] : [[mmOf((x + nextX) / 2), mmOf((y + nextY) / 2)]];
      });
      while (crossings.length) segments.push(...crossings.splice(0, 2), null);
    }
  }
  edges.set(map, segments);
  return segments;
}

const vesselEdge = (map) => edgeOf(map, (depth) => depth !== null);

export function drawFromAbove(readings, pen, toScreen, scale, em) {
  const at = (place) => place && toScreen([cellOf(place[0]) + 0.5, cellOf(-place[1]) + 0.5]);
  const outline = (segments, color, width = 0.14 * em) => stroke(pen, segments.map(at), { color, width });
  fill(pen, [[-1, -1], [1, -1], [1, 1], [-1, 1]].map((corner) => at(corner.map((side) => side * (HALF_MM + CELL_MM / 2)))), "black", 0.3);
  for (const [x0, y0, x1, y1] of readings.path_mm ?? []) outline([[x0, y0], [x1, y1]], `${INKS.gauge}aa`, 0.08 * em);
  outline(vesselEdge(readings.vessel_mm), INKS.spared);
  outline(edgeOf(readings.limit_mm), `${INKS.accepted}88`, 0.07 * em);
  outline(edgeOf(readings.wanted_mm), INKS.margin);
  outline(edgeOf(readings.lesion_mm), INKS.outline);
  if (readings.remaining_mm) outline(edgeOf(readings.remaining_mm, (depth) => depth > CELL_MM), COLORS.truth, 0.25 * em);
  for (const [x, y, radius] of readings.keep_outs_mm ?? []) {
    circle(pen, at([x, y]), (radius / CELL_MM) * scale, { color: INKS.spared, alpha: 0.3, width: 0.14 * em });
  }
  stroke(pen, [-HALF_MM, HALF_MM].map((x) => at([x, readings.section_mm])), { color: COLORS.dim, width: 1, dash: [3, 6] });
  if (readings.spot_mm) circle(pen, at(readings.spot_mm), 0.35 * em, { color: readings.firing ? "white" : COLORS.dim, alpha: +!!readings.firing, width: 2 });
  stroke(pen, [at([6, -11]), at([11, -11])]);
  label(pen, "5 mm", at([8.5, -10.1]), { align: "center", color: COLORS.ink });
}

export function drawSection(readings, truth, pen, toScreen, scale, em) {
  const row = Math.round(cellOf(readings.section_mm));
  const profile = (map) => (map?.[row] ?? []).map((depth, column) => toScreen([column + 0.5, depth / CELL_MM]));
  const line = (map, color, more = {}) => stroke(pen, profile(map), { color, width: 0.14 * em, ...more });
  const whole = [[0, 0], [CELLS, 0], [CELLS, readings.side_view?.height], [0, readings.side_view?.height]];
  fill(pen, whole.map(toScreen), "black", 0.3);
  fill(pen, profile(readings.high95_mm), INKS.gauge, 0.3);
  fill(pen, profile(readings.crater_mm), COLORS.card, 0.85);
  line(readings.limit_mm, INKS.accepted, { width: 0.08 * em, dash: [5, 5] });
  line(readings.wanted_mm, INKS.margin);
  line(readings.lesion_mm, INKS.outline);
  if (readings.crater_mm) line(truth.crater_mm, COLORS.truth, { width: 0.1 * em });
  line(readings.crater_mm, INKS.gauge);
  for (const depth of [2, 4, 6, 8]) label(pen, `${depth} mm`, toScreen([1, depth / CELL_MM]), { color: COLORS.ink });
}

const [FIRST, STRIDE, SIDE] = [8, 2, 41];
const FACES = Array.from({ length: (SIDE - 1) ** 2 }, (_, index) => {
  const corner = Math.floor(index / (SIDE - 1)) * SIDE + (index % (SIDE - 1));
  return [corner, corner + 1, corner + SIDE + 1, corner + SIDE];
});
const cellsOf = (vertex) => [FIRST + STRIDE * Math.floor(vertex / SIDE), FIRST + STRIDE * (vertex % SIDE)];

export function drawSpace({ crater_mm, lesion_mm, wanted_mm, vessel_mm, keep_outs_mm, tip_mm, spot_mm, firing }, draw) {
  const read = (map, [row, column]) => map?.[row][column] ?? 0;
  const vertices = Array.from({ length: SIDE ** 2 }, (_, vertex) => {
    const cell = cellsOf(vertex);
    return [mmOf(cell[1]), mmOf(cell[0]), -read(crater_mm, cell)];
  });
  function color(face) {
    const cell = cellsOf(FACES[face][0]).map((index) => index + STRIDE / 2);
    const depth = read(crater_mm, cell);
    if (read(lesion_mm, cell) > depth) return [255, 205, 110];
    const burnt = Math.min(depth / 1.5, 1);
    return [205 - 95 * burnt, 115 + 65 * burnt, 115 + 115 * burnt];
  }
  draw.mesh(vertices, FACES, { color });
  const onSurface = (segments, color) => {
    const shown = (place) => place?.every((mm) => Math.abs(mm) <= -mmOf(FIRST));
    draw.line(segments.map((place) => (shown(place) ? [...place, 0] : null)), { color, width: 0.12 * draw.em });
  };
  onSurface(edgeOf(wanted_mm), INKS.margin);
  onSurface(vesselEdge(vessel_mm), "#8f1d2c");
  for (const [x, y, radius] of keep_outs_mm ?? []) {
    onSurface(Array.from({ length: 33 }, (_, step) => [x + radius * Math.cos((step * Math.PI) / 16), y + radius * Math.sin((step * Math.PI) / 16)]), "#8f1d2c");
  }
  if (!tip_mm) return;
  const back = tip_mm.map((mm, axis) => mm + 0.6 * (mm - spot_mm[axis]));
  draw.line([tip_mm, spot_mm], firing ? { color: "#fff3d0", width: 0.3 * draw.em } : { color: COLORS.dim, width: 1, dash: [4, 5] });
  if (firing) for (const [size, alpha] of [[1.1, 0.25], [0.5, 1]]) draw.ball(spot_mm, size, { color: "#fff3d0", alpha });
  draw.line([back, tip_mm], { color: "#8794a4", width: 1.8 * draw.scale });
}

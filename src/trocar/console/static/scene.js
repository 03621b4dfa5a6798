// A small orthographic 3D view. Drag turns it, the wheel zooms, and a double click resets it.
import { canvas, circle, fill, label, roundStep, stroke } from "./canvas.js";
import { COLORS } from "./dom.js";

export const add = (a, b, factor = 1) => a.map((each, axis) => each + factor * b[axis]);
export const subtract = (a, b) => add(a, b, -1);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const norm = (a) => Math.hypot(...a);
export const unit = (a) => a.map((each) => each / (norm(a) || 1));

/**
 * `paint(draw)` uses the methods of `drawing` below; later shapes cover earlier ones. Call `repaint()` after a change.
 * `view` may be changed at any time: a ball of `radius` millimetres about `center` fills the picture, with z up.
 * `orbitButton: 2` leaves the left button to the panel.
 */
export function scene(paint, { orbitButton = 0, ...initial } = {}) {
  const home = { azimuth: -1.0, elevation: 0.45, zoom: 1, ...initial };
  const view = { center: [0, 0, 0], radius: 50, ...home };
  const { element, repaint } = canvas((pen, width, height, em) => {
    const draw = drawing(pen, view, width, height, em);
    paint(draw);
    drawAxesAndScale(draw, width, height);
  });

  element.onpointerdown = (event) => event.button === orbitButton && element.setPointerCapture(event.pointerId);
  element.onpointermove = (event) => {
    if (!element.hasPointerCapture(event.pointerId) || !(event.buttons & [1, 4, 2][orbitButton])) return;
    view.azimuth -= event.movementX / 150;
    view.elevation = Math.max(-1.57, Math.min(1.57, view.elevation + event.movementY / 150));
    repaint();
  };
  element.onwheel = (event) => {
    event.preventDefault();
    view.zoom = Math.max(0.2, Math.min(20, view.zoom * Math.exp(-event.deltaY / 800)));
    repaint();
  };
  element.ondblclick = () => {
    Object.assign(view, { azimuth: home.azimuth, elevation: home.elevation, zoom: home.zoom });
    repaint();
  };
  element.oncontextmenu = (event) => event.preventDefault();
  /** Change the view, and make that what a double click returns to. */
  const rehome = (changes) => [home, view].forEach((each) => Object.assign(each, changes));
  return { element, view, repaint, rehome };
}

function drawing(pen, { center, radius, azimuth, elevation, zoom }, width, height, em) {
  const right = [-Math.sin(azimuth), Math.cos(azimuth), 0];
  const toward = [Math.cos(azimuth) * Math.cos(elevation), Math.sin(azimuth) * Math.cos(elevation), Math.sin(elevation)];
  const up = cross(toward, right);
  const scale = (zoom * Math.min(width, height)) / (2 * radius);
  const project = (point) => {
    if (!point?.every(Number.isFinite)) return null;
    const offset = subtract(point, center);
    return [width / 2 + scale * dot(offset, right), height / 2 - scale * dot(offset, up), dot(offset, toward)];
  };
  const line = (points, style) => stroke(pen, points.map(project), style);

  return {
    pen, em, scale, right, up, project,
    /** Through `[x, y, z]` points; the style is `{color, width, dash}`. A missing point breaks the line. */
    line,
    /** Of a true radius in millimetres; the style is `{color, alpha, width, dash}`. */
    ball: (point, size, style) => project(point) && circle(pen, project(point), size * scale, style),
    /** A dot of a fixed size on the screen, with its name beside it. */
    marker(point, { color = COLORS.ink, size = 0.3 * em, text = "" } = {}) {
      const at = project(point);
      if (!at) return;
      circle(pen, at, size, { color });
      label(pen, text, [at[0] + size + 0.5 * em, at[1]], { color });
    },
    /** A level square of `cells` by `cells` steps. */
    grid(middle, step, cells = 10) {
      const half = (step * cells) / 2;
      for (let cell = 0; cell <= cells; cell++) {
        const along = cell * step - half;
        for (const ends of [[[along, -half, 0], [along, half, 0]], [[-half, along, 0], [half, along, 0]]]) {
          line(ends.map((end) => add(middle, end)), { color: COLORS.line, width: 1 });
        }
      }
    },
    /** Shaded triangles, up to a few thousand. `color(faceIndex)` gives `[red, green, blue]` from 0 to 255. */
    mesh(vertices, faces, { color = () => [150, 160, 175], alpha = 1 } = {}) {
      const screen = vertices.map(project);
      const light = unit(add(toward, up, 0.6));
      const visible = faces.flatMap((face, index) => {
        const corners = face.map((vertex) => screen[vertex]);
        return corners.every(Boolean) ? [{ index, corners, depth: corners[0][2] + corners[1][2] + corners[2][2] }] : [];
      });
      for (const { index, corners } of visible.sort((a, b) => a.depth - b.depth)) {
        const [a, b, c] = faces[index].map((vertex) => vertices[vertex]);
        const shade = 0.3 + 0.7 * Math.abs(dot(unit(cross(subtract(b, a), subtract(c, a))), light));
        const shaded = `rgb(${color(index).map((part) => Math.round(part * shade))})`;
        fill(pen, corners, shaded, alpha);
        if (alpha === 1) stroke(pen, corners, { color: shaded, width: 1 }); // Hides the seams between faces.
      }
    },
  };
}

function drawAxesAndScale({ pen, em, scale, right, up }, width, height) {
  const origin = [2.4 * em, height - 2.2 * em];
  [..."xyz"].forEach((name, axis) => {
    const tip = (length) => [origin[0] + length * right[axis], origin[1] - length * up[axis]];
    if (Math.hypot(right[axis], up[axis]) < 0.4) return; // It points at the viewer.
    stroke(pen, [origin, tip(1.3 * em)], { color: COLORS.faint, width: 1.5 });
    label(pen, name, tip(1.9 * em), { align: "center" });
  });
  const length = roundStep((3 * em) / scale);
  const end = [width - 0.5 * em, height - 0.6 * em];
  stroke(pen, [[end[0] - length * scale, end[1]], end], { color: COLORS.dim });
  label(pen, `${length} mm`, [end[0], end[1] - 0.9 * em], { align: "right" });
}

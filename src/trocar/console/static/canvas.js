// The canvas under every picture: sharp at any size, and painted at most once per screen refresh.
import { COLORS, h } from "./dom.js";

/** `paint(pen, width, height, em)` draws in CSS pixels; `em` is the page's text size. Call `repaint()` after a change. */
export function canvas(paint) {
  const sheet = h("canvas");
  const element = h(".canvas", {}, sheet);
  const pen = sheet.getContext("2d");
  let [width, height, em, font, requested] = [0, 0, 16, "", false];

  function draw() {
    requested = false;
    if (!width || !height) return;
    pen.reset();
    pen.scale(sheet.width / width, sheet.height / height);
    Object.assign(pen, { font, lineJoin: "round", lineCap: "round", textBaseline: "middle" });
    paint(pen, width, height, em);
  }

  new ResizeObserver(([{ contentRect }]) => {
    ({ width, height } = contentRect);
    const style = getComputedStyle(element);
    em = parseFloat(style.fontSize);
    font = `${0.9 * em}px ${style.fontFamily}`;
    sheet.width = Math.round(width * devicePixelRatio);
    sheet.height = Math.round(height * devicePixelRatio);
    draw();
  }).observe(element);

  function repaint() {
    if (!requested) requestAnimationFrame(draw);
    requested = true;
  }
  return { element, repaint };
}

/** A line through `[x, y]` points. A missing point breaks it. */
export function stroke(pen, points, { color = COLORS.ink, width = 2, dash = [] } = {}) {
  pen.beginPath();
  points.forEach((point, index) => point && pen[points[index - 1] ? "lineTo" : "moveTo"](point[0], point[1]));
  pen.setLineDash(dash);
  Object.assign(pen, { strokeStyle: color, lineWidth: width }).stroke();
  pen.setLineDash([]);
}

export function fill(pen, points, color, alpha = 1) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, { fillStyle: color, globalAlpha: alpha }).fill();
  pen.globalAlpha = 1;
}

/** A disc of opacity `alpha`, with an outline where `width` is given. */
export function circle(pen, [x, y], radius, { color = COLORS.ink, alpha = 1, width = 0, dash = [] } = {}) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: color, globalAlpha: alpha }).fill();
  pen.globalAlpha = 1;
  pen.setLineDash(dash);
  if (width) Object.assign(pen, { strokeStyle: color, lineWidth: width }).stroke();
  pen.setLineDash([]);
}

export function label(pen, text, [x, y], { color = COLORS.dim, align = "left" } = {}) {
  Object.assign(pen, { fillStyle: color, textAlign: align }).fillText(text, x, y);
}

/** The smallest of 1, 2, 5, 10, ... that is at least `size`. */
export function roundStep(size) {
  const decade = 10 ** Math.floor(Math.log10(size));
  return decade * [1, 2, 5, 10].find((factor) => factor * decade >= size);
}

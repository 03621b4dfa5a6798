// A live image, with the panel's own drawing on top.
import { canvas, label } from "./canvas.js";

const MOST_ZOOM = 32;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/**
 * `set(image)` takes an image of a frame, or null to blank it. `overlay(pen, toScreen, scale, em)` draws on top:
 * `toScreen([x, y])` maps image pixels, and `scale` is screen pixels per image pixel. `toImage(event)` maps back.
 * With `size: [columns, rows]` the overlay is drawn even while there is no image. `zoom(factor, event)` magnifies about
 * the pointer, or else about the middle, and `pan([x, y])` moves the image by screen pixels.
 */
export function picture({ overlay = () => {}, size = null, empty = "No image" } = {}) {
  let [wanted, shown, decoding] = [null, null, false];
  let [left, top, scale] = [0, 0, 1];
  let [magnified, offset] = [1, [0, 0]];

  const { element, repaint } = canvas((pen, width, height, em) => {
    if (!shown) label(pen, empty, [width / 2, height / 2], { align: "center" });
    if (!shown && !size) return;
    const [columns, rows] = shown ? [shown.width, shown.height] : size;
    scale = magnified * Math.min(width / columns, height / rows);
    const spare = [(width - scale * columns) / 2, (height - scale * rows) / 2];
    offset = offset.map((moved, axis) => clamp(moved, Math.min(spare[axis], 0), -Math.min(spare[axis], 0)));
    [left, top] = spare.map((room, axis) => room + offset[axis]);
    if (shown) pen.drawImage(shown, left, top, scale * columns, scale * rows);
    overlay(pen, ([x, y]) => [left + scale * x, top + scale * y], scale, em);
  });

  // One image is decoded at a time, and the newest next, so a slow machine skips images instead of lagging.
  async function decode() {
    decoding = true;
    const source = wanted;
    const image = Object.assign(new Image(), { src: source });
    const decoded = await image.decode().then(() => image, () => null);
    shown = wanted && decoded;
    decoding = false;
    repaint();
    if (wanted && wanted !== source) decode();
  }

  function set(image) {
    const changed = (image?.url ?? null) !== wanted;
    wanted = image?.url ?? null;
    if (!wanted) shown = null;
    else if (changed && !decoding) decode();
    repaint();
  }

  function toImage({ clientX, clientY }) {
    const box = element.getBoundingClientRect();
    return [(clientX - box.left - left) / scale, (clientY - box.top - top) / scale];
  }

  function zoom(factor, event = null) {
    const box = element.getBoundingClientRect();
    const about = event ? [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2] : [0, 0];
    const change = clamp(magnified * factor, 1, MOST_ZOOM) / magnified;
    magnified *= change;
    offset = offset.map((moved, axis) => about[axis] + (moved - about[axis]) * change);
    repaint();
  }

  function pan(by) {
    offset = offset.map((moved, axis) => moved + by[axis]);
    repaint();
  }
  return { element, set, repaint, toImage, zoom, pan };
}

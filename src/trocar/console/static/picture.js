// A live image, with the panel's own drawing on top.
import { canvas, label } from "./canvas.js";

/**
 * `set(image)` takes an image of a frame, or null to blank it. `overlay(pen, toScreen, scale, em)` draws on top:
 * `toScreen([x, y])` maps image pixels, and `scale` is screen pixels per image pixel. `toImage(event)` maps back.
 * With `size: [columns, rows]` the overlay is drawn even while there is no image.
 */
export function picture({ overlay = () => {}, size = null, empty = "No image" } = {}) {
  let [wanted, shown, decoding] = [null, null, false];
  let [left, top, scale] = [0, 0, 1];

  const { element, repaint } = canvas((pen, width, height, em) => {
    if (!shown) label(pen, empty, [width / 2, height / 2], { align: "center" });
    if (!shown && !size) return;
    const [columns, rows] = shown ? [shown.width, shown.height] : size;
    scale = Math.min(width / columns, height / rows);
    [left, top] = [(width - scale * columns) / 2, (height - scale * rows) / 2];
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
  return { element, set, repaint, toImage };
}

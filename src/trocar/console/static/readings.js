// The panel of a procedure that has none of its own, and of a rig that only records: every reading, as text.
import { asEstimate, card, fixed, grid, h, picture, setText } from "./widgets.js";

const MOST_NUMBERS = 16;

function described(reading, unit) {
  const { value, low95, high95, radius95, reason } = asEstimate(reading);
  if (value === null) return reason || "—";
  if (typeof value === "string" || typeof value === "boolean") return String(value);
  const numbers = [value].flat(3);
  if (numbers.length > MOST_NUMBERS) return `${numbers.length} numbers`;
  const bound = radius95 ? `within ${fixed(radius95, 2)}` : high95 ? `${fixed(low95, 2)} to ${fixed(high95, 2)}` : "";
  return numbers.map((number) => fixed(number, 2)).join("  ") + (unit ? ` ${unit}` : "") + (bound && `  (95% ${bound})`);
}

export function mount({ specs }) {
  const list = h(".readings");
  const video = picture();
  const videoCard = Object.assign(card("Image", video), { hidden: true });
  const cells = new Map();
  const element = grid({ columns: "none" }, card("Readings", list), videoCard);
  Object.assign(element.style, { gridAutoFlow: "column", gridAutoColumns: "1fr" });

  function update({ readings, inputs }) {
    for (const [name, reading] of Object.entries(readings)) {
      if (cells.has(name) || reading?.url) continue;
      cells.set(name, h("span"));
      list.append(h("b", { title: specs[name]?.meaning ?? "" }, name), cells.get(name));
    }
    for (const [name, cell] of cells) setText(cell, described(readings[name], specs[name]?.unit));
    const image = Object.values(inputs).find((value) => value?.url);
    if (image) videoCard.hidden = false;
    video.set(image);
  }
  return { element, update };
}

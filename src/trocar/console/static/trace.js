// A scrolling plot of readings, each with its 95% band.
import { canvas, circle, fill, label, roundStep, stroke } from "./canvas.js";
import { COLORS, asEstimate, fixed } from "./dom.js";

const LONGEST_BRIDGED_S = 1;

/**
 * `series` is `[{color, width, dash}]`. `push(time_s, readings, {shade, levels})` takes one number or estimate
 * per series; `shade` colours the background of that moment, and `levels` is `[{value, color, label}]`.
 * The axis follows the data, spanning at least `minSpan` and always holding the values in `include`.
 */
export function trace({ series = [{}], seconds = 20, minSpan = 1, include = [] } = {}) {
  let rows = [];
  let marks = [];
  let [low, high] = [-minSpan / 2, minSpan / 2];
  const { element, repaint } = canvas(paint);

  function push(time_s, readings, { shade = null, levels = [] } = {}) {
    // A replay's slider may go back. A repeated moment replaces its row.
    rows = rows.filter((row) => row.time_s < time_s && row.time_s >= time_s - seconds);
    if (time_s - rows.at(-1)?.time_s > LONGEST_BRIDGED_S) {
      rows.push({ time_s: rows.at(-1).time_s, values: series.map(() => ({})) });
    }
    rows.push({ time_s, shade, values: series.map((_, index) => asEstimate(readings[index])) });
    marks = levels.filter((level) => Number.isFinite(level.value));
    repaint();
  }

  function fitAxis() {
    const plotted = rows.flatMap((row) => row.values.flatMap((each) => [each.value, each.low95, each.high95]));
    const all = [...plotted, ...include, ...marks.map((mark) => mark.value)].filter(Number.isFinite);
    if (!all.length) return;
    const [least, most] = [Math.min(...all), Math.max(...all)];
    const span = Math.max(most - least, minSpan);
    // A still axis is easier to read, so it moves only when the data leave it or fill too little of it.
    if (least >= low && most <= high && high - low < 2 * span) return;
    [low, high] = [-0.65, 0.65].map((share) => (least + most) / 2 + share * span);
  }

  function paint(pen, width, height, em) {
    fitAxis();
    const [left, right, top, bottom] = [3 * em, width - 0.6 * em, 0.5 * em, height - 1.6 * em];
    const now = rows.at(-1)?.time_s ?? 0;
    const x = (time_s) => right + ((time_s - now) / seconds) * (right - left);
    const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);
    const across = (value) => [[left, y(value)], [right, y(value)]];

    for (const run of runs(rows, (row) => row.shade)) {
      const [start, end] = [x(run[0].time_s), x(run.at(-1).time_s)];
      fill(pen, [[start, top], [end, top], [end, bottom], [start, bottom]], run[0].shade, 0.16);
    }
    const step = roundStep(((high - low) * 2.6 * em) / Math.max(bottom - top, em));
    for (let tick = Math.ceil(low / step); tick * step <= high; tick++) {
      stroke(pen, across(tick * step), { color: COLORS.line, width: 1 });
      const digits = Math.max(0, -Math.floor(Math.log10(step)));
      label(pen, fixed(tick * step, digits), [left - 0.5 * em, y(tick * step)], { align: "right" });
    }
    for (let ago = 0; ago <= seconds; ago += roundStep(seconds * Math.max(0.2, (4 * em) / Math.max(right - left, em)))) {
      label(pen, ago ? `−${ago} s` : "now", [x(now - ago), height - 0.6 * em], { align: ago ? "center" : "right" });
    }
    for (const { value, color = COLORS.dim, label: text = "" } of marks) {
      stroke(pen, across(value), { color, width: 1.5, dash: [6, 6] });
      label(pen, text, [left + 0.4 * em, y(value) - 0.7 * em], { color });
    }
    series.forEach(({ color = COLORS.estimate, width = 0.16 * em, dash }, index) => {
      const at = (row, part) =>
        Number.isFinite(row.values[index][part]) ? [x(row.time_s), y(row.values[index][part])] : null;
      for (const run of runs(rows, (row) => !!(at(row, "low95") && at(row, "high95")))) {
        const outline = [...run.map((row) => at(row, "high95")), ...run.map((row) => at(row, "low95")).reverse()];
        fill(pen, outline, color, 0.24);
      }
      const line = rows.map((row) => at(row, "value"));
      stroke(pen, line, { color, width, dash });
      if (line.at(-1)) circle(pen, line.at(-1), 2 * width, { color });
    });
  }
  return { element, push };
}

/** The stretches of rows over which `key` gives one truthy value. */
function runs(rows, key) {
  const found = [];
  let previous = null;
  for (const row of rows) {
    const current = key(row);
    if (current && current !== previous) found.push([]);
    if (current) found.at(-1).push(row);
    previous = current;
  }
  return found;
}

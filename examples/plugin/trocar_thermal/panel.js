import { card, grid, numberField, readout, trace } from "../static/widgets.js";

export const summary = "Heat tissue, and keep it under a temperature.";

export function mount(link) {
  const temperature = readout("Temperature", { ...link.specs.temperature_c, large: true });
  const limit = numberField("Limit", (value) => link.act("limit_c", value));
  const history = trace({ seconds: 20 });
  return {
    element: grid({ columns: "1fr 3fr" }, card("", temperature, limit), card("Temperature", history)),
    update({ time_s, readings }) {
      temperature.set(readings.temperature_c);
      limit.set(readings.limit_c);
      history.push(time_s, [readings.temperature_c]);
    },
  };
}

// Elements and numbers. Nothing here parses HTML, so names from files and devices stay text.

/** `h("button.primary", {onclick}, "Save")`. Properties are set as they are; `style` is an object. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag || "div"), rest);
  Object.assign(element.style, style);
  element.classList.add(...classes);
  element.append(...children.map((child) => child?.element ?? child ?? ""));
  return element;
}

/** Unchanged text is left alone, which spares the browser a layout on most frames. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A number with a true minus sign and no negative zero, or a dash where there is none. */
export function fixed(value, digits = 1) {
  if (!Number.isFinite(value)) return "—";
  const text = Math.abs(value).toFixed(digits);
  return value < 0 && Number(text) !== 0 ? `−${text}` : text;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Readings are bare values or estimates; this makes an estimate of either. */
export const asEstimate = (reading) => (reading?.value === undefined ? { value: reading ?? null } : reading);

const sheet = getComputedStyle(document.documentElement);

/** The colours of theme.css, for canvases. */
export const COLORS = Object.fromEntries(
  ["ink", "dim", "faint", "line", "card", "estimate", "truth", "good", "warning", "danger"].map((name) => [
    name,
    sheet.getPropertyValue(`--${name}`).trim(),
  ]),
);

/** Apply a panel's own rules until `signal` ends. */
export function addStyle(css = "", signal = null) {
  const rules = new CSSStyleSheet();
  rules.replaceSync(css);
  document.adoptedStyleSheets.push(rules);
  signal?.addEventListener("abort", () => (rules.disabled = true));
  return rules;
}

export const byId = (id) => document.getElementById(id);

/** Set a `data-` attribute, by which the style sheets choose colours. */
export function setData(element, name, value) {
  if (element.dataset[name] !== String(value)) element.dataset[name] = value;
}

/** Minutes and seconds. */
export const clock = (time_s) => `${Math.floor(time_s / 60)}:${String(Math.floor(time_s % 60)).padStart(2, "0")}`;

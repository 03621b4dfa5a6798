// Typed values. Until trocar reports one as in force it is pending, and the supervisor holds the procedure.
import { h, setData } from "./dom.js";

const ANSWER_MS = 1000;

/** The label of a field whose text is not in force, or null. Any input with `data-pending="true"` counts. */
export function pendingEdit() {
  const input = document.querySelector('input[data-pending="true"]');
  return input && (input.ariaLabel ?? "A field");
}

/**
 * `request(number)` is called on Enter, or on leaving the field. Give `set` the value in force on every update:
 * the field goes back to it on Escape, and if the request is refused. `set(value, false)` locks it.
 * `set` returns whether an edit is pending.
 */
export function numberField(label, request) {
  const input = h("input", { type: "number", step: "any", ariaLabel: label });
  let [inForce, isOpen, edited, requestedAt] = [null, true, false, Infinity];

  function refresh() {
    input.readOnly = !isOpen || document.body.dataset.inControl === "false";
    const answered = requestedAt < Infinity && input.valueAsNumber === inForce;
    if (answered || input.readOnly || performance.now() - requestedAt > ANSWER_MS) discard();
    if (!edited && input.value !== String(inForce ?? "")) input.value = inForce ?? "";
    const pending = edited && input.valueAsNumber !== inForce;
    setData(input, "pending", pending);
    return pending;
  }
  const discard = () => ([edited, requestedAt] = [false, Infinity]);

  input.oninput = () => {
    [edited, requestedAt] = [true, Infinity];
    refresh();
  };
  input.onblur = () => {
    if (!edited || requestedAt < Infinity || !document.hasFocus()) return; // Switching windows confirms nothing.
    if (Number.isFinite(input.valueAsNumber)) {
      requestedAt = performance.now();
      request(input.valueAsNumber);
    } else discard();
    refresh();
  };
  input.onkeydown = ({ key }) => {
    if (key === "Escape") discard();
    if (key === "Escape" || key === "Enter") input.blur();
  };
  function set(value, open = true) {
    [inForce, isOpen] = [value ?? null, open];
    return refresh();
  }
  return { element: h("label.field", {}, h("h3", {}, label), input), set };
}

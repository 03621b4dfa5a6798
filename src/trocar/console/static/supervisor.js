// The supervisor as the operator sees it: state, the alarms, the buttons, and who has control.
import { byId, h, sentence, setData, setText } from "./dom.js";
import { pendingEdit } from "./edits.js";

const NEXT_STEP = {
  disabled: "Nothing is sent until you press Enable.",
  paused: "Press Enable to go on.",
  fault: "Press Clear, then Enable.",
};
const LATE_CLICK = "That click came while the page was busy, so it was dropped. Press it again.";

let wasDropped = false;

/** `act` says whether it sent the click. */
export function wireButtons(act, send) {
  for (const name of ["enable", "pause", "stop", "clear", "silence"]) {
    byId(name).onclick = (event) => {
      wasDropped = !act(name, event);
      event.currentTarget.blur(); // So that a stray key cannot press Enable again later.
    };
  }
  for (const verb of ["ask", "hand_over", "keep"]) byId(verb).onclick = () => send(verb);
  addEventListener("keydown", (event) => event.key === "Escape" && act("stop", event));
}

/** The alarms for which the supervisor would refuse to enable. */
const obstacles = (tick) => (tick?.alarms ?? []).filter(({ severity, ended }) => ["PAUSE", "FAULT"].includes(severity) && !ended);

export function showState({ run, tick, inControl, finished }, stale) {
  const state = finished ? "ended" : stale ? "unknown" : (tick?.state ?? "starting");
  setText(byId("state"), state.toUpperCase());
  setData(byId("state"), "state", state);
  const [obstacle] = obstacles(tick);
  byId("enable").disabled = !inControl || !!obstacle || !!pendingEdit() || !["disabled", "paused"].includes(state);
  byId("enable").title = obstacle?.cause ?? "";
  // Anyone may pause or stop, even from a stale page.
  byId("pause").disabled = !["enabled", "unknown"].includes(state);
  byId("clear").disabled = !inControl;
  byId("clear").hidden = state !== "fault" || run.label === "REPLAY";
}

export function showControl({ run, tick, inControl, operator, pages = {}, asking }, stale) {
  const holder = stale || run?.label === "REPLAY" ? null : tick?.holder;
  const isAsked = !!holder && inControl && !!asking;
  const watching = `Watching as ${pages[operator]}: ${pages[holder] ?? holder} has control`;
  const holding = isAsked ? `${sentence(pages[asking])} asks for control` : "This page has control";
  setText(byId("control"), holder ? (inControl ? holding : watching) : "");
  setData(byId("control"), "asked", isAsked);
  byId("hand_over").hidden = byId("keep").hidden = !isAsked;
  byId("ask").hidden = inControl || !pages[holder];
  byId("ask").disabled = asking === operator;
  setText(byId("ask"), asking === operator ? "Asked" : "Ask for control");
}

/** What stands between the operator and Enable. */
function outlook({ run, tick, inControl, interruption }) {
  const [worst] = tick.alarms;
  const [obstacle] = obstacles(tick);
  const passed = worst?.ended ? "This has ended." : "";
  if (run.label === "REPLAY" || tick.state === "enabled") return passed;
  const refused = obstacle === worst ? "Enable waits for this to end." : `Enable waits, because: ${obstacle?.cause}.`;
  const next = obstacle ? refused : !inControl ? "" : wasDropped ? LATE_CLICK : NEXT_STEP[tick.state];
  return [interruption && `${interruption}.`, passed, next].filter(Boolean).join(" ");
}

export function showAlarm(status, stale, { sounding, blocked }) {
  const { tick, inControl, finished } = status;
  const isKnown = !!tick && !stale;
  const [worst, ...others] = isKnown ? tick.alarms : [];
  setData(byId("alarm"), "severity", worst?.severity ?? "");
  setData(byId("alarm"), "ended", !!worst?.ended);
  setText(byId("severity"), worst?.severity ?? "");
  setText(byId("cause"), worst?.cause ?? (finished ? "The run has ended" : isKnown ? "No alarms" : "Alarms unknown"));
  setText(byId("remedy"), worst?.remedy ?? "");
  setText(byId("outlook"), isKnown ? outlook(status) : "");
  showOthers(others);

  const silenced = !!worst && tick.silenced;
  byId("silence").hidden = !(sounding || silenced);
  byId("silence").disabled = !sounding || !(inControl || stale);
  setText(byId("silence"), silenced ? "Silenced" : blocked ? "Muted until you click" : "Silence");
}

function showOthers(alarms) {
  const list = byId("others");
  byId("more").hidden = !alarms.length;
  setText(byId("more"), alarms.length ? `+${alarms.length} more` : "");
  if (!alarms.length) list.hidePopover();
  if (list.children.length !== alarms.length) list.replaceChildren(...alarms.map(() => h("li", {}, h("b"), h("div"))));
  alarms.forEach(({ severity, cause, remedy, ended }, index) => {
    setText(list.children[index].firstChild, `${severity}${ended ? ", ended" : ""}: ${cause}`);
    setText(list.children[index].lastChild, remedy);
  });
}

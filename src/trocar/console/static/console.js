// The console's connection: takes updates, hands them to the page's parts, and notices when they stop.
import { showAlarm, showControl, showState, wireButtons } from "./supervisor.js";
import { byId, clock, setData, setText } from "./dom.js";
import { pendingEdit } from "./edits.js";
import { sound } from "./sound.js";
import { Stage } from "./stage.js";
import { showStreams } from "./streams.js";

const WATCH_MS = 100;
const RECONNECT_MS = 1000;
const GOING_AWAY = 1001;
const NO_ANSWER = "Nothing is arriving from trocar. Do not act on this screen.";

let socket;
let status = { stale_after_s: 1 };
let [heardAt, advancedAt] = [performance.now(), performance.now()];
let [farewell, failure, hangCovers] = [null, null, []];

function send(verb, name, value) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ verb, name, value }));
}
const stage = new Stage(send);

function connect() {
  socket = new WebSocket(new URL("live", location.href.replace(/^http/, "ws")));
  socket.onmessage = async ({ data }) => {
    try {
      await show(JSON.parse(data));
      send("shown", "", pendingEdit()); // The heartbeat: a page that cannot show its data loses the control lease.
    } catch (error) {
      failure = `The display failed: ${error.message}. Reload the page.`;
      reportError(error);
    }
  };
  socket.onclose = ({ code }) => {
    if (code === GOING_AWAY) farewell = "trocar has closed. This page can be closed too.";
    else setTimeout(connect, RECONNECT_MS);
  };
}

async function show(update) {
  const previous = status;
  status = update.status;
  heardAt = performance.now();
  if (!status.tick || status.run.label === "REPLAY" || status.tick.time_s !== previous.tick?.time_s) advancedAt = heardAt;
  status.inControl = status.run?.label !== "REPLAY" && status.tick?.holder === status.operator;
  status.watching = status.run?.label !== "REPLAY" && !!status.tick?.holder && !status.inControl;
  // What a run that ended well showed last is its result, and stays readable.
  status.finished = status.running === false && !status.problem;

  setData(document.body, "watching", status.watching);
  setData(document.body, "finished", status.finished);
  setData(document.body, "inControl", status.inControl);
  setData(document.body, "label", status.run?.label ?? "");
  setText(byId("label"), status.run?.label ?? "");
  setText(byId("clock"), status.tick ? clock(status.tick.time_s) : "");
  byId("clock").dateTime = `PT${(status.tick?.time_s ?? 0).toFixed(3)}S`;
  showStreams(status.tick);
  render();
  await stage.show(status, update);
}

const tooOld = (time_ms) => performance.now() - time_ms > 1000 * status.stale_after_s;

function staleCause() {
  if (status.running === false) return `The run has ended. ${status.problem ?? ""}`;
  if (failure || farewell) return failure ?? farewell;
  if (tooOld(heardAt)) return NO_ANSWER;
  return tooOld(advancedAt) ? "The control loop has stalled. Do not act on this screen." : null;
}

function render() {
  const stale = staleCause();
  setData(document.body, "stale", !!stale && !status.finished);
  setText(byId("stale-cause"), stale ?? "");
  showState(status, stale);
  showControl(status, stale);
  const endedWell = (!!farewell || status.running === false) && !status.problem;
  showAlarm(status, stale, sound(status, stale, endedWell));
}

// A hung page runs no script, but the browser's compositor still finishes an animation that is not restarted in time.
// It waits by a step in its easing, because one that waits by `delay` may not have reached the compositor.
function postponeHangCovers() {
  for (const cover of hangCovers) cover.cancel();
  const duration = 1000 * status.stale_after_s + WATCH_MS;
  const timing = { pseudoElement: "::after", duration, easing: "step-end", fill: "forwards" };
  hangCovers = [...document.querySelectorAll("main, .tile")].map((part) => part.animate({ opacity: [0, 1] }, timing));
}

// A click that waited out a hang was meant for what the screen showed then, so it may only make things safer.
wireButtons((name, event) => {
  const isSent = ["stop", "pause"].includes(name) || !tooOld(event.timeStamp);
  if (isSent) send("act", name);
  return isSent;
}, send);
connect();
setInterval(() => {
  render();
  postponeHangCovers();
}, WATCH_MS);

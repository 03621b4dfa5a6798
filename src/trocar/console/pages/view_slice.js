// One slice through the picked point. The wheel or the slider moves it, and Ctrl with the wheel zooms.
import { COLORS, add, canvas, card, circle, dot, fixed, h, label, roundStep, setText, stroke, subtract } from "../static/widgets.js";

const NAMES = ["Sagittal", "Coronal", "Axial"];
const NEAR_MM = 2;

export function sliceView(axis, state, { call, click, move, complain, drawn }) {
  const [right, down] = state.screen_axes[axis];
  const [low, high] = state.bounds_mm;
  const whole = add(low, subtract(high, low), 0.5);
  let [cut, asked, busy] = [null, "", false];
  let [middle, zoom, scale] = [whole, 1, 1];

  const view = canvas(paint);
  const position = h("span");
  const slider = h("input", { type: "range", ariaLabel: NAMES[axis], min: low[axis], max: high[axis], step: "any" });
  const element = card([NAMES[axis], position], view, slider);
  element.classList.add("slice");
  const moveTo = (position_mm) => move(state.point.with(axis, position_mm));
  slider.oninput = () => moveTo(slider.valueAsNumber);

  // One slice is fetched at a time, and the newest next, so a slow machine skips slices instead of lagging.
  async function fetchCut() {
    const wanted = { axis, position_mm: state.point[axis], window: state.window, level: state.level };
    if (busy || JSON.stringify(wanted) === asked) return;
    [busy, asked] = [true, JSON.stringify(wanted)];
    element.ariaBusy = "true";
    try {
      const answer = await call("slice", wanted);
      const picture = Object.assign(new Image(), { src: answer.image.url });
      await picture.decode();
      cut = { ...answer, picture };
    } catch (error) {
      cut = null;
      complain(error);
    }
    busy = false;
    element.ariaBusy = "false";
    view.repaint();
    drawn();
    fetchCut();
  }

  function under({ clientX, clientY }) {
    const { left, top, width, height } = view.element.getBoundingClientRect();
    const across = add(middle, right, (clientX - left - width / 2) / scale);
    return add(across, down, (clientY - top - height / 2) / scale).with(axis, state.point[axis]);
  }

  view.element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    view.element.setPointerCapture(event.pointerId);
    click(under(event), false);
  };
  view.element.onpointermove = (event) => view.element.hasPointerCapture(event.pointerId) && click(under(event), true);
  view.element.onwheel = (event) => {
    event.preventDefault();
    if (!event.ctrlKey) return moveTo(state.point[axis] - Math.sign(event.deltaY) * state.step_mm);
    const [before, held] = [zoom, under(event)];
    zoom = Math.max(1, Math.min(20, zoom * Math.exp(-event.deltaY / 400)));
    middle = zoom === 1 ? whole : add(held, subtract(middle, held), before / zoom);
    view.repaint();
  };

  function paint(pen, width, height, em) {
    const size = subtract(high, low);
    scale = zoom * Math.min(width / Math.abs(dot(size, right)), height / Math.abs(dot(size, down)));
    const toScreen = (point) => [right, down].map((way, index) => [width, height][index] / 2 + scale * dot(subtract(point, middle), way));
    if (!cut) return;
    const pixel = scale * dot(cut.steps_mm[0], right);
    pen.drawImage(cut.picture, ...toScreen(cut.origin_mm), pixel * cut.picture.width, pixel * cut.picture.height);

    const isNear = (point) => Math.abs(point[axis] - cut.origin_mm[axis]) <= NEAR_MM;
    state.layers.forEach(({ shown, color, points, labels, lines }, index) => {
      if (!shown) return;
      for (const line of cut.outlines[index]) stroke(pen, line.map(toScreen), { color, width: 1.5 });
      if (lines.length === 1) {
        stroke(pen, lines[0].map((point) => isNear(point) && toScreen(point)), { color });
        for (const point of lines[0].filter(isNear)) circle(pen, toScreen(point), 1.5, { color });
      }
      points.forEach((point, number) => {
        if (!isNear(point)) return;
        circle(pen, toScreen(point), 0.25 * em, { color });
        label(pen, labels[number] ?? "", add(toScreen(point), [0.6 * em, -0.8 * em]), { color });
      });
    });

    // The cross leaves the point itself in sight.
    const at = toScreen(state.point);
    for (const way of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      stroke(pen, [add(at, way, 0.7 * em), add(at, way, width + height)], { color: `${COLORS.estimate}88`, width: 1 });
    }
    if (state.ruler.every(isNear)) stroke(pen, state.ruler.map(toScreen), { color: COLORS.warning });
    for (const end of state.ruler.filter(isNear)) circle(pen, toScreen(end), 0.25 * em, { color: COLORS.warning });

    const length = roundStep((3 * em) / scale);
    const end = [width - 0.5 * em, height - 0.6 * em];
    stroke(pen, [[end[0] - length * scale, end[1]], end], { color: COLORS.ink });
    label(pen, `${length} mm`, [end[0], end[1] - 0.9 * em], { color: COLORS.ink, align: "right" });
  }

  function refresh() {
    slider.value = state.point[axis];
    setText(position, `${"xyz"[axis]} = ${fixed(state.point[axis])} mm`);
    view.repaint();
    fetchCut();
  }
  return { element, refresh, cut: () => cut };
}

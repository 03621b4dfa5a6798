// The 3D view: the three slices where they lie, and over them the outlines, points and sweep.
import { COLORS, add, norm, scene, subtract } from "../static/widgets.js";

export function spaceView(state, slices) {
  const [low, high] = state.bounds_mm;
  const center = add(low, subtract(high, low), 0.5);
  const reach = state.layers.flatMap(({ lines }) => lines.flat()).map((point) => norm(subtract(point, center)));
  const radius = reach.reduce((most, each) => Math.max(most, each), norm(subtract(high, center)));

  function paint(draw) {
    const corners = state.corners_mm;
    corners.forEach((corner, index) => {
      for (const bit of [1, 2, 4]) if (index & bit) draw.line([corner, corners[index - bit]], { color: COLORS.faint, width: 1 });
    });
    for (const cut of slices.map((slice) => slice.cut())) if (cut && corners.length) drawSlice(draw, cut);
    for (const { color, vertices, faces, points, lines } of state.layers.filter(({ shown }) => shown)) {
      const rgb = [1, 3, 5].map((start) => parseInt(color.slice(start, start + 2), 16));
      draw.mesh(vertices, faces, { color: () => rgb });
      // After a sweep's path come the borders of its frames.
      lines.forEach((line, index) => draw.line(line, index ? { color: `${color}40`, width: 1 } : { color }));
      for (const point of points) draw.marker(point, { color, size: points.length > 50 ? 1.5 : 0.3 * draw.em });
    }
    draw.line(state.ruler, { color: COLORS.warning });
    draw.marker(state.point, { color: COLORS.estimate });
  }
  return scene(paint, { center, radius });
}

/** The brighter shows where slices overlap, so that dark tissue hides nothing. */
function drawSlice({ pen, project }, { picture, origin_mm, steps_mm }) {
  const origin = project(origin_mm);
  const [right, down] = steps_mm.map((step) => subtract(project(add(origin_mm, step)), origin));
  pen.save();
  pen.transform(right[0], right[1], down[0], down[1], origin[0], origin[1]);
  pen.globalCompositeOperation = "lighten";
  pen.drawImage(picture, 0, 0);
  pen.restore();
}

"""Finds text that a page cuts off, at the sizes of window that the console is made for."""

SIZES = ((1440, 900), (768, 1024))

_CUT_OFF = """async () => {
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  const [found, lines] = [new Set(), []];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const sticksOut = (box, frame, slack) =>
    box.left < frame.left - 1 || box.right > frame.right + 1
    || box.top < frame.top - slack || box.bottom > frame.bottom + slack;
  while (texts.nextNode()) {
    const [node, text] = [texts.currentNode, texts.currentNode.data.trim()];
    const shown = node.parentElement.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    if (!text || !shown) continue;
    const range = new Range();
    range.selectNodeContents(node);
    for (const box of [...range.getClientRects()].filter(({ width }) => width > 1)) {
      const slack = 0.22 * box.height; // A line's box is taller than its letters.
      const frames = [new DOMRect(0, 0, innerWidth, innerHeight)];
      for (let part = node.parentElement; part; part = part.parentElement) {
        const { overflow, backgroundColor } = getComputedStyle(part);
        if (overflow !== "visible" || backgroundColor !== "rgba(0, 0, 0, 0)" || part.matches("main")) {
          frames.push(part.getBoundingClientRect());
        }
      }
      if (frames.some((frame) => sticksOut(box, frame, slack))) found.add(text);
      const letters = { left: box.left, right: box.right, top: box.top + slack, bottom: box.bottom - slack };
      for (const [other, at] of lines) {
        const across = Math.min(letters.right, at.right) - Math.max(letters.left, at.left);
        const down = Math.min(letters.bottom, at.bottom) - Math.max(letters.top, at.top);
        if (across > 1 && down > 1) found.add(`${text} (over ${other})`);
      }
      lines.push([text, letters]);
    }
  }
  for (const input of document.querySelectorAll("input:not([type=range])")) {
    if (input.scrollWidth > input.clientWidth + 1) found.add(input.value);
  }

  // A canvas draws again when it is resized, and each text that it draws is measured.
  const draw = CanvasRenderingContext2D.prototype.fillText;
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const { actualBoundingBoxLeft: left, actualBoundingBoxRight: right } = this.measureText(text);
    const ends = [x - left, x + right].map((end) => this.getTransform().transformPoint({ x: end, y }));
    const inside = ({ x, y }) => x >= -1 && x <= this.canvas.width + 1 && y >= 0 && y <= this.canvas.height;
    if (text && ends.some(inside) && !ends.every(inside)) found.add(`${text} (drawn)`);
    draw.call(this, text, x, y);
  };
  for (const margin of ["0 1px 0 0", ""]) {
    for (const { style } of document.querySelectorAll(".canvas")) style.margin = margin;
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  }
  CanvasRenderingContext2D.prototype.fillText = draw;
  return [...found];
}"""


def cut_off(page, screenshots=None):
    """Each text that is clipped, outside its box or over another. `screenshots` is the start of a path."""
    before, found = page.viewport_size, []
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        found += [f"{width}x{height}: {text}" for text in page.evaluate(_CUT_OFF)]
        if screenshots:
            page.screenshot(path=f"{screenshots}-{width}.png")
    page.set_viewport_size(before)
    return found

// Rendering, panning and zooming. Only the figures in the viewport are in the DOM.

const canvas = document.getElementById("canvas");
const world = document.getElementById("world");
const LEGIBLE = 0.3, LARGEST = 3;

const camera = { x: 0, y: 0, scale: 1 }; // a point p of the scene is at p * scale + (x, y)
const figureOf = new WeakMap();
let figures = [], shown = [], selected = null, isPainting = false;

function paint() {
  const { x, y, scale } = camera;
  const left = -x / scale, right = (canvas.clientWidth - x) / scale;
  const top = -y / scale, bottom = (canvas.clientHeight - y) / scale;
  const seen = figures.filter((f) => f.x < right && f.x + f.w > left && f.y < bottom && f.y + f.h > top);
  const kept = new Set(seen);
  for (const figure of shown) if (!kept.has(figure)) figure.element.remove();
  const lit = new Set(selected ? [selected, ...selected.inputs, ...selected.outputs] : []);
  lit.delete(undefined);
  let next = null;
  for (const figure of seen.reverse()) {
    const element = (figure.element ??= figure.draw());
    figureOf.set(element, figure);
    element.classList.toggle("lit", lit.has(figure.box ?? figure.tensor));
    if (!element.isConnected) world.insertBefore(element, next);
    next = element;
  }
  shown = seen;
  world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  canvas.classList.toggle("far", scale < LEGIBLE);
}

/** Move the camera, keeping part of the graph in the viewport. */
function pan(dx, dy) {
  const within = (at, size, view) => Math.min(view - 60, Math.max(60 - size * camera.scale, at));
  camera.x = within(camera.x + dx, root.w, canvas.clientWidth);
  camera.y = within(camera.y + dy, root.h, canvas.clientHeight);
  if (isPainting) return;
  isPainting = true;
  requestAnimationFrame(() => {
    isPainting = false;
    paint();
  });
}

function fittingScale() {
  return Math.min(1, (canvas.clientWidth - 20) / root.w, (canvas.clientHeight - 20) / root.h);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(LARGEST, Math.max(Math.min(fittingScale(), LEGIBLE), camera.scale * factor));
  const change = 1 - scale / camera.scale;
  camera.scale = scale;
  pan((x - camera.x) * change, (y - camera.y) * change);
}

/** Centre a scene point horizontally, at `share` of the viewport's height. */
function lookAt(x, y, scale, share = 0.5) {
  camera.scale = scale;
  camera.x = canvas.clientWidth / 2 - x * scale;
  camera.y = canvas.clientHeight * share - y * scale;
  pan(0, 0);
}

function fit() {
  lookAt(root.w / 2, root.h / 2, fittingScale());
}

/** Fit the whole graph if it stays legible, or else show its top. */
function lookAtStart() {
  const first = root.members.find((member) => member.row === 0);
  if (!first || fittingScale() > 0.7) return fit();
  const scale = Math.max(0.7, Math.min(1, canvas.clientWidth / root.w));
  lookAt(root.w * scale <= canvas.clientWidth + 1 ? root.w / 2 : first.x + first.w / 2, 0, scale, 0);
}

function listenForMoves(onClick) {
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const figure = figureOf.get(event.target.closest("#world > *"));
    press = { figure, x: event.clientX, y: event.clientY, isDrag: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    if (!press || (!press.isDrag && Math.hypot(x - press.x, y - press.y) < 4)) return;
    pan(x - press.x, y - press.y);
    Object.assign(press, { x, y, isDrag: true });
  });
  canvas.addEventListener("pointerup", () => {
    if (press && !press.isDrag) onClick(press.figure);
  });
  canvas.addEventListener("lostpointercapture", () => (press = null));
  const onWheel = (event) => {
    event.preventDefault();
    const unit = event.deltaMode ? 20 : 1, dx = event.deltaX * unit, dy = event.deltaY * unit;
    if (!event.ctrlKey && !event.metaKey) return pan(-dx, -dy);
    const { left, top } = canvas.getBoundingClientRect();
    zoom(1.01 ** -Math.max(-25, Math.min(25, dy)), event.clientX - left, event.clientY - top);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  addEventListener("resize", () => pan(0, 0));
}

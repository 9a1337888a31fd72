// Selection, collapsing of groups, search and keyboard shortcuts.

const SMALL_MODEL = 50; // boxes
const MOST_RESULTS = 100;
const searchBox = document.getElementById("search");
const results = document.getElementById("results");

function select(box) {
  selected = box;
  showDetails(box);
  pan(0, 0);
}

/** Expand a box's ancestors, scroll to it and select it. */
function reveal(box) {
  for (const group of ancestors(box)) group.open = true;
  figures = buildScene();
  lookAt(box.x + Math.min(box.w / 2, 350), box.y, Math.max(camera.scale, 1), 0.42);
  select(box);
}

/** Expand or collapse a group, keeping its heading in place on the screen. */
function toggle(box) {
  const { x, y } = box;
  box.open = !box.open;
  figures = buildScene();
  pan((x - box.x) * camera.scale, (y - box.y) * camera.scale);
  const hidden = (box.x + box.w) * camera.scale + camera.x - canvas.clientWidth + MARGIN;
  pan(-Math.max(0, Math.min(hidden, box.x * camera.scale + camera.x - MARGIN)), 0);
}

function openOnly(isOpen) {
  for (const box of boxes) box.open = box === root || Boolean(box.members && isOpen(box));
  figures = buildScene();
  if (selected && ancestors(selected).every((group) => group.open)) reveal(selected);
  else lookAtStart();
}

/** A small model starts fully expanded. In a large one, only groups with over 40% of the boxes do. */
function startsOpen(box) {
  return boxes.length <= SMALL_MODEL || box.size > 0.4 * root.size;
}

function showResults() {
  results.hidden = !searchBox.value.trim();
  const found = results.hidden ? [] : search(searchBox.value);
  const buttons = found.slice(0, MOST_RESULTS).map((box, index) => {
    const button = html("button", { class: index ? "" : "current" }, boxLabel(box));
    button.addEventListener("click", () => {
      results.hidden = true;
      reveal(box);
    });
    return button;
  });
  const cut = found.length > buttons.length ? `; these are the first ${buttons.length}` : "";
  results.replaceChildren(html("small", {}, `${found.length} found${cut}`), ...buttons);
}

function onSearchKey(event) {
  const buttons = [...results.querySelectorAll("button")];
  const current = results.querySelector(".current");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter") current?.click();
  if (!step || !current) return;
  event.preventDefault();
  results.hidden = false;
  const next = buttons.at((buttons.indexOf(current) + step) % buttons.length);
  current.classList.remove("current");
  next.classList.add("current");
  next.scrollIntoView({ block: "nearest" });
}

const zoomIn = () => zoom(1.3), zoomOut = () => zoom(1 / 1.3);
const KEYS = {
  "/": () => searchBox.select(),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  ArrowUp: () => pan(0, 80),
  ArrowDown: () => pan(0, -80),
  ArrowLeft: () => pan(80, 0),
  ArrowRight: () => pan(-80, 0),
  Escape: () => select(null),
};
const BUTTONS = {
  title: () => select(null),
  "open-all": () => openOnly(() => true),
  "fold-all": () => openOnly(() => false),
  "zoom-in": zoomIn,
  "zoom-out": zoomOut,
  fit,
};

for (const [id, action] of Object.entries(BUTTONS)) {
  document.getElementById(id).addEventListener("click", action);
}
addEventListener("keydown", (event) => {
  if (event.target === searchBox || event.ctrlKey || event.metaKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("pointerdown", (event) => (results.hidden ||= !event.target.closest("#finder")));
searchBox.addEventListener("input", showResults);
searchBox.addEventListener("focus", showResults);
searchBox.addEventListener("keydown", onSearchKey);
listenForMoves((figure) => {
  if (figure?.box?.members) toggle(figure.box);
  select(figure?.box ?? figure?.tensor?.producer);
});

document.title = document.getElementById("title").textContent = title;
openOnly(startsOpen);
const firstWrong = boxes.find((box) => ownTensors(box).some((t) => t.level === FIRST_WRONG));
if (firstWrong) reveal(firstWrong);
else select(null);

// The side panel, with the details of a node, a group or the whole model.

const MOST_LISTED = 200;
const LEVELS = ["within tolerance", "up to 10 times that", "beyond", "first wrong"];

function section(heading, entries) {
  const more = entries.length - MOST_LISTED;
  if (!entries.length) return [];
  const rest = more > 0 && html("small", {}, `and ${more} more`);
  return [html("h3", {}, heading), ...entries.slice(0, MOST_LISTED), rest];
}

function pair([name, value]) {
  return html("div", { class: "pair" }, html("span", {}, name), html("code", {}, String(value)));
}

function badge(level, text) {
  return html("span", { class: `badge level${level}` }, text);
}

/** A panel entry that links to `box`, if there is one. */
function entry(box, ...content) {
  const element = html(box ? "button" : "div", { class: "entry" }, ...content);
  if (box) element.addEventListener("click", () => reveal(box));
  return element;
}

function byteCount(size) {
  const power = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
  return `${(size / 1024 ** power).toFixed(power && 1)} ${[size === 1 ? "byte" : "bytes", "KiB", "MiB", "GiB"][power]}`;
}

function tensorEntry(tensor, box, names = tensor?.names) {
  if (!tensor) return entry(null, html("small", {}, "left out"));
  const size = tensor.bytes === undefined ? "" : `, constant, ${byteCount(tensor.bytes)}`;
  return entry(
    box,
    names.map((name) => html("code", {}, name)),
    html("code", {}, tensor.type + size),
    tensor.values && html("code", {}, `= ${tensor.values}`),
    tensor.finding && badge(tensor.level, tensor.finding),
  );
}

function boxLabel(box) {
  return [html("b", {}, box.kind ?? "group"), " ", html("small", {}, nameOf(box))];
}

function breadcrumbs(box) {
  const links = ancestors(box).map((group) => entry(group, group.title));
  return section("Inside", links.length ? [html("div", { class: "trail" }, links)] : []);
}

function nodeDetails(box) {
  const consumers = new Set(box.outputs.flatMap((tensor) => tensor.consumers));
  return [
    html("h2", {}, box.kind),
    html("code", {}, box.name),
    box.source && box.source !== box.kind && html("small", {}, `${box.source} in the file`),
    ...section("Attributes", box.attributes.map(pair)),
    ...section("Inputs", box.inputs.map((tensor) => tensorEntry(tensor, tensor?.producer))),
    ...section("Outputs", box.outputs.map((tensor) => tensorEntry(tensor))),
    ...section("Read by", [...consumers].map((consumer) => entry(consumer, boxLabel(consumer)))),
    ...breadcrumbs(box),
  ];
}

function groupDetails(box) {
  const crossings = (test) => box.wires.filter(test).map((w) => tensorEntry(w.tensor, w.tensor.producer));
  return [
    html("h2", {}, nameOf(box)),
    html("small", {}, box.lines),
    ...section("Inputs", crossings((wire) => wire.tail === OUTSIDE)),
    ...section("Outputs", crossings((wire) => wire.heads.includes(OUTSIDE))),
    ...breadcrumbs(box),
    ...section("Ops", box.ops.map(pair)),
  ];
}

function modelDetails() {
  const isTopLevel = (box) => ancestors(box).every((group) => !group.kind);
  const ends = (kind) =>
    boxes
      .filter((box) => box.family === "border" && box.kind === kind && isTopLevel(box))
      .map((box) => tensorEntry(box.outputs[0] ?? box.inputs[0], box, [box.name]));
  const wrong = tensors.filter((tensor) => tensor.level === FIRST_WRONG);
  const report = [html("p", {}, verdict), ...LEVELS.map((text, level) => badge(level, text))];
  const weights = tensors.reduce((sum, tensor) => sum + (tensor.bytes ?? 0), 0);
  const help = "Click a box for details, or a + to open it. Drag or scroll to move; hold Ctrl to zoom.";
  return [
    html("h2", {}, title),
    html("small", {}, `${root.lines}, ${byteCount(weights)} of weights`),
    html("p", {}, html("small", {}, help)),
    ...section("Verification", verdict ? report : []),
    ...section("First wrong", wrong.map((t) => tensorEntry(t, t.producer ?? t.consumers[0]))),
    ...section("Inputs", ends("input")),
    ...section("Outputs", ends("output")),
    ...section("Ops", root.ops.map(pair)),
  ];
}

function showDetails(box) {
  const panel = document.getElementById("panel");
  const details = !box ? modelDetails() : box.kind ? nodeDetails(box) : groupDetails(box);
  panel.replaceChildren(...details.filter(Boolean));
  panel.scrollTop = 0;
}

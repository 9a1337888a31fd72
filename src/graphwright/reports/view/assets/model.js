// Parses the JSON data and links boxes to tensors. Text from the model only becomes DOM text nodes.

const { title, verdict, boxes, tensors } = JSON.parse(document.getElementById("data").textContent);
const root = boxes[0];
const FIRST_WRONG = 3;

for (const tensor of tensors) tensor.consumers = [];
for (const box of boxes) {
  box.members = box.members?.map((number) => boxes[number]);
  box.inputs = box.inputs?.map((number) => tensors[number]) ?? [];
  box.outputs = box.outputs?.map((number) => tensors[number]) ?? [];
  for (const member of box.members ?? []) member.parent = box;
  for (const wire of box.wires ?? []) wire.tensor = tensors[wire.tensor];
  for (const tensor of box.outputs) tensor.producer = box;
  for (const tensor of new Set(box.inputs)) tensor?.consumers.push(box);
}

/** A box's outputs and constant inputs. */
function ownTensors(box) {
  return [...box.outputs, ...box.inputs.filter((tensor) => tensor && !tensor.producer)];
}

for (const box of [...boxes].reverse()) {
  const parts = [...ownTensors(box), ...(box.members ?? [])];
  box.level = parts.reduce((worst, part) => Math.max(worst, part.level ?? -1), -1);
  box.size = (box.members ?? []).reduce((sum, member) => sum + member.size, 1);
}

/** The groups that contain a box, outermost first, without the root. */
function ancestors(box) {
  return box.parent && box.parent !== root ? [...ancestors(box.parent), box.parent] : [];
}

function nameOf(box) {
  if (!box.kind) return [...ancestors(box), box].map((group) => group.title).join("/");
  return box.name || box.outputs[0]?.names[0] || "";
}

function colourOf(box) {
  if (!verdict) return box.family;
  return box.level < 0 ? "unchecked" : `level${box.level}`;
}

/** The boxes whose op, name or tensor names contain every word. Exact matches come first. */
function search(query) {
  const whole = query.trim().toLowerCase();
  const words = whole.split(/\s+/);
  const found = boxes.slice(1).filter((box) => {
    box.terms ??= [box.kind, box.source, nameOf(box), ...ownTensors(box).flatMap((t) => t.names)]
      .filter(Boolean)
      .map((term) => term.toLowerCase());
    return words.every((word) => box.terms.some((term) => term.includes(word)));
  });
  return found.sort((a, b) => b.terms.includes(whole) - a.terms.includes(whole));
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  const namespace = document.getElementById("canvas").namespaceURI;
  return fill(document.createElementNS(namespace, tag), attributes, children);
}

// Computes the position of every figure, given which groups are expanded.
//
// Each group was laid out once, with its members collapsed. To expand a member, its row grows and
// the columns that it covers stretch. No distance shrinks, so no boxes overlap.

const OUTSIDE = -1;
const TITLE = 28, LINE = 13, GAP = 30, MARGIN = 18, HEADING = 22, LANE = 11;

function closedHeight(box) {
  return TITLE + (box.lines.length ? box.lines.length * LINE + 2 : 0);
}

/** A function that maps x coordinates so that each span gets the width it needs. */
function stretching(spans) {
  const cuts = [...new Set(spans.flatMap(({ low, high }) => [low, high]))].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((high, index) => {
    const low = cuts[index];
    const covering = spans.filter((span) => span.low <= low && high <= span.high);
    return { low, high, growth: Math.max(0, ...covering.map((s) => s.need / (s.high - s.low) - 1)) };
  });
  return (x) =>
    pieces.reduce((sum, p) => sum + p.growth * Math.max(0, Math.min(x, p.high) - p.low), x);
}

/** The gap above each row. It grows with incoming wires, and for an expanded group's heading. */
function gapsAbove({ members, wires }, rowCount) {
  const arrivals = Array(rowCount).fill(0), headings = Array(rowCount).fill(0);
  for (const head of wires.flatMap((wire) => wire.heads)) {
    if (head !== OUTSIDE) arrivals[members[head].row]++;
  }
  for (const member of members) if (member.open) headings[member.row] = HEADING / 2;
  return arrivals.map((count, row) => GAP + Math.min(5 * (count - 1), 60) + headings[row]);
}

/** Size a box, and place its members and lanes relative to its top left corner. */
function measure(box) {
  if (!box.open) {
    box.w = box.width;
    box.h = closedHeight(box);
    return;
  }
  const { members, wires } = box;
  members.forEach(measure);
  const span = (m) => ({ low: m.centre - m.room / 2, high: m.centre + m.room / 2, need: m.w });
  const stretch = stretching(members.filter((member) => member.open).map(span));
  const extents = wires.map((wire) => [(wire.x = stretch(wire.lane)), 0]);
  const heights = [];
  for (const member of members) {
    member.dx = (stretch(span(member).low) + stretch(span(member).high)) / 2;
    extents.push([member.dx, (member.open ? member.w : member.room) / 2]);
    const labels = member.open || !member.shapes.length ? 0 : member.shapes.length * LINE + 7;
    heights[member.row] = Math.max(heights[member.row] ?? 0, member.h + labels);
  }
  const left = extents.reduce((least, [x, half]) => Math.min(least, x - half), extents[0]?.[0] ?? 0);
  const right = extents.reduce((most, [x, half]) => Math.max(most, x + half), left);
  box.w = Math.max(right - left, box.width) + 2 * MARGIN;
  const shift = (box.w - right - left) / 2;
  for (const member of members) member.dx += shift - member.w / 2;
  for (const wire of wires) wire.x += shift;
  let y = HEADING / 2;
  const gaps = gapsAbove(box, heights.length);
  box.rows = heights.map((height, row) => ({ top: (y += gaps[row]), bottom: (y += height) }));
  box.h = y + GAP * 0.8;
}

/** Where a wire crosses the border of an open group, if it does. */
function crossing(box, tensor) {
  const wire = box.open && box.wires.find((inner) => inner.tensor === tensor);
  return wire ? wire.crossing : undefined;
}

function exitOf(box, tensor) {
  return crossing(box, tensor) ?? box.x + box.w / 2;
}

/** Spread each box's incoming wires along its top edge, keeping one straight if possible. */
function landings(group) {
  const arrivals = group.members.map(() => []);
  for (const wire of group.wires) {
    const tail = group.members[wire.tail];
    for (const head of wire.heads.filter((head) => head !== OUTSIDE)) {
      const isNext = tail && tail.row + 1 === group.members[head].row;
      arrivals[head].push({ wire, from: isNext ? exitOf(tail, wire.tensor) : group.x + wire.x });
    }
  }
  return group.members.map((member, index) => {
    const sorted = arrivals[index].sort((a, b) => a.from - b.from);
    const step = Math.min(LANE + 3, (member.w - 16) / sorted.length);
    const centred = member.x + member.w / 2 - (step * (sorted.length - 1)) / 2;
    const slack = Math.min(2 * LANE, centred - member.x - 8);
    const straight = sorted.map(({ from }, order) => from - order * step);
    const first = straight.find((x) => Math.abs(x - centred) <= slack) ?? centred;
    return new Map(sorted.map(({ wire }, order) => [wire, first + order * step]));
  });
}

function wireFigure(group, wire, landed) {
  const { members } = group;
  const top = (row) => group.y + (group.rows[row]?.top ?? group.h);
  const bottom = (row) => group.y + (group.rows[row]?.bottom ?? HEADING / 2);
  const bend = (x0, x1, row) => {
    const y0 = bottom(row - 1), y1 = top(row) - 8, middle = (y0 + y1) / 2;
    return `M${x0} ${y0}C${x0} ${middle} ${x1} ${middle} ${x1} ${y1}v8`;
  };
  const tail = members[wire.tail], lane = group.x + wire.x;
  const endAt = (index) => crossing(members[index], wire.tensor) ?? landed[index].get(wire);
  const topmost = wire.heads.find((index) => members[index]?.row === 0);
  const entrance = topmost === undefined ? lane : endAt(topmost);
  const start = tail ? exitOf(tail, wire.tensor) : entrance;
  wire.crossing = tail ? lane : entrance;
  const first = tail ? tail.row + 1 : 0;
  const y = tail ? tail.y + tail.h : group.y;
  let path = `M${start} ${y}V${bottom(first - 1)}`, last = first;
  const xs = [start, lane];
  for (const index of wire.heads) {
    const head = members[index], row = head ? head.row : group.rows.length;
    const end = head ? endAt(index) : lane;
    path += bend(row === first ? start : lane, end, row);
    if (head && crossing(head, wire.tensor) === undefined) path += "m-3-5l3 4.5l3-4.5";
    last = Math.max(last, row);
    xs.push(end);
  }
  if (last > first) path += `${bend(start, lane, first)}V${bottom(last - 1)}`;
  const { tensor } = wire, x = Math.min(...xs);
  const tip = [tensor.names[0], tensor.type].filter(Boolean).join("\n");
  const draw = () => svg("path", { class: "wire", d: path }, svg("title", {}, tip));
  return { x, y, w: Math.max(...xs) - x, h: top(last) - y, tensor, draw };
}

function boxFigure(box) {
  const { x, y, w, h } = box, labels = box.shapes.length * LINE;
  const text = (style, baseline, content) =>
    svg("text", { class: style, x: x + w / 2, y: y + baseline }, content);
  const draw = () =>
    svg(
      "g",
      { class: `box ${colourOf(box)}` },
      svg("title", {}, nameOf(box)),
      box.shapes.length && svg("path", { class: "gap", d: `M${x + w / 2 - 2} ${y + h + 7}h4v${labels - 1}h-4z` }),
      box.members && svg("rect", { x: x + 3, y: y + 3, width: w, height: h, rx: 6 }),
      svg("rect", { x, y, width: w, height: h, rx: box.family === "border" ? h / 2 : 6 }),
      text("title", 18.5, box.members ? `+ ${box.title}` : box.title),
      box.lines.map((line, index) => text("line", TITLE + 6 + index * LINE, line)),
      box.shapes.map((shape, index) => text("shape", h + 17 + index * LINE, shape)),
    );
  return { x: x + (w - box.room) / 2, y, w: box.room, h: h + labels + LINE, box, draw };
}

function frameFigure(box) {
  const { x, y, w, h } = box;
  const draw = () => svg("rect", { class: `frame ${colourOf(box)}`, x, y, width: w, height: h, rx: 10 });
  return { x, y, w, h, draw };
}

function headingFigure(box) {
  const w = box.title.length * 7.9 + 32, x = box.x - 6, y = box.y - HEADING / 2;
  const draw = () =>
    svg(
      "g",
      { class: `heading ${colourOf(box)}` },
      svg("rect", { x, y, width: w, height: HEADING, rx: 6 }),
      svg("text", { class: "title", x: x + w / 2, y: y + 15.5 }, `− ${box.title}`),
    );
  return { x, y, w, h: HEADING, box, draw };
}

/** Every figure, in back-to-front order. Each has its bounds and a `draw` function. */
function buildScene() {
  const frames = [], wires = [], fronts = [];
  function place(box, x, y) {
    Object.assign(box, { x, y });
    if (!box.open) {
      fronts.push(boxFigure(box));
      return;
    }
    if (box !== root) {
      frames.push(frameFigure(box));
      fronts.push(headingFigure(box));
    }
    for (const member of box.members) place(member, x + member.dx, y + box.rows[member.row].top);
    const landed = landings(box);
    for (const wire of box.wires) wires.push(wireFigure(box, wire, landed));
  }
  measure(root);
  place(root, 0, 0);
  return [...frames, ...wires, ...fronts];
}

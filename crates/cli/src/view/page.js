"use strict";
// Names come from the input, so they reach the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
let followed = 0;

function make(tag, attributes, ...children) {
  const isDrawing = ["svg", "g", "rect", "text", "path", "marker", "title"].includes(tag);
  const element = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const number = (value) => String(Number(value.toPrecision(3)));

// Marks all that came from one instruction of the input, and brings it into view.
function follow(origin, clicked) {
  followed = origin;
  document.querySelectorAll(".followed").forEach((element) => element.classList.remove("followed"));
  if (!origin) return;
  document.querySelectorAll(`[data-origin="${origin}"]`).forEach((element) => element.classList.add("followed"));
  for (const pane of document.querySelectorAll("main section > div")) {
    const first = pane.querySelector(".followed");
    if (first && !pane.contains(clicked)) pane.scrollTop = first.offsetTop - pane.clientHeight / 3;
  }
}

function line(node, mark, alsoOnClick) {
  const click = (event) => {
    alsoOnClick?.();
    follow(node.origin, event.target);
  };
  return make("div", { class: `node ${mark}`, "data-origin": node.origin, click }, node.text);
}

// Numbers change from pass to pass, so an instruction is known by its origin, its words and its operands' origins.
function keyNodes(blocks) {
  const nodes = blocks.flatMap((block) => block.nodes);
  const origins = new Map(nodes.map((node) => [node.id, node.origin]));
  const seen = new Map();
  for (const node of nodes) {
    const key = [node.origin, node.text.replace(/%[vb]\d+/g, ""), node.operands.map((id) => origins.get(id))].join();
    seen.set(key, (seen.get(key) ?? 0) + 1);
    node.key = `${key}#${seen.get(key)}`;
  }
  return new Map(nodes.map((node) => [node.key, node]));
}

function fillStep(pane, step, before) {
  // A line that is gone is shown after the last one before it that stays.
  const gone = new Map([[null, []]]);
  let anchor = null;
  for (const [key, node] of before?.nodes ?? []) {
    if (step.nodes.has(key)) gone.set((anchor = key), []);
    else gone.get(anchor).push(node);
  }
  const addGone = (key) => gone.get(key)?.forEach((node) => pane.append(line(node, "removed")));
  for (const block of step.blocks) {
    const draw = () => drawGraphs(step, block);
    pane.append(make("div", { class: "block", click: draw }, `${block.name}:  ×${number(block.frequency)}`));
    if (block === step.blocks[0]) addGone(null);
    for (const node of block.nodes) {
      pane.append(line(node, before && !before.nodes.has(node.key) ? "added" : "", draw));
      addGone(node.key);
    }
  }
}

function fillMachineCode(pane) {
  if (!data.machine.length) pane.append(make("div", { class: "node" }, "None: it was inlined everywhere, or is unused."));
  for (const instruction of data.machine) {
    if (instruction.label) pane.append(make("div", { class: "block" }, `${instruction.label}:`));
    pane.append(line(instruction, ""));
  }
}

// Adds a row to the list of passes and, given `fill`, a column that is filled when it is first shown.
function addColumn(title, seconds, fill, isShown) {
  const pane = make("div", {});
  const column = make("section", {}, make("h2", {}, title), pane);
  const box = make("input", { type: "checkbox", change: () => update() });
  const update = () => {
    column.hidden = !box.checked;
    if (box.checked && !pane.firstChild) fill(pane);
    follow(followed);
  };
  [box.disabled, box.checked] = [!fill, isShown];
  const time = seconds === undefined ? "" : make("time", {}, `${Math.round(seconds * 1e6)} µs`);
  byId("passes").append(make("label", { title: fill ? "" : "It changed nothing" }, box, title, time));
  byId("columns").append(column);
  update();
}

// Draws boxes in layers, each below those that lead to it. An edge to an earlier box goes round the side.
function drawLayers(boxes, edges) {
  const [HEIGHT, PITCH, GAP, CHARACTER] = [20, 46, 14, 6.7];
  const place = new Map(boxes.map((box, index) => [box.id, Object.assign(box, { index, layer: 0 })]));
  const links = edges.map((edge) => ({ ...edge, from: place.get(edge.from), to: place.get(edge.to) }));
  for (const { from, to } of links.sort((a, b) => a.from.index - b.from.index)) {
    if (from.index < to.index) to.layer = Math.max(to.layer, from.layer + 1);
  }
  const widths = [];
  for (const box of boxes) {
    box.width = box.label.length * CHARACTER + 12;
    box.x = (widths[box.layer] ?? 0) + box.width / 2;
    box.y = 10 + box.layer * PITCH;
    widths[box.layer] = box.x + box.width / 2 + GAP;
  }
  const width = widths.reduce((a, b) => Math.max(a, b), 0) + 120;
  boxes.forEach((box) => (box.x += (width - widths[box.layer]) / 2));

  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, orient: "auto", markerUnits: "userSpaceOnUse" };
  const marker = make("marker", { ...arrow, markerWidth: 8, markerHeight: 8 }, make("path", { d: "M0 0L8 4L0 8z" }));
  const svg = make("svg", { width, height: widths.length * PITCH }, marker);
  for (const { from, to, kind = "", weight = 1, title = "" } of links) {
    const isBack = from.index >= to.index;
    const [x1, x2] = isBack ? [from.x + from.width / 2, to.x + to.width / 2] : [from.x, to.x];
    const [y1, y2] = isBack ? [from.y + 16, to.y + 4] : [from.y + HEIGHT, to.y];
    const bend = isBack ? 50 : to.layer - from.layer > 1 ? -70 : 0;
    const d = `M${x1} ${y1}C${x1 + bend} ${y1 + 14} ${x2 + bend} ${y2 - 14} ${x2} ${y2}`;
    const look = { d, class: isBack ? "back" : kind, "stroke-width": weight, "marker-end": "url(#arrow)" };
    svg.append(make("path", look, make("title", {}, title)));
  }
  for (const { x, y, width, label, title = "", attributes } of boxes) {
    const frame = make("rect", { x: x - width / 2, y, width, height: HEIGHT, rx: 4 });
    svg.append(make("g", attributes, make("title", {}, title), frame, make("text", { x, y: y + 14 }, label)));
  }
  return svg;
}

function drawFlow(step, chosen) {
  const boxes = step.blocks.map((block) => ({
    id: block.id,
    label: `${block.name} ×${number(block.frequency)}`,
    attributes: { class: block === chosen ? "chosen" : "", click: () => drawGraphs(step, block) },
  }));
  const edge = (from, to, chance) => ({ from, to, weight: 0.6 + 1.6 * chance, title: `${Math.round(100 * chance)}%` });
  return drawLayers(boxes, step.blocks.flatMap((block) => block.successors.map((next) => edge(block.id, ...next))));
}

function drawValues(block) {
  const inside = new Set(block.nodes.map((node) => node.id));
  const edges = [];
  // A read follows the last write; a write also follows the reads since then.
  let [write, reads] = [[], []];
  for (const { id, operands, memory } of block.nodes) {
    for (const from of new Set(operands)) if (inside.has(from)) edges.push({ from, to: id });
    const earlier = memory === "writes" && reads.length ? reads : memory ? write : [];
    earlier.forEach((from) => edges.push({ from, to: id, kind: "memory" }));
    if (memory === "writes") [write, reads] = [[id], []];
    else if (memory) reads.push(id);
  }
  const boxes = block.nodes.map(({ id, text, origin }) => ({
    id,
    label: text.length > 34 ? `${text.slice(0, 33)}…` : text,
    title: text,
    attributes: { "data-origin": origin, click: () => follow(origin) },
  }));
  return drawLayers(boxes, edges);
}

function drawGraphs(step, block) {
  byId("flow-title").textContent = `Control flow after ${step.pass}`;
  byId("values-title").textContent = `Values of ${block.name}; dashed edges order memory`;
  byId("flow").replaceChildren(drawFlow(step, block));
  byId("values").replaceChildren(drawValues(block));
  const frame = byId("flow").querySelector(".chosen rect");
  byId("flow").scrollTop = frame.y.baseVal.value - byId("flow").clientHeight / 2;
}

document.title = byId("name").textContent = data.name;
const changes = [];
for (const step of data.steps.filter((step) => step.blocks)) {
  step.nodes = keyNodes(step.blocks);
  const before = changes.at(-1);
  const keys = (step) => [...step.nodes.keys()].join();
  if (!before || keys(before) !== keys(step) || before.blocks.length !== step.blocks.length) changes.push(step);
}
for (const step of data.steps) {
  const index = changes.indexOf(step);
  const fill = index >= 0 && ((pane) => fillStep(pane, step, changes[index - 1]));
  addColumn(step.pass, step.seconds, fill, index === 0 || step === changes.at(-1));
}
addColumn("machine code", undefined, fillMachineCode, true);
const last = changes.at(-1);
const work = (block) => block.frequency * block.nodes.length;
drawGraphs(last, last.blocks.reduce((a, b) => (work(b) > work(a) ? b : a)));

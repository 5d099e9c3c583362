// Names come from other people's repos, so they enter the page only as text nodes.
"use strict";

const ARROWS_AT_ONCE = 120; // More than this hide the names.
const BOXES_IN_A_ROW = 30;
const ITEMS_IN_A_LIST = 25;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const boxes = data.boxes.map(([name, layer, produces, problems]) => ({ name, layer, produces, problems }));
const edges = data.edges.map(([from, to, kind, name, file, line, confidence]) => (
  { consumer: boxes[from], producer: boxes[to], kind, name, file, line, confidence }
));
const kinds = new Set(edges.map((edge) => edge.kind));
// The map leaves out an owner or a folder that every name starts with.
const sharedStart = (boxes[0]?.name.match(/[^/:]*[/:]/g) ?? [])
  .map((_, last, parts) => parts.slice(0, last + 1).join(""))
  .findLast((start) => boxes.every((box) => box.name.startsWith(start))) ?? "";
const drawn = new Map(); // Box -> its element.
let chosen = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const place = (file, line) => (file ?? "") + (line ? `:${line}` : "");
const hashOf = (box) => `#${encodeURIComponent(box.name.toWellFormed?.() ?? box.name)}`;
const linkTo = (box, className = "") => Object.assign(element("a", className, box.name), { href: hashOf(box) });
const mostUsedFirst = (list) => [...list].sort((a, b) => b.usedBy.size - a.usedBy.size);

/** Fills `holder` with the first items, and a button for the rest. */
function withMore(holder, items, limit, render) {
  const shown = items.length > limit + 5 ? limit : items.length;
  holder.append(...items.slice(0, shown).map(render));
  if (shown < items.length) {
    const more = element("button", "", `${(items.length - shown).toLocaleString("en")} more`);
    more.onclick = () => {
      more.replaceWith(...items.slice(shown).map(render));
      drawArrows();
    };
    holder.append(more);
  }
  return holder;
}

function connect() {
  for (const box of boxes) Object.assign(box, { uses: new Map(), usedBy: new Map() });
  for (const edge of edges.filter((edge) => kinds.has(edge.kind))) {
    const { consumer, producer } = edge;
    if (!consumer.uses.has(producer)) {
      consumer.uses.set(producer, []);
      producer.usedBy.set(consumer, consumer.uses.get(producer));
    }
    consumer.uses.get(producer).push(edge);
  }
}

/** The boxes one step away, two steps away, and so on. */
function rings(start, direction) {
  const seen = new Set([start]);
  const found = [];
  for (let ring = [start]; ring.length; found.push(ring)) {
    ring = ring.flatMap((box) => [...box[direction].keys()]).filter((box) => !seen.has(box) && seen.add(box));
  }
  return found.slice(0, -1);
}

function overviewRows() {
  const layers = [];
  for (const box of boxes) if (box.layer !== null) (layers[box.layer] ??= []).push(box);
  const rows = layers.map((layer, number) => [`Layer ${number + 1}`, layer]).reverse();
  return [...rows, ["Unconnected", boxes.filter((box) => box.layer === null)]];
}

function rowsAround(box) {
  const away = (steps) => (steps ? `, ${steps + 1} steps away` : " directly");
  const above = rings(box, "usedBy").map((ring, steps) => [`Used by${away(steps)}`, ring]);
  const below = rings(box, "uses").map((ring, steps) => [`Uses${away(steps)}`, ring]);
  return [...above.reverse(), ["", [box]], ...below];
}

function matching(query) {
  const holds = (text) => text.toLowerCase().includes(query);
  return boxes.filter((box) => holds(box.name) || box.produces.some(([name]) => holds(name)));
}

function drawBox(box) {
  const link = linkTo(box, "box");
  link.textContent = box.name.slice(sharedStart.length);
  link.title = `${box.name}\nuses ${box.uses.size}, used by ${box.usedBy.size}`;
  link.classList.toggle("chosen", box === chosen);
  link.classList.toggle("has-problems", box.problems.length > 0);
  if (box.usedBy.size) link.append(element("small", "", box.usedBy.size));
  link.onmouseenter = link.onfocus = () => drawArrows(box);
  link.onmouseleave = link.onblur = () => drawArrows();
  drawn.set(box, link);
  return link;
}

function drawMap() {
  const query = byId("search").value.trim().toLowerCase();
  const rows = (query ? [["Found", matching(query)]] : chosen ? rowsAround(chosen) : overviewRows())
    .filter(([, members]) => members.length);
  drawn.clear();
  byId("map").classList.toggle("roomy", rows.every(([, members]) => members.length <= 12));
  byId("rows").replaceChildren(...rows.map(([heading, members]) => element(
    "section", "",
    element("h2", "", heading && `${heading} · ${count(members.length, data.noun)}`),
    withMore(element("div", "boxes"), mostUsedFirst(members), BOXES_IN_A_ROW, drawBox),
  )));
  if (!rows.length) byId("rows").append(element("p", "faint", "No repo or package has that name."));
  byId("scroller").scrollTop = 0;
  if (!query) drawn.get(chosen)?.scrollIntoView({ block: "center" });
  drawArrows();
}

/** The arrows of the box under the pointer. Otherwise all of them if they are few, or else the chosen box's. */
function drawArrows(pointed) {
  const all = [...drawn.keys()].flatMap((box) => [...box.uses].filter(([to]) => drawn.has(to)).map(([, list]) => list));
  const centre = pointed ?? (all.length > ARROWS_AT_ONCE ? chosen : undefined);
  const arrows = centre === undefined ? all : all.filter(([edge]) => [edge.consumer, edge.producer].includes(centre));
  const near = new Set(pointed ? [pointed, ...pointed.uses.keys(), ...pointed.usedBy.keys()] : []);
  const origin = byId("map").getBoundingClientRect();
  byId("arrows").replaceChildren(...arrows.slice(0, ARROWS_AT_ONCE).map((list) => curve(list, origin)));
  byId("map").classList.toggle("pointing", Boolean(pointed));
  for (const [box, link] of drawn) link.classList.toggle("near", near.has(box));
}

function curve(list, origin) {
  const [from, to] = [list[0].consumer, list[0].producer].map((box) => drawn.get(box).getBoundingClientRect());
  const [x1, x2] = [from, to].map((rectangle) => rectangle.left + rectangle.width / 2 - origin.left);
  // An arrow leaves a consumer's underside and enters a producer's top, even when it has to turn back.
  const [y1, y2] = [from.bottom - origin.top, to.top - origin.top];
  const bend = Math.max(24, (y2 - y1) / 2);
  const path = document.createElementNS(byId("arrows").namespaceURI, "path");
  path.setAttribute("d", `M${x1},${y1} C${x1},${y1 + bend} ${x2},${y2 - bend} ${x2},${y2} m-3,-5 l3,5 l3,-5`);
  path.classList.add(list[0].kind);
  path.classList.toggle("inferred", list.every((edge) => edge.confidence < 1));
  return path;
}

function listing(heading, items, render) {
  const item = (value) => element("li", "", ...render(value));
  return items.length ? [element("h2", "", heading), withMore(element("ul", ""), items, ITEMS_IN_A_LIST, item)] : [];
}

function evidence([box, list]) {
  const line = (edge) => element("div", `evidence ${edge.kind}`, edge.name, element(
    "div", "faint", place(edge.file, edge.line), edge.confidence < 1 ? ` · confidence ${Math.round(edge.confidence * 100)}%` : "",
  ));
  return [linkTo(box), withMore(element("div", ""), list, 3, line)];
}

function detailsOf(box) {
  const reach = (direction) => rings(box, direction).flat().length;
  return [
    element("h1", "", box.name),
    element("p", "faint", `${count(reach("uses"), "upstream")}, ${count(reach("usedBy"), "downstream")}, direct or not`),
    ...listing("Could not be read", box.problems, ([file, line, why]) => [place(file, line), element("div", "faint", why)]),
    ...listing("Produces", box.produces, ([name, ecosystem]) => [name, element("span", "faint", ` ${ecosystem}`)]),
    ...listing(`Uses · ${box.uses.size}`, [...box.uses], evidence),
    ...listing(`Used by · ${box.usedBy.size}`, [...box.usedBy], evidence),
  ];
}

function introduction() {
  const withCount = (number) => (box) => [linkTo(box), element("span", "faint", ` ${number(box)}`)];
  const mostUsed = mostUsedFirst(boxes).filter((box) => box.usedBy.size).slice(0, 10);
  return [
    element("p", "", "Each repo stands above those that it uses. Its number says how many use it directly."),
    element("p", "faint", "Point at a repo for its arrows, and choose it for the evidence. Dashed arrows are inferred."),
    ...listing("Most used", mostUsed, withCount((box) => box.usedBy.size)),
    ...listing("With unreadable files", boxes.filter((box) => box.problems.length), withCount((box) => box.problems.length)),
  ];
}

function draw() {
  chosen = boxes.find((box) => hashOf(box) === location.hash) ?? null;
  document.title = chosen ? `${chosen.name} · poly graph` : "poly graph";
  byId("details").replaceChildren(...(chosen ? detailsOf(chosen) : introduction()));
  byId("details").scrollTop = 0;
  drawMap();
}

function go(hash) {
  byId("search").value = "";
  if (location.hash === hash) draw();
  else location.hash = hash;
}

for (const kind of [...kinds].sort()) {
  const tick = Object.assign(element("input", ""), { type: "checkbox", checked: true });
  tick.onchange = () => {
    kinds[tick.checked ? "add" : "delete"](kind);
    connect();
    draw();
  };
  byId("kinds").append(element("label", kind, tick, ` ${kind}`));
}
byId("search").oninput = drawMap;
onclick = (event) => {
  const link = event.target.closest("a");
  if (link && !event.ctrlKey && !event.metaKey) go(link.hash);
};
onkeydown = (event) => {
  if (event.key === "Enter" && event.target === byId("search")) drawn.values().next().value?.click();
  if (event.key === "Escape") go("");
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
};
onhashchange = draw;
onresize = () => drawArrows();

const indexed = data.indexedAt ? ` · indexed ${new Date(data.indexedAt * 1000).toLocaleString()}` : "";
byId("summary").textContent = `${count(boxes.length, data.noun)} · ${count(edges.length, "edge")}${indexed}`;
connect();
draw();

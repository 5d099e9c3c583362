// The arrows between boxes, as SVG. Their bends lie in the gaps between the columns.
import { distinct, groupBy } from "./collections.js";
import { fullLabel } from "./links.js";
import { isDev } from "./network.js";

// Arrows of different kinds, and those that lead back, meet a box at different heights.
const KIND_OFFSETS = { package: 0, api: -4, queue: 4, runtime: -8, manual: -8 };
const BACKWARD_OFFSET = 8;
const HEAD_LENGTH = 7;

/** One arrow for each kind of edge between two of these boxes. */
export function arrowsAmong(members) {
  const among = new Set(members);
  return members.flatMap((consumer) => [...consumer.uses]
    .filter(([producer]) => among.has(producer))
    .flatMap(([producer, edges]) => [...groupBy(edges, (edge) => edge.kind)].map(([kind, edges]) => {
      const look = [kind, edges.every(isDev) && "dev", edges.every((edge) => edge.confidence < 1) && "inferred"];
      return { consumer, producer, kind, edges, look: look.filter(Boolean).join(" ") };
    })));
}

/** `spans` holds the `left` and `right` of each column. */
export function drawArrow(canvas, arrow, spans) {
  const [line, head] = outlineOf(arrow, spans);
  const group = addShape(canvas, "g", { class: `arrow ${arrow.look}` });
  const names = distinct(arrow.edges.map((edge) => `${edge.name} ${edge.use?.range ?? ""}`.trim()));
  addShape(group, "title").append([`${fullLabel(arrow.consumer)} → ${fullLabel(arrow.producer)}`, ...names].join("\n"));
  addShape(group, "path", { class: "line", d: line });
  addShape(group, "path", { class: "head", d: head });
  return group;
}

function addShape(parent, tag, attributes = {}) {
  const shape = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

/** The line starts at the head, so that the dashes of arrows that share a lane fall on each other. */
function outlineOf({ route, kind }, spans) {
  const [from, to] = [route[0], route.at(-1)];
  const direction = Math.sign(to.column - from.column);
  const [entry, exit] = [direction > 0 ? "left" : "right", direction < 0 ? "left" : "right"];
  const heightAt = (slot) => slot.y + (slot.box ? KIND_OFFSETS[kind] + (direction > 0 ? 0 : BACKWARD_OFFSET) : 0);
  const headLength = direction > 0 ? -HEAD_LENGTH : HEAD_LENGTH;
  const head = `M${spans[to.column][entry]},${heightAt(to)} l${headLength},-3.5 v7 z`;
  let [x, y] = [spans[to.column][entry] + headLength, heightAt(to)];
  let line = `M${x},${y}`;
  for (const slot of route.slice(0, -1).reverse()) {
    // Within one column an arrow is a loop. It leaves above where it arrives, so that two opposite ones stay apart.
    const [nextX, nextY] = [spans[slot.column][exit], heightAt(slot) - (direction ? 0 : 2 * BACKWARD_OFFSET)];
    const bend = direction ? (x + nextX) / 2 : nextX + Math.min(56, 24 + Math.abs(nextY - y) / 6);
    line += ` C${bend},${y} ${bend},${nextY} ${nextX},${nextY}`;
    [x, y] = [spans[slot.column][entry], nextY];
    if (slot !== from) line += ` H${x}`;
  }
  return [line, head];
}

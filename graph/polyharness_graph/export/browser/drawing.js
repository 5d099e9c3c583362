// One drawing: columns of boxes, and the arrows between them.
import { link } from "./address.js";
import { arrowsAmong, drawArrow } from "./arrows.js";
import { byId, element, figure } from "./dom.js";
import { layOut } from "./layout.js";
import { repoLabel } from "./links.js";
import { firstOf } from "./more.js";
import { mostUsedFirst } from "./network.js";

const MOST_ARROWS = 150; // Beyond this, nobody can follow one.
const BOXES_IN_A_COLUMN = 20;
const SLOT_HEIGHTS = { repo: 38, service: 50 };

export function boxElement(box) {
  const devUsers = box.usedBy.size - box.users;
  const made = link(
    { repo: box.name },
    element("span.name", box.label, box.folder && element("small", repoLabel(box))),
    box.cycle && element("span.mark", "↻"),
    box.problems.some((problem) => problem.kind !== "note") && element("span.mark", "!"),
    box.usedBy.size > 0 && element("span.users", figure(box.users), devUsers > 0 && `+${figure(devUsers)}`),
  );
  made.className = box.folder ? "box service" : "box";
  made.title = `${box.name}\nUsed by ${box.users}, and by ${devUsers} more for development only`;
  if (box.cycle) made.title += "\nIn a cycle";
  return made;
}

/** `key` tells this drawing from the others of its view. */
export function drawing(key, columns, chosen = []) {
  const parts = columns.map(({ members }, number) => (
    firstOf(`${key}-${number}`, mostUsedFirst(members), BOXES_IN_A_COLUMN, boxElement)
  ));
  const slots = parts.map(({ shown, elements }) => shown.map((box, index) => (
    { box, element: elements[index], height: SLOT_HEIGHTS[box.folder ? "service" : "repo"] }
  )));
  const { arrows, notice } = legibleArrows(slots.flat().map((slot) => slot.box), chosen);
  const height = layOut(slots, arrows);
  const stacks = slots.map((column) => stackOf(column, height, chosen));
  const canvas = byId("canvas").content.firstElementChild.cloneNode();
  const whole = element("div.drawing", canvas, columns.map(({ heading }, number) => element(
    "div.column",
    element("div.heading", heading && element("h2", heading), parts[number].button),
    stacks[number],
  )));
  whole.classList.toggle("headed", columns.some(({ heading }, number) => heading || parts[number].button));
  whole.classList.toggle("close", !arrows.length);
  // The columns are as wide as their names, which is known only once they are in the page.
  new ResizeObserver(() => drawArrows(canvas, arrows, stacks)).observe(whole);
  followPointer(whole, slots.flat(), arrows);
  return element("figure", notice && element("figcaption.faint", notice), whole);
}

function legibleArrows(members, chosen) {
  const all = arrowsAmong(members);
  if (all.length <= MOST_ARROWS) return { arrows: all };
  const centre = chosen.length === 1 ? chosen[0] : null;
  const arrows = all.filter((arrow) => arrow.consumer === centre || arrow.producer === centre);
  const instead = centre ? `only those of ${centre.label} are drawn` : "each box just stands left of what it uses";
  const notice = `There are too many arrows, so ${instead}. Point at a box to see its neighbours.`;
  return { arrows, notice: arrows.length < all.length && notice };
}

/** The boxes go in from top to bottom, which is the order in which the keyboard reaches them. */
function stackOf(slots, height, chosen) {
  const stack = element("div.stack");
  stack.style.height = `${height}px`;
  let bottom = 0;
  for (const slot of [...slots].sort((a, b) => a.y - b.y)) {
    const holder = stack.appendChild(element("div.slot", slot.element));
    Object.assign(holder.style, { height: `${slot.height}px`, marginTop: `${slot.y - slot.height / 2 - bottom}px` });
    bottom = slot.y + slot.height / 2;
    slot.element.classList.toggle("chosen", chosen.length === 1 && chosen[0] === slot.box);
  }
  return stack;
}

function drawArrows(canvas, arrows, stacks) {
  const origin = canvas.getBoundingClientRect().left;
  const spans = stacks.map((stack) => stack.getBoundingClientRect())
    .map(({ left, right }) => ({ left: left - origin, right: right - origin }));
  canvas.replaceChildren();
  for (const arrow of arrows) arrow.element = drawArrow(canvas, arrow, spans);
}

/** Pointing at a box, or moving the focus to it, fades all but its neighbours. */
function followPointer(whole, slots, arrows) {
  const pointAt = (box) => {
    const isNear = (other) => other === box || box.uses.has(other) || box.usedBy.has(other);
    whole.classList.toggle("pointing", Boolean(box));
    if (!box) return;
    for (const slot of slots) slot.element.classList.toggle("near", isNear(slot.box));
    for (const one of arrows) one.element?.classList.toggle("near", one.consumer === box || one.producer === box);
  };
  for (const { box, element } of slots) {
    element.onmouseenter = () => pointAt(box);
    element.onfocus = () => pointAt(element.matches(".chosen") ? null : box);
    element.onmouseleave = element.onblur = () => pointAt(null);
  }
}

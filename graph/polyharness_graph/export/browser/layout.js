// How high each box stands in its column. An arrow gets a lane through every column that it crosses, so that it
// never passes behind a box. Arrows of one look share their lanes to the same producer.

const LANE_HEIGHT = 9;
const SWEEPS = 6;

/**
 * `columns` are lists of `{ box, height }`. Each of these slots gets its `column` and the `y` of its middle, and each
 * arrow gets its `route`, the slots from its consumer to its producer. Returns the height of the whole.
 */
export function layOut(columns, arrows) {
  columns.forEach((slots, column) => slots.forEach((slot) => Object.assign(slot, { column, neighbours: [] })));
  const slotOf = new Map(columns.flat().map((slot) => [slot.box, slot]));
  const stacks = columns.map((slots) => [...slots]);
  for (const arrow of arrows) {
    arrow.route = route(slotOf.get(arrow.consumer), slotOf.get(arrow.producer), arrow.look, stacks);
  }
  for (const slots of stacks) {
    for (const slot of slots) slot.wanted = 0;
    settle(slots);
  }
  for (let sweep = 0; sweep < SWEEPS && arrows.length; sweep++) {
    for (const slots of sweep % 2 ? stacks : [...stacks].reverse()) moveToNeighbours(slots);
  }
  const top = Math.min(...stacks.map(([first]) => first.y - first.height / 2));
  for (const slots of stacks) {
    const shift = arrows.length ? top : slots[0].y - slots[0].height / 2;
    for (const slot of slots) slot.y -= shift;
  }
  return Math.max(...stacks.map((slots) => slots.at(-1).y + slots.at(-1).height / 2));
}

function route(from, to, look, stacks) {
  const step = Math.sign(to.column - from.column);
  const slots = [from];
  for (let column = from.column + step; column !== to.column; column += step) {
    let lane = stacks[column].find((slot) => slot.to === to && slot.look === look);
    if (!lane) stacks[column].push(lane = { to, look, column, height: LANE_HEIGHT, neighbours: [] });
    slots.push(lane);
  }
  slots.push(to);
  slots.slice(1).forEach((slot, before) => {
    slot.neighbours.push(slots[before]);
    slots[before].neighbours.push(slot);
  });
  return slots;
}

function moveToNeighbours(slots) {
  for (const slot of slots) {
    const { neighbours } = slot;
    slot.wanted = neighbours.length ? neighbours.reduce((sum, one) => sum + one.y, 0) / neighbours.length : slot.y;
  }
  settle(slots.sort((a, b) => a.wanted - b.wanted));
}

/** Puts each slot as near to where it is wanted as their order allows. Slots that would overlap move as one block. */
function settle(slots) {
  const blocks = [];
  for (const slot of slots) {
    let block = { slots: [slot], top: slot.wanted - slot.height / 2, height: slot.height };
    while (blocks.length && blocks.at(-1).top + blocks.at(-1).height > block.top) block = merged(blocks.pop(), block);
    blocks.push(block);
  }
  for (let { slots, top } of blocks) {
    for (const slot of slots) {
      slot.y = top + slot.height / 2;
      top += slot.height;
    }
  }
}

function merged(upper, lower) {
  const slots = upper.slots.concat(lower.slots);
  const top = (upper.top * upper.slots.length + (lower.top - upper.height) * lower.slots.length) / slots.length;
  return { slots, top, height: upper.height + lower.height };
}

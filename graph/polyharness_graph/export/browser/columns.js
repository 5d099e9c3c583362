// Which column a box stands in. Consumers are on the left, and no box is in two columns.
import { groupBy } from "./collections.js";
import { consumersOf, isDev, producersOf } from "./network.js";
import { depthFirst, rings } from "./walks.js";

/** Each box before all that it uses. A cycle gives way at its dev dependencies, if it has any. */
export function columnsByLayer(members) {
  const among = new Set(members);
  const givesWay = (box, other) => box.cycle && box.cycle === other.cycle && box.uses.get(other).every(isDev);
  const below = (box) => producersOf(box).filter((other) => among.has(other) && !givesWay(box, other));
  const layers = new Map();
  const order = depthFirst(members, below);
  for (const box of order) {
    layers.set(box, below(box).reduce((most, other) => Math.max(most, layers.get(other) ?? 0), 0) + 1);
  }
  // A box moves up to its consumers unless that lengthens more arrows than it shortens.
  for (const box of order.reverse()) {
    const above = consumersOf(box).map((other) => layers.get(other)).filter((layer) => layer > layers.get(box));
    if (above.length >= Math.max(1, below(box).length)) layers.set(box, Math.min(...above) - 1);
  }
  const byLayer = [...groupBy(members, (box) => layers.get(box))].sort(([a], [b]) => b - a);
  return byLayer.map(([, members]) => ({ members }));
}

/** By distance from one box. A member of its cycle is on the side where it is nearer, or else among the consumers. */
export function columnsAround(centre) {
  const sides = [["Used by", consumersOf, []], ["Uses", producersOf, []]];
  const reached = sides.map(([, next]) => rings([centre], next));
  const placed = new Set();
  for (let step = 0; reached.some((side) => side[step]); step++) {
    sides.forEach(([verb, , columns], side) => {
      const members = (reached[side][step] ?? []).filter((box) => !placed.has(box) && placed.add(box));
      if (members.length) columns.push({ heading: step ? `${step + 1} steps away` : verb, members });
    });
  }
  const [consumers, producers] = sides.map(([, , columns]) => columns);
  return [...consumers.reverse(), { members: [centre] }, ...producers];
}

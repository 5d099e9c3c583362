// Walks through a graph, in which `next(node)` lists a node's neighbours.

/** All that can be reached and is not `seen` yet, each after its neighbours. A long chain would overflow recursion. */
export function depthFirst(starts, next, seen = new Set()) {
  const finished = [];
  const trail = [{ pending: [...starts].reverse() }];
  while (trail.length) {
    const node = trail.at(-1).pending.pop();
    if (!node) {
      finished.push(trail.pop().node);
    } else if (!seen.has(node)) {
      seen.add(node);
      trail.push({ node, pending: [...next(node)] });
    }
  }
  return finished.slice(0, -1);
}

/** The nodes one step away, two steps away, and so on. */
export function rings(starts, next) {
  const seen = new Set(starts);
  const found = [];
  for (let ring = starts; ring.length; found.push(ring)) {
    ring = ring.flatMap((node) => next(node)).filter((node) => !seen.has(node) && seen.add(node));
  }
  return found.slice(0, -1);
}

/** What each node in turn reaches first, where that is more than itself. */
export function groups(nodes, next) {
  const seen = new Set();
  return nodes.map((node) => depthFirst([node], next, seen)).filter((group) => group.length > 1);
}

/** The groups in which every node reaches every other, by Kosaraju's algorithm. */
export const cyclesAmong = (nodes, next, previous) => groups(depthFirst(nodes, next).reverse(), previous);

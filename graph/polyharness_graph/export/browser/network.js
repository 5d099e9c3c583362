// The boxes and arrows that the filters leave. A box is a repo, or one service in it.
import { isHidden, servicesAreShown, view } from "./address.js";
import { alphabetical, groupBy, largestFirst } from "./collections.js";
import { edges, problems, repos } from "./facts.js";
import { cyclesAmong } from "./walks.js";

export let boxes = [];
export let cycles = [];
let boxesByName = new Map();
let builtFor;

export const boxNamed = (name) => boxesByName.get(name);
export const producersOf = (box) => [...box.uses.keys()];
export const consumersOf = (box) => [...box.usedBy.keys()];
export const isDev = (edge) => edge.scope === "dev";
export const mostUsedFirst = (list) => largestFirst(largestFirst(list, (box) => box.usedBy.size), (box) => box.users);

/** The box that a fact belongs to: the service that it names, or the innermost one that holds its file, or its repo. */
export function boxOf({ repo, folder, path }) {
  if (!servicesAreShown()) return boxNamed(repo.name);
  const holders = [...repo.folders].filter((one) => `${path}/`.startsWith(`${one}/`));
  const service = folder ?? largestFirst(holders, (one) => one.length)[0];
  return boxNamed(service ? `${repo.name}:${service}` : repo.name);
}

export function buildNetwork() {
  const filters = `${view.hide} ${servicesAreShown()}`;
  if (filters === builtFor) return;
  builtFor = filters;
  boxes = repos.flatMap((repo) => [null, ...(servicesAreShown() ? repo.folders : [])].map((one) => newBox(repo, one)));
  boxesByName = new Map(boxes.map((box) => [box.name, box]));
  for (const edge of edges) if (!isHidden(edge.kind) && !(isDev(edge) && isHidden("dev"))) connect(edge);
  for (const problem of problems) boxOf(problem)?.problems.push(problem);
  for (const box of boxes) box.users = [...box.usedBy.values()].filter((list) => !list.every(isDev)).length;
  cycles = cyclesAmong(boxes, producersOf, consumersOf).map((cycle) => alphabetical(cycle));
  for (const cycle of cycles) for (const box of cycle) box.cycle = cycle;
  giveLabels();
}

function newBox(repo, folder) {
  const name = folder ? `${repo.name}:${folder}` : repo.name;
  return { name, repo, folder, uses: new Map(), usedBy: new Map(), within: [], problems: [] };
}

/** `uses` and `usedBy` lead from the other box to the edges between the two. */
function connect(edge) {
  const [consumer, producer] = [boxOf(edge.consumer), boxOf(edge.producer)];
  if (consumer === producer) {
    consumer.within.push(edge);
    return;
  }
  if (!consumer.uses.has(producer)) {
    consumer.uses.set(producer, []);
    producer.usedBy.set(consumer, consumer.uses.get(producer));
  }
  consumer.uses.get(producer).push(edge);
}

/** The last part of a name, unless another has it too. */
function giveLabels() {
  const lastPart = (box) => (box.folder ?? box.name).split("/").at(-1);
  const namesakes = groupBy(boxes, (box) => (box.folder ? `${box.repo.name}:${lastPart(box)}` : lastPart(box)));
  for (const group of namesakes.values()) {
    for (const box of group) box.label = group.length === 1 ? lastPart(box) : box.folder ?? box.name;
  }
}

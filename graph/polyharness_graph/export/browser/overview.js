// The view of all repos.
import { servicesAreShown } from "./address.js";
import { largestFirst } from "./collections.js";
import { columnsByLayer } from "./columns.js";
import { count, element, faint, figure, joined } from "./dom.js";
import { boxElement, drawing } from "./drawing.js";
import { edgeKinds, indexedAt, repos } from "./facts.js";
import { boxLink } from "./links.js";
import { firstOf, listing } from "./more.js";
import { boxes, consumersOf, cycles, isDev, mostUsedFirst, producersOf } from "./network.js";
import { servicesHint } from "./repo.js";
import { cyclesAmong, groups } from "./walks.js";

const KIND_MEANINGS = {
  package: "uses a package of",
  api: "calls",
  queue: "gets messages from",
  runtime: "runs",
  manual: "uses, according to config",
};

export function overview() {
  const islands = groups(boxes, (box) => [...producersOf(box), ...consumersOf(box)]);
  const drawings = firstOf("islands", largestFirst(islands, (island) => island.length), 30, (island, number) => (
    drawing(`island${number}`, columnsByLayer(island))
  ));
  return {
    main: [
      element("h1", "All repos"), summary(),
      element("div.islands", drawings.elements), drawings.button,
      unconnected(),
    ],
    details: [mostUsed(), listing("cycles", `Cycles · ${figure(cycles.length)}`, cycles, describeCycle, 5), legend()],
  };
}

function summary() {
  const services = boxes.filter((box) => box.folder).length;
  const pairs = boxes.reduce((sum, box) => sum + box.uses.size, 0);
  const parts = [
    count(repos.length, "repo"),
    services > 0 && count(services, "service"),
    `${figure(pairs)} ${pairs === 1 ? "dependency" : "dependencies"}`,
    indexedAt && `indexed ${new Date(indexedAt * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`,
  ];
  return [element("p.faint", parts.filter(Boolean).join(" · ")), servicesHint(boxes)];
}

function unconnected() {
  const isDrawnAsServices = (box) => servicesAreShown() && box.repo.folders.size && !box.folder && !box.problems.length;
  const alone = boxes.filter((box) => !box.uses.size && !box.usedBy.size && !isDrawnAsServices(box));
  const { elements, button } = firstOf("unconnected", alone, 60, boxElement);
  const heading = element("h2", `Unconnected · ${figure(alone.length)}`);
  return alone.length > 0 && element("section", heading, element("div.wrapped", elements, button));
}

function mostUsed() {
  const top = mostUsedFirst(boxes.filter((box) => box.users)).slice(0, 10);
  return listing("most-used", "Most used", top, (box) => [boxLink(box), faint(` by ${figure(box.users)}`)]);
}

function describeCycle(cycle, number) {
  const inEarnest = (side) => (box) => [...box[side]]
    .filter(([other, edges]) => other.cycle === cycle && !edges.every(isDev))
    .map(([other]) => other);
  const needsDev = !cyclesAmong(cycle, inEarnest("uses"), inEarnest("usedBy")).length;
  const { elements, button } = firstOf(`cycle${number}`, cycle, 8, boxLink);
  return [joined(elements), " ", button, needsDev && element("div.faint", "Only through dev dependencies")];
}

function legend() {
  const line = (look, text) => element("li", element(`span.sample.${look}`), text);
  const sign = (look, mark, text) => element("li", element(`span.sign.${look}`, mark), text);
  return element("section.legend", element("h2", "Key"), element(
    "ul",
    edgeKinds.map((kind) => line(kind, KIND_MEANINGS[kind])),
    line("dev", "only for development"),
    line("inferred", "inferred, so not certain"),
    sign("faint", "3+2", "3 use it, and 2 more for development"),
    sign("mark", "↻", "is in a cycle"),
    sign("mark", "!", "has files that were not read"),
  ));
}

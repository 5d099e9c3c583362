// The view of one repo or service.
import { isHidden, link, servicesAreShown, view } from "./address.js";
import { alphabetical, distinct } from "./collections.js";
import { columnsAround, columnsByLayer } from "./columns.js";
import { badge, count, element, faint, figure, joined, place } from "./dom.js";
import { drawing } from "./drawing.js";
import { evidence, scopeBadge, versionCode, versionsOf } from "./evidence.js";
import { around, packages } from "./facts.js";
import { boxLink, subjectLink } from "./links.js";
import { firstOf, listing } from "./more.js";
import { boxOf, boxes, consumersOf, isDev, producersOf } from "./network.js";
import { problemLists } from "./problems.js";
import { rings } from "./walks.js";

const MOST_IN_LAYERS = 15; // Among more, a repo's direct neighbours would be hard to find.
const SCOPE_ORDER = ["runtime", "peer", "optional", "build", "dev"];

/** Where services are shown, a repo stands for all of its own. */
export function repoView(box) {
  const own = box.folder ? [box] : boxes.filter((one) => one.repo === box.repo);
  const [upstreams, downstreams] = [producersOf, consumersOf].map((next) => rings(own, next).flat());
  const connected = own.filter((one) => one.folder || one.uses.size || one.usedBy.size);
  const related = distinct([...(own.length > 1 ? connected : own), ...upstreams, ...downstreams]);
  const columns = own.length > 1 || related.length <= MOST_IN_LAYERS ? columnsByLayer(related) : columnsAround(box);
  const services = own.length > 1 ? `${count(own.length - 1, "service")} · ` : "";
  const reach = `${count(upstreams.length, "upstream")}, ${count(downstreams.length, "downstream")}, direct or not`;
  return {
    title: box.name,
    main: [
      element("h1", box.name),
      element("p.faint", services, reach, around.length > 0 && !around.includes(box.repo.name) && ", on this page"),
      leftOut(box.repo), cycleNote(box), servicesHint(own),
      drawing("around", columns, own),
    ],
    details: [
      neighbours("used-by", "Used by", own, "usedBy"),
      neighbours("uses", "Uses", own, "uses"),
      problemLists(own.flatMap((one) => one.problems), { withRepo: own.length > 1 }),
      packageList("produces", "Produces", own, "products", describeProduct),
      packageList("declares", "Declared packages", own, "uses", (use) => [versionsOf(use), scopeBadge(use)]),
    ],
  };
}

export function servicesHint(members) {
  const within = servicesAreShown() ? 0 : members.reduce((sum, box) => sum + box.within.length, 0);
  const show = link({ repo: view.repo, services: "yes" }, "Show services");
  return within > 0 && element("p", faint(`Not drawn: ${count(within, "edge")} between services of one repo. `), show);
}

function leftOut({ usersLeftOut, usesLeftOut }) {
  const parts = [
    usersLeftOut > 0 && `is used by ${count(usersLeftOut, "more repo")}`,
    usesLeftOut > 0 && `uses ${count(usesLeftOut, "more repo")}`,
  ].filter(Boolean);
  return parts.length > 0 && element("p", `Beyond this page, the repo ${parts.join(" and ")}.`);
}

function cycleNote(box) {
  if (!box.cycle) return null;
  const { elements, button } = firstOf("cycle", box.cycle.filter((other) => other !== box), 8, boxLink);
  return element("p", element("span.mark", "↻"), " In a cycle with ", joined(elements), " ", button);
}

function neighbours(key, heading, own, side) {
  const byBox = new Map();
  for (const [other, edges] of own.flatMap((box) => [...box[side]])) {
    if (!own.includes(other)) byBox.set(other, [...(byBox.get(other) ?? []), ...edges]);
  }
  const devLast = [...byBox].sort(([, a], [, b]) => a.every(isDev) - b.every(isDev));
  return listing(key, `${heading} · ${figure(byBox.size)}`, devLast, ([other, edges], number) => {
    const { elements, button } = firstOf(`${key}${number}`, edges, 3, evidence);
    return [element("strong", boxLink(other)), elements, button];
  }, 6);
}

function describeProduct({ version, isPrivate }, { ecosystem }) {
  return [" ", version && versionCode(version), badge(ecosystem), isPrivate && badge("private")];
}

function packageList(key, heading, own, field, describe) {
  const isOwn = (row) => row.repo === own[0].repo && own.includes(boxOf(row)) && !(isDev(row) && isHidden("dev"));
  const rank = (row) => SCOPE_ORDER.indexOf(row.scope);
  const held = packages
    .map((pack) => ({ pack, name: pack.name, rows: pack[field].filter(isOwn) }))
    .filter(({ rows }) => rows.length);
  for (const { rows } of held) rows.sort((a, b) => rank(a) - rank(b));
  const sorted = alphabetical(held).sort((a, b) => rank(a.rows[0]) - rank(b.rows[0]));
  return listing(key, `${heading} · ${figure(held.length)}`, sorted, ({ pack, rows: [first, ...others] }) => [
    subjectLink(pack), describe(first, pack),
    element("div", place(first.path, first.line), others.length > 0 && faint(` and ${figure(others.length)} more`)),
  ], 10);
}

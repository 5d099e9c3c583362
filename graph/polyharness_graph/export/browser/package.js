// The view of one package: who uses it, and at which version.
import { isHidden, link, view } from "./address.js";
import { distinct, groupBy } from "./collections.js";
import { badge, count, element, faint, figure, joined, place } from "./dom.js";
import { askedFor, shortened, versionCode } from "./evidence.js";
import { around, edges, indirectUses, problems } from "./facts.js";
import { boxLink, targetOf } from "./links.js";
import { firstOf, table } from "./more.js";
import { boxOf, isDev } from "./network.js";
import { problemLists } from "./problems.js";

const NOT_LOCKED = "not locked";

export const shownUses = (pack) => pack.uses.filter((use) => !(isDev(use) && isHidden("dev")));
export const reposAmong = (rows) => new Set(rows.map((row) => row.repo)).size;
const versionsIn = (use) => (use.versions.length ? use.versions : [NOT_LOCKED]);

export function packageView(pack) {
  const [direct, indirect] = [shownUses(pack), indirectUses(pack)];
  const atVersion = (uses) => uses.filter((use) => !view.version || versionsIn(use).includes(view.version));
  const uses = (key, heading, all, titles, cellsOf) => {
    const rows = atVersion(all);
    const alike = groupBy(rows, (use) => JSON.stringify([boxOf(use).name, use.range, use.versions, use.scope]));
    const title = `${heading} · ${count(reposAmong(rows), "repo")}`;
    return table(key, title, ["Repo", ...titles, "Where"], [...alike.values()], (group, number) => {
      const places = firstOf(`${key}${number}`, group, 1, (use) => element("div", place(use.path, use.line)));
      return [boxLink(boxOf(group[0])), ...cellsOf(group[0]), [places.elements, places.button]];
    });
  };
  const inUse = (use) => (use.versions.length ? versionCode(use.versions.join(", ")) : faint(NOT_LOCKED));
  const doubts = problems.filter((one) => !one.ecosystem || one.ecosystem === pack.ecosystem);
  return {
    title: pack.name,
    main: [
      element("h1", pack.name, badge(pack.ecosystem)),
      origin(pack), usageSummary(pack, direct, indirect), versionChoice(pack, [...direct, ...indirect]),
      view.version && !atVersion([...direct, ...indirect]).length && element("p", `No repo here has ${view.version}.`),
      uses("direct", "Declared", direct, ["Asks for", "Version in use", "Scope"], (use) => (
        [askedFor(use), inUse(use), use.scope]
      )),
      uses("indirect", "Installed for another package", indirect, ["Version in use"], (use) => [inUse(use)]),
    ],
    details: doubts.length > 0 && [element("p", "These files may hide more users or versions."), problemLists(doubts)],
  };
}

function origin(pack) {
  const declared = pack.products.map((product) => element(
    "p", "Produced by ", boxLink(boxOf(product)), product.version && [" at ", element("code", product.version)],
    product.isPrivate && badge("private"), " ", place(product.path, product.line),
  ));
  if (declared.length) return declared;
  // An image or an action is often tied to its repo by name alone.
  const inferred = distinct(edges.filter((edge) => edge.pack === pack).map((edge) => boxOf(edge.producer)));
  if (inferred.length) return element("p", "Comes from ", joined(inferred.map(boxLink)));
  return element("p.faint", around.length ? "No repo on this page produces it." : "No indexed repo produces it.");
}

function usageSummary(pack, direct, indirect) {
  const [declaring, hidden] = [reposAmong(direct), pack.uses.length - direct.length];
  const others = reposAmong([...direct, ...indirect]) - declaring;
  return element(
    "p.faint",
    `Declared by ${count(declaring, "repo")}`, around.length > 0 && " on this page",
    others > 0 && `, and installed by ${figure(others)} more`, ".",
    hidden > 0 && ` The filter hides ${count(hidden, "dev declaration")}.`,
  );
}

function versionChoice(pack, uses) {
  const held = uses.flatMap((use) => versionsIn(use).map((version) => ({ repo: use.repo, version })));
  const byVersion = groupBy(held, (one) => one.version);
  const versions = [...pack.versions.map(([version]) => version), NOT_LOCKED].filter((one) => byVersion.has(one));
  const choice = (version) => {
    const number = element("span.users", count(reposAmong(version ? byVersion.get(version) : uses), "repo"));
    const made = link({ ...targetOf(pack), version }, element("span.name", shortened(version ?? "All versions")), number);
    return Object.assign(made, { className: version === view.version ? "box chosen" : "box" });
  };
  const { elements, button } = firstOf("versions", [undefined, ...versions], 30, choice);
  return uses.length > 0 && element("div.wrapped.versions", elements, button);
}

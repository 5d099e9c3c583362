// The view of what a search finds.
import { link } from "./address.js";
import { CHANNEL_WORDS } from "./channel.js";
import { badge, count, element, faint } from "./dom.js";
import { channels, packages, repos } from "./facts.js";
import { targetOf } from "./links.js";
import { listing } from "./more.js";
import { boxNamed } from "./network.js";
import { reposAmong, shownUses } from "./package.js";

/** Of two that fit equally well, the earlier kind comes first, and then the more used. */
function candidates() {
  const services = repos.flatMap((repo) => [...repo.folders].map((folder) => `${repo.name}:${folder}`));
  return [
    repos.map(({ name }) => ({ name, what: "repo", target: { repo: name }, users: boxNamed(name).usedBy.size })),
    services.map((name) => ({ name, what: "service", target: { repo: name, services: "yes" }, users: 0 })),
    packages.map((pack) => ({
      name: pack.name, what: pack.ecosystem, target: targetOf(pack), users: reposAmong(shownUses(pack)),
      isIndirect: !pack.uses.length && !pack.products.length,
    })),
    Object.values(channels).flat().map((one) => (
      { name: one.name, what: CHANNEL_WORDS[one.kind].noun, target: targetOf(one), users: 0 }
    )),
  ].flatMap((kind, order) => kind.map((one) => Object.assign(one, { order })));
}

/** 0 is the best. A repo or a service goes by the last part of its name too, which a scoped package does not. */
function misfit({ name, target, isIndirect }, query) {
  const [whole, last] = [name.toLowerCase(), name.toLowerCase().split(/[/:]/).at(-1)];
  if (whole === query || (target.repo && last === query)) return 0;
  return (whole.startsWith(query) || last.startsWith(query) ? 1 : 2) + (isIndirect ? 2 : 0);
}

export function results(text) {
  const query = text.trim().toLowerCase();
  const found = candidates().filter((one) => one.name.toLowerCase().includes(query));
  for (const one of found) one.misfit = misfit(one, query);
  found.sort((a, b) => a.misfit - b.misfit || a.order - b.order || b.users - a.users || a.name.length - b.name.length);
  const describe = ({ name, what, target, users, isIndirect }) => [
    link(target, name), badge(what),
    faint(isIndirect ? " only in lockfiles" : users > 0 && ` used by ${count(users, "repo")}`),
  ];
  return listing("results", count(found.length, "result"), found, describe, 50);
}

export function searchView(text) {
  const nothing = element("p", "No repo, service, package, API or queue on this page has that name.");
  return { title: text, main: [element("h1", `Search for “${text}”`), results(text) || nothing] };
}

/** For an address that names what is not here, as when it was made on another export. */
export function missingView(name) {
  const advice = element("p", "The link may be from another export. ", link({}, "See all repos"), ".");
  const similar = results(name.split("/").at(-1));
  return { title: name, main: [element("h1", `“${name}” is not on this page`), advice, similar] };
}

// The words for one edge or one declaration: what it asks for, what it got, and where that is written.
import { badge, element, faint, place } from "./dom.js";
import { edgeLink } from "./links.js";

/** A commit or a digest is cut short, and whole in the tooltip. */
export const shortened = (version) => version.replace(/\b([0-9a-f]{10})[0-9a-f]{30,}\b/g, "$1…");
export const versionCode = (version) => Object.assign(element("code", shortened(version)), { title: version });

export function askedFor({ range }) {
  if (range) return versionCode(range);
  return faint(range === "" ? "any version" : "unknown");
}

export const scopeBadge = ({ scope }) => scope !== "runtime" && badge(scope);
export const doubt = ({ confidence }) => confidence < 1 && badge(`${Math.round(confidence * 100)}% sure`);

export function versionsOf(use) {
  const inUse = use.versions.join(", ");
  return [" ", askedFor(use), inUse && inUse !== use.range?.replace(/^=+/, "") && [faint(" at "), versionCode(inUse)]];
}

export const evidence = (edge) => element(
  `div.evidence.${edge.kind}`,
  edgeLink(edge), edge.use && versionsOf(edge.use), scopeBadge(edge), doubt(edge),
  element("div", place(edge.path, edge.line)),
);

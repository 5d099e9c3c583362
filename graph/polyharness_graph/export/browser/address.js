// The view, which lives in the address and nowhere else: #REPO?key=value&key=value
import { element } from "./dom.js";
import { around, showsServices } from "./facts.js";

/** `repo`, and the address's other keys. `hide` and `more` are lists with commas. */
export let view = {};

export const listed = (key) => view[key]?.split(",") ?? [];
export const isHidden = (what) => listed("hide").includes(what);
export const servicesAreShown = () => (view.services ? view.services === "yes" : showsServices);

export function readAddress() {
  if (!location.hash && around.length === 1) history.replaceState(null, "", addressOf({ repo: around[0] }));
  const [, repo, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  // Unlike decodeURIComponent, this takes an address that was cut off in the middle of an escape.
  const named = new URLSearchParams(`repo=${repo.replace(/[+&]/g, encodeURIComponent)}`);
  view = Object.fromEntries([...new URLSearchParams(query), ...named].filter(([, value]) => value));
}

function addressOf({ repo = "", ...rest }) {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  const address = `#${encodeURIComponent(repo.toWellFormed?.() ?? repo)}${query || !repo ? "?" : ""}${query}`;
  return address.replace(/%(2F|3A|40|2C)/g, decodeURIComponent);
}

/** Another view, with the same filters. */
export const elsewhere = (target) => ({ ...target, hide: view.hide, services: target.services ?? view.services });

export const link = (target, ...children) => (
  Object.assign(element("a", children), { href: addressOf(elsewhere(target)) })
);

/** Shows a view at once. With `replace`, it makes no step for the back button. With `stay`, nothing scrolls. */
export function go(target, { replace = false, stay = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(target));
  dispatchEvent(new CustomEvent("viewchange", { detail: { stay } }));
}

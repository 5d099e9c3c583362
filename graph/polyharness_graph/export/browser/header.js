// The search field, the tabs and the filters. The controls are made once, so that they keep the focus.
import { go, isHidden, link, listed, servicesAreShown, view } from "./address.js";
import { byId, count, element, faint, figure, fill } from "./dom.js";
import { around, edgeKinds, indexedRepos, onlyKinds, packages, repos } from "./facts.js";
import { LISTS } from "./lists.js";
import { boxNamed, isDev } from "./network.js";

const ticks = [];

function addTick(name, isOn, change) {
  const input = Object.assign(element("input"), { type: "checkbox" });
  input.onchange = () => go({ ...view, more: null, ...change(input.checked) });
  ticks.push({ input, isOn });
  byId("filters").append(element(`label.${name}`, input, name));
}

export function setUpHeader() {
  const hasDev = packages.some((pack) => pack.uses.some(isDev));
  for (const name of [...edgeKinds, ...(hasDev ? ["dev"] : [])]) {
    addTick(name, () => !isHidden(name), (isOn) => (
      { hide: [...listed("hide").filter((other) => other !== name), ...(isOn ? [] : [name])].join(",") }
    ));
  }
  if (repos.some((repo) => repo.folders.size)) {
    addTick("services", servicesAreShown, (isOn) => (
      { services: isOn ? "yes" : "no", repo: boxNamed(view.repo)?.repo.name ?? view.repo }
    ));
  }
  // A whole search is one step for the back button.
  byId("search").oninput = ({ target }) => go({ ...view, q: target.value, more: null }, { replace: Boolean(view.q) });
  showCut();
}

function showCut() {
  const share = `${figure(repos.length)} of ${count(indexedRepos, "indexed repo")}`;
  const sentences = [
    around.length > 0 && `This page is cut down to ${around.join(", ")}, with upstreams and downstreams: ${share}.`,
    onlyKinds.length > 0 && `This page holds only ${onlyKinds.join(" and ")} edges.`,
  ].filter(Boolean);
  fill(byId("cut"), sentences.join(" "), " Its counts leave out the rest.").hidden = !sentences.length;
}

export function updateHeader() {
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  for (const { input, isOn } of ticks) input.checked = isOn();
  const lists = [...LISTS].filter(([, { size }]) => size);
  const isOnATab = !["q", "repo", "package", "api", "queue"].some((key) => view[key]);
  const tab = ([list, { title, size }]) => Object.assign(
    link({ list }, title, " ", faint(figure(size))),
    { ariaCurrent: isOnATab && list === view.list ? "page" : null },
  );
  fill(byId("tabs"), tab([undefined, { title: "Repos", size: repos.length }]), lists.map(tab));
}

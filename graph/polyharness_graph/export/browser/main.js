// Shows the view that the address names, again whenever it changes.
import { readAddress, view } from "./address.js";
import { channelView } from "./channel.js";
import { byId, fill } from "./dom.js";
import { channels, packages } from "./facts.js";
import { setUpHeader, updateHeader } from "./header.js";
import { focusView, onKey } from "./keys.js";
import { LISTS, listView } from "./lists.js";
import { boxNamed, buildNetwork } from "./network.js";
import { overview } from "./overview.js";
import { packageView } from "./package.js";
import { repoView } from "./repo.js";
import { missingView, searchView } from "./search.js";

/** A view has a `title`, the `main` content and, if it needs the side panel, `details`. */
function currentView() {
  const open = (name, found, render) => (found ? render(found) : missingView(name));
  if (view.q?.trim()) return searchView(view.q);
  if (view.repo) return open(view.repo, boxNamed(view.repo), repoView);
  if (view.package) {
    const named = packages
      .filter(({ name, ecosystem }) => name === view.package && ecosystem === (view.ecosystem ?? ecosystem));
    return named.length > 1 ? searchView(view.package) : open(view.package, named[0], packageView);
  }
  const kind = Object.keys(channels).find((kind) => view[kind]);
  if (kind) return open(view[kind], channels[kind].find((one) => one.name === view[kind]), channelView);
  return view.list ? open(view.list, LISTS.get(view.list), listView) : overview();
}

function show({ stay = false } = {}) {
  readAddress();
  buildNetwork();
  updateHeader();
  const { title, main, details } = currentView();
  document.title = title ? `${title} · poly graph` : "poly graph";
  for (const [panel, content] of [[byId("main"), main], [byId("details"), details]]) {
    const [left, top] = stay ? [panel.scrollLeft, panel.scrollTop] : [0, 0];
    fill(panel, content).scrollTo(left, top);
  }
  if (!stay) document.querySelector(".drawing .chosen")?.scrollIntoView({ block: "nearest", inline: "center" });
}

function arrive() {
  show();
  focusView();
}

/** The browser would follow a link a moment later, and a key pressed in between would reach the old view. */
function onClick(event) {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (href !== location.hash) history.pushState(null, "", href);
  arrive();
}

addEventListener("viewchange", (event) => show(event.detail));
addEventListener("hashchange", arrive);
addEventListener("click", onClick);
addEventListener("keydown", onKey);
setUpHeader();
show();

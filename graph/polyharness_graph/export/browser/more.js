// Lists and tables that show their first items, and a button for the rest.
import { go, listed, view } from "./address.js";
import { element, figure } from "./dom.js";

const WORTH_A_BUTTON = 5;

/** `key` names the list in the address, once it is opened. `render` makes an item's element. */
export function firstOf(key, items, limit, render) {
  const isWhole = items.length <= limit + WORTH_A_BUTTON || listed("more").includes(key);
  const shown = isWhole ? items : items.slice(0, limit);
  const elements = shown.map((item, index) => render(item, index));
  if (elements[limit]) elements[limit].dataset.opens = key;
  return { shown, elements, button: !isWhole && moreButton(key, items.length - limit) };
}

function moreButton(key, number) {
  const button = element("button", `${figure(number)} more`);
  button.onclick = () => {
    go({ ...view, more: [...listed("more"), key].join(",") }, { replace: true, stay: true });
    const first = document.querySelector(`[data-opens="${key}"]`);
    const target = first.querySelector("a") ?? first;
    if (!target.href) target.tabIndex = -1;
    target.focus();
  };
  return button;
}

export function listing(key, heading, items, render, limit = 15) {
  const { elements, button } = firstOf(key, items, limit, (item, index) => element("li", render(item, index)));
  return items.length > 0 && element(`section.${key}`, element("h2", heading), element("ul", elements), button);
}

export function table(key, heading, titles, items, cellsOf) {
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, cell)));
  const { elements, button } = firstOf(key, items, 100, (item, index) => row("td", cellsOf(item, index)));
  const grid = element("table", element("thead", row("th", titles)), element("tbody", elements));
  return items.length > 0 && element(`section.${key}`, heading && element("h2", heading), grid, button);
}

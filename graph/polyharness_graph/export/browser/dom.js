// Making elements. Names come from other people's repos, so they enter the page only as text nodes.

export const byId = (id) => document.getElementById(id);

/** `spec` is a tag and its classes, as in "p.faint". Lists of children are flattened, and absent ones left out. */
export function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  return fill(made, children);
}

export function fill(holder, ...children) {
  holder.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) holder.append(child);
  return holder;
}

export const faint = (...children) => element("span.faint", children);
export const badge = (text) => element("span.badge", text);
export const joined = (items, separator = ", ") => items.map((item, index) => [index > 0 && separator, item]);

/** A long path breaks at its slashes. */
export function place(path, line) {
  const parts = path?.split("/").map((part, index) => [index > 0 && ["/", element("wbr")], part]);
  return element("code.faint", parts, line && `:${line}`);
}

const NUMBERS = new Intl.NumberFormat("en");
export const figure = (number) => NUMBERS.format(number);
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

// The keyboard.
import { elsewhere, go, view } from "./address.js";
import { byId } from "./dom.js";

const STOPS = "#main :is(.box, .results a, td:first-child > a)";

/** After a move to another view, the focus must not be lost with the link that had it. */
export function focusView() {
  const heading = Object.assign(document.querySelector("h1"), { tabIndex: -1 });
  (document.querySelector("#main .chosen") ?? heading).focus({ preventScroll: true });
}

function leave() {
  go(view.q ? { ...view, q: null, more: null } : elsewhere({}));
  focusView();
}

/** Up from the first stop leads back to the search field. */
function stepDown(by) {
  const stops = [byId("search"), ...document.querySelectorAll(STOPS)];
  const at = stops.indexOf(document.activeElement);
  if (at < 0 && !(by > 0 && document.activeElement.matches("h1"))) return false;
  const next = stops[Math.max(at, 0) + by];
  next?.focus();
  return Boolean(next);
}

function stepAcross(side) {
  const column = document.activeElement.closest(".column")?.[side];
  const topOf = (box) => box.getBoundingClientRect().top;
  const distance = (box) => Math.abs(topOf(box) - topOf(document.activeElement));
  const [nearest] = [...(column?.querySelectorAll(".box") ?? [])].sort((a, b) => distance(a) - distance(b));
  nearest?.focus();
  return Boolean(nearest);
}

/** An action returns false to leave the key to the browser. */
const ACTIONS = {
  "/": (isTyping) => !isTyping && byId("search").focus(),
  Enter: (isTyping) => isTyping && document.querySelector(".results a")?.click(),
  Escape: leave,
  ArrowDown: () => stepDown(1),
  ArrowUp: () => stepDown(-1),
  ArrowLeft: () => stepAcross("previousElementSibling"),
  ArrowRight: () => stepAcross("nextElementSibling"),
};

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !ACTIONS[event.key]) return;
  if (ACTIONS[event.key](event.target === byId("search")) !== false) event.preventDefault();
}

// What the index could not tell, under a heading for each kind.
import { element, faint, figure, place } from "./dom.js";
import { boxLink } from "./links.js";
import { listing } from "./more.js";
import { boxOf } from "./network.js";

const PROBLEM_HEADINGS = { gap: "Could not be read", unread: "Not read by poly", note: "Versions in doubt" };

export function problemLists(problems, { withRepo = true } = {}) {
  const describe = (problem) => [
    withRepo && [boxOf(problem) ? boxLink(boxOf(problem)) : problem.repo.name, " "],
    place(problem.path, problem.line),
    element("div", faint(problem.reason)),
  ];
  return Object.entries(PROBLEM_HEADINGS).map(([kind, heading]) => {
    const ofKind = problems.filter((problem) => problem.kind === kind);
    return listing(kind, `${heading} · ${figure(ofKind.length)}`, ofKind, describe, 10);
  });
}

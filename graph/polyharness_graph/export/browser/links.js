// How a box, a package, an API or a queue is named and linked to.
import { link } from "./address.js";
import { element } from "./dom.js";
import { boxNamed } from "./network.js";

export const repoLabel = (box) => boxNamed(box.repo.name).label;
export const fullLabel = (box) => (box.folder ? `${repoLabel(box)}:${box.label}` : box.label);

export const boxLink = (box) => Object.assign(link({ repo: box.name }, fullLabel(box)), { title: box.name });

export const targetOf = ({ kind, name, ecosystem }) => ({ [kind]: name, ecosystem });
export const subjectLink = (subject) => link(targetOf(subject), subject.name);

export function edgeLink(edge) {
  if (edge.pack) return subjectLink(edge.pack);
  return ["api", "queue"].includes(edge.kind) ? subjectLink(edge) : element("span", edge.name);
}

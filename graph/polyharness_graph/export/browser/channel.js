// The view of one API or queue: who is at each end.
import { link } from "./address.js";
import { badge, element, place } from "./dom.js";
import { doubt } from "./evidence.js";
import { problems } from "./facts.js";
import { repoLabel } from "./links.js";
import { table } from "./more.js";
import { boxNamed } from "./network.js";
import { problemLists } from "./problems.js";

export const CHANNEL_WORDS = {
  api: { noun: "API", consumer: "Called by", producer: "Served by" },
  queue: { noun: "queue", consumer: "Received by", producer: "Sent by" },
};

/** This names the service even while the map shows whole repos, or both ends in a monorepo would read the same. */
export function endLink({ repo, folder }) {
  const label = repoLabel(boxNamed(repo.name));
  if (!folder) return link({ repo: repo.name }, label);
  return link({ repo: `${repo.name}:${folder}`, services: "yes" }, `${label}:${folder}`);
}

export function channelView({ kind, name, edges }) {
  const words = CHANNEL_WORDS[kind];
  const doubts = problems.filter((one) => !one.ecosystem || one.ecosystem === "api");
  return {
    title: name,
    main: [
      element("h1", name, badge(words.noun)),
      table("ends", "", [words.producer, words.consumer, "Where"], edges, (edge) => (
        [endLink(edge.producer), endLink(edge.consumer), [place(edge.path, edge.line), doubt(edge)]]
      )),
    ],
    details: doubts.length > 0 && [element("p", "These files may hide more users."), problemLists(doubts)],
  };
}

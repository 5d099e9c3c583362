// The views that list all packages, APIs, queues or problems.
import { CHANNEL_WORDS, endLink } from "./channel.js";
import { alphabetical, distinct, groupBy, largestFirst } from "./collections.js";
import { element, faint, figure, joined } from "./dom.js";
import { versionCode } from "./evidence.js";
import { channels, packages, problems } from "./facts.js";
import { boxLink, subjectLink } from "./links.js";
import { table } from "./more.js";
import { boxOf } from "./network.js";
import { reposAmong, shownUses } from "./package.js";
import { problemLists } from "./problems.js";

const declaredPackages = packages.filter((pack) => pack.uses.length || pack.products.length);

export const LISTS = new Map([
  ["packages", { title: "Packages", size: declaredPackages.length, content: packageTable }],
  ["apis", { title: "APIs", size: channels.api.length, content: () => channelTable("api") }],
  ["queues", { title: "Queues", size: channels.queue.length, content: () => channelTable("queue") }],
  ["problems", { title: "Problems", size: problems.length, content: () => problemLists(problems) }],
]);

export const listView = ({ title, content }) => ({ title, main: [element("h1", title), content()] });

function firstFew(items, render) {
  const [shown, rest] = [items.slice(0, 4), items.slice(4)];
  return [joined(shown.map((item) => render(item))), rest.length > 0 && faint(` and ${figure(rest.length)} more`)];
}

function packageTable() {
  const rows = declaredPackages.map((pack) => ({ pack, users: reposAmong(shownUses(pack)) }));
  const titles = ["Package", "Ecosystem", "Repos", "Versions in use", "Produced by"];
  return [
    element("p.faint", "Those that a repo declares or produces. Search also finds those that only a lockfile names."),
    table("all", "", titles, largestFirst(rows, (row) => row.users), ({ pack, users }) => {
      const inUse = new Set(shownUses(pack).flatMap((use) => use.versions));
      const versions = pack.versions.map(([version]) => version).filter((version) => inUse.has(version));
      return [
        subjectLink(pack), pack.ecosystem, figure(users),
        firstFew(versions, versionCode), firstFew(distinct(pack.products.map(boxOf)), boxLink),
      ];
    }),
  ];
}

function channelTable(kind) {
  const { producer, consumer } = CHANNEL_WORDS[kind];
  const ends = (edges, side) => {
    const byService = groupBy(edges.map((edge) => edge[side]), (end) => `${end.repo.name}:${end.folder}`);
    return firstFew([...byService.values()], ([end]) => endLink(end));
  };
  return table("all", "", ["Name", producer, consumer], alphabetical(channels[kind]), (channel) => (
    [subjectLink(channel), ends(channel.edges, "producer"), ends(channel.edges, "consumer")]
  ));
}

// The rows of page_data.py, as objects. Nothing here depends on the view.
import { distinct, groupBy } from "./collections.js";
import { byId } from "./dom.js";

const data = JSON.parse(byId("data").textContent);
export const { around, onlyKinds, showsServices, indexedAt, indexedRepos } = data;

/** Half a character, as from a folder whose name is not UTF-8, cannot stand in an address. */
const wellFormed = (text) => text.toWellFormed?.() ?? text;
const folderOf = (project) => (project && project !== "." ? wellFormed(project) : null);

export const repos = data.repos.map(([name, usesLeftOut, usersLeftOut]) => (
  { name: wellFormed(name), usesLeftOut, usersLeftOut, folders: new Set() }
));
const files = data.files.map(([repo, path]) => ({ repo: repos[repo], path }));

export const packages = data.packages.map(([name, ecosystem, products, uses, versions]) => ({
  kind: "package",
  name: wellFormed(name),
  ecosystem,
  products: products.map(([file, line, version, isPrivate]) => ({ ...files[file], line, version, isPrivate })),
  uses: uses.map(([file, line, range, scope, versions]) => ({ ...files[file], line, range, scope, versions })),
  versions,
}));

/** Where a package is installed only because another needs it. There can be millions, so this waits to be asked. */
export const indirectUses = (pack) => pack.versions.flatMap(([version, lockfiles]) => (
  lockfiles.map((file) => ({ ...files[file], versions: [version] }))
));

export const edges = data.edges.map((row) => {
  const [consumer, producer, consumerProject, producerProject, kind, name, path, line, confidence, scope, at] = row;
  const pack = at && packages[at[0]];
  return {
    consumer: { repo: repos[consumer], folder: folderOf(consumerProject), path },
    producer: { repo: repos[producer], folder: folderOf(producerProject) },
    kind, name: wellFormed(name), path, line, confidence, scope, pack, use: pack?.uses[at[1]],
  };
});
for (const { repo, folder } of edges.flatMap((edge) => [edge.consumer, edge.producer])) {
  if (folder) repo.folders.add(folder);
}

function channelsOf(kind) {
  const byName = groupBy(edges.filter((edge) => edge.kind === kind), (edge) => edge.name);
  return [...byName].map(([name, edges]) => ({ kind, name, edges }));
}
export const channels = { api: channelsOf("api"), queue: channelsOf("queue") };
export const edgeKinds = distinct(edges.map((edge) => edge.kind)).sort();

const repoNamed = new Map(repos.map((repo) => [repo.name, repo]));
export const problems = data.problems.map(([name, path, line, reason, kind, ecosystem]) => (
  // A repo that could not be indexed at all has a problem and nothing else.
  { repo: repoNamed.get(wellFormed(name)) ?? { name, folders: new Set() }, path, line, reason, kind, ecosystem }
));

// What arrays lack.

export const distinct = (items) => [...new Set(items)];
export const alphabetical = (items) => [...items].sort((a, b) => a.name.localeCompare(b.name));
export const largestFirst = (items, size) => [...items].sort((a, b) => size(b) - size(a));

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

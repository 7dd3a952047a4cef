// The nodes and links that a page holds, which are known by their places in its data.

const byDegree = [...data.names.keys()].sort((a, b) => data.degrees[b] - data.degrees[a]);
const nodeKeys = keysOf(data.names.map((name, node) => data.ids[node] || name));
const otherEnd = (link, node) => data.sources[link] + data.targets[link] - node;
const linksAt = data.names.map(() => []);
data.sources.forEach((source, link) =>
  [source, data.targets[link]].forEach((end) => linksAt[end].push(link)),
);

/** The node that an address names, or null. */
const nodeIn = (key) => (nodeKeys.includes(key) ? nodeKeys.indexOf(key) : null);
const toNode = (node) => () => visit({ node: nodeKeys[node], other: null, at: null });

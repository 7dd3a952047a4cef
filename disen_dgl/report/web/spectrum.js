// The spectrum's page: nodes have the colour of their group in the chosen division, or of their class.

const NO_GROUP = { title: "in none of these groups", colour: GREY };
const NO_CLASS = { title: "no class", colour: GREY };
const LEGEND_LENGTH = 16;
const MOST_RINGS = 40;

let disagreeing;

const sideOf = (node) => groupOf(node) ?? NO_GROUP;
const classOf = (node) => data.classLooks[data.classes[node]] ?? NO_CLASS;
const lookOf = (node) => (byId("colour").value === "class" ? classOf : sideOf)(node);
const nameOf = (group) => group.name ?? group.title;

function placeOf(node) {
  const own = classOf(node) !== NO_CLASS && [", class ", isolated(classOf(node).title)];
  return [
    swatch(lookOf(node).colour),
    nameOf(sideOf(node)),
    own,
    " ",
    disagreeing.has(node) && mark("disagrees"),
  ];
}

function showLegend() {
  const looks = byId("colour").value === "class" ? Object.values(data.classLooks) : [];
  const entries = looks
    .slice(0, LEGEND_LENGTH)
    .map(({ title, colour }) => element("li", {}, swatch(colour), isolated(title)));
  if (looks.length > LEGEND_LENGTH)
    entries.push(quiet("li", `and ${looks.length - LEGEND_LENGTH} more`));
  byId("legend").replaceChildren(...entries);
}

function showClassTable() {
  for (const part of document.querySelectorAll("[data-partition]")) {
    part.hidden = part.dataset.partition !== grouping.name;
    const nodes = part.hidden ? [] : byDegree.filter((node) => disagreeing.has(node));
    part.querySelector(".disagreeing").replaceChildren(pagedList(nodes, nodeRow));
  }
}

story = {
  captions: {
    groups:
      "A ring is a group, with its number of nodes. Its coloured part is the share of its links that stay inside. A band is the links between two groups.",
    node: "One node's neighbours, by their group.",
    whole:
      "Links between groups are paler. If few nodes disagree with their group, they have a ring.",
  },
  node: (node) => ({
    colour: lookOf(node).colour,
    marked: disagreeing.has(node) && disagreeing.size <= MOST_RINGS,
  }),
  tie: (a, b, kind, own) =>
    a === b ? grouping.groups[a]?.colour : own === undefined ? QUIET : FADED,
  note: (node) => element("small", {}, placeOf(node)),
  facts: (node) => element("p", {}, placeOf(node)),

  read() {
    disagreeing = new Set(grouping.disagreeing);
    showLegend();
    showClassTable();
  },

  link(link) {
    const [first, second] = [data.sources[link], data.targets[link]].map(sideOf);
    return first === second
      ? { colour: byId("colour").value === "class" ? GREY : first.colour }
      : { colour: QUIET, weak: true };
  },

  sectors: (node, links) =>
    [...grouping.groups, NO_GROUP].map((group) => ({
      title: nameOf(group),
      colour: group.colour,
      links: links.filter((link) => sideOf(otherEnd(link, node)) === group),
    })),

  neighbour(link, node) {
    const other = otherEnd(link, node);
    return { row: nodeRow(other), look: { onclick: toNode(other), colour: lookOf(other).colour } };
  },

  table(nodes) {
    const around =
      chosen.node === null ? [] : linksAt[chosen.node].map((link) => otherEnd(link, chosen.node));
    const rows = [...nodes, ...around].map((node) => [
      data.ids[node] || data.names[node],
      data.names[node],
      groupOf(node)?.name,
      data.classLooks[data.classes[node]]?.title,
      disagreeing.has(node),
    ]);
    return [["id", "name", "group", "class", "disagrees"], ...rows];
  },
};

page = graphPage;
start();

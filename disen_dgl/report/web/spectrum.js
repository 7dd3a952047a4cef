"use strict";
// The spectrum's page: nodes have the colour of their side in the chosen cut, or of their class.

const NO_SIDE = { name: "in a smaller component", colour: data.grey };
const NO_CLASS = { name: "no class", colour: data.grey };
const WITHIN = { colour: "#8c959f", weak: true };
const ACROSS = { colour: "#3c4450", weak: false };
const LEGEND_LENGTH = 24;
const MOST_RINGS = 40;
const hasClasses = Object.keys(data.classLooks).length > 0;

let partition, disagreeing;

const sideOf = (node) => partition.looks[partition.sides[node]] ?? NO_SIDE;
const classOf = (node) => data.classLooks[data.classes[node]] ?? NO_CLASS;
const lookOf = (node) => (byId("colouring").value === "class" ? classOf : sideOf)(node);

function nodeLook(node) {
  const marked = disagreeing.has(node) && disagreeing.size <= MOST_RINGS;
  return isListed(node) ? { colour: lookOf(node).colour, marked } : { colour: FADED };
}

function linkLook(link) {
  return sideOf(data.sources[link]) === sideOf(data.targets[link]) ? WITHIN : ACROSS;
}

function note(node) {
  const words = [sideOf(node).name, classOf(node) !== NO_CLASS && `class ${classOf(node).name}`]
    .filter(Boolean)
    .join(", ");
  const mark = disagreeing.has(node) && element("span", { className: "mark" }, "disagrees");
  return element("small", {}, swatch(lookOf(node).colour), words, " ", mark);
}

function neighboursBySide(node, links) {
  const neighbours = links.map((link) => otherEnd(link, node));
  const groups = [...new Set(neighbours.map(sideOf))].map((side) => {
    const own = neighbours.filter((each) => sideOf(each) === side);
    const heading = element(
      "h4",
      {},
      `Neighbours in ${side.name}`,
      quiet("span", counted(own.length, "node")),
    );
    return element(
      "section",
      {},
      heading,
      pagedList(own, (each) => explorer.row(each)),
    );
  });
  return [element("p", {}, note(node)), ...groups];
}

function isListed(node) {
  const wanted = byId("listing").value;
  return wanted === "disagreeing" ? disagreeing.has(node) : !wanted || sideOf(node).name === wanted;
}

function showLegend() {
  const looks = [...new Set([...data.names.keys()].map(lookOf))];
  looks.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const entries = looks
    .slice(0, LEGEND_LENGTH)
    .map(({ name, colour, nodes }) =>
      element("li", {}, swatch(colour), isolated(name), nodes && `: ${counted(nodes, "node")}`),
    );
  if (looks.length > LEGEND_LENGTH)
    entries.push(quiet("li", `and ${looks.length - LEGEND_LENGTH} more`));
  byId("legend").replaceChildren(...entries);
}

function showTable() {
  for (const section of document.querySelectorAll("[data-partition]")) {
    section.hidden = section.dataset.partition !== byId("partition").value;
    const nodes = section.hidden ? [] : explorer.byDegree.filter((node) => disagreeing.has(node));
    section
      .querySelector(".disagreeing")
      .replaceChildren(pagedList(nodes, (node) => explorer.row(node)));
  }
}

function readPartition() {
  partition = data.partitions[byId("partition").value];
  disagreeing = new Set(partition.disagreeing);
  byId("listing").replaceChildren(
    new Option("all nodes", ""),
    ...partition.looks.map(({ name }) => new Option(name)),
    ...(hasClasses ? [new Option("nodes that disagree", "disagreeing")] : []),
  );
}

function showAll() {
  showLegend();
  showTable();
  explorer.update();
}

const explorer = new Explorer({
  looks: { node: nodeLook, link: linkLook },
  note,
  details: neighboursBySide,
  offers: isListed,
});
byId("partition").onchange = () => {
  readPartition();
  showAll();
};
byId("colouring").onchange = showAll;
byId("listing").onchange = () => {
  explorer.find();
  explorer.choose(null);
};
readPartition();
showAll();
explorer.start();

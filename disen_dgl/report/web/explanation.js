// The page of reasons: links have their reason's colour, and each can be asked why it is there.

const UNEXPLAINED = data.reasons.length - 1;
const NODE_COLOUR = "#3c4450";
const WORTH_NAMING = 15; // per cent, for a link's second reason
const FAINT_PULL = 0.02; // of a link between groups, when the whole graph is laid out

const switches = [...byId("switches").querySelectorAll("input")];
let switchedOff = new Set();

const reasonOf = (link) => data.reasons[data.given[link]];
const isExplained = (link) => data.given[link] !== UNEXPLAINED;
const isGuess = (link) => isExplained(link) && data.percents[link] < data.guessBelow;
const isInside = (link) => grouping.of[data.sources[link]] === grouping.of[data.targets[link]];
const columnOf = (reason) => data.columns.find(({ name }) => name === reason.name);
const toLink = (node, other) => () => visit({ node: nodeKeys[node], other: nodeKeys[other] });
const chosenLinks = () => (chosen.node === null ? [] : linksBetween(chosen.node, chosen.other));

/** A node's cell: its value if it has one, and how sure that is if the model filled it in. */
function cellOf(column, node) {
  const sure = column.sure?.[node] ?? -1;
  return { value: column.values[column.codes[node]], inferred: sure >= 0, sure };
}

function cellWords(column, node) {
  const { value, inferred, sure } = cellOf(column, node);
  return value === undefined
    ? quiet("span", "unknown")
    : [isolated(value), inferred && [" ", mark(`inferred, ${sure}% sure`)]];
}

/** A table of the columns, with a node's values in each further column. */
function cellsTable(...nodes) {
  const isShared = ({ codes }) =>
    nodes.length > 1 && codes[nodes[0]] >= 0 && codes[nodes[0]] === codes[nodes[1]];
  const names = nodes.map((node) =>
    element("th", {}, button(toNode(node), isolated(data.names[node]))),
  );
  const rows = data.columns.map((column) =>
    element(
      "tr",
      { className: isShared(column) ? "fits" : "" },
      element("th", {}, isolated(column.name)),
      nodes.map((node) => element("td", {}, cellWords(column, node))),
    ),
  );
  return element(
    "table",
    { className: "cells" },
    nodes.length > 1 && element("tr", {}, element("td", {}), names),
    rows,
  );
}

function probability(link) {
  const shown = meter(data.percents[link] / 100, reasonOf(link).colour);
  if (isGuess(link)) shown.prepend(mark("guess"));
  return isExplained(link) && shown;
}

function remarksOn(link, node) {
  const other = `${data.reasons[data.others[link]].name}, ${data.otherPercents[link]}%`;
  const remarks = [
    data.directed && (data.sources[link] === node ? "outgoing" : "incoming"),
    data.relations && data.relationNames[data.relations[link]],
    data.examples?.[link] >= 0 && `you labelled it ${data.exampleNames[data.examples[link]]}`,
    !isExplained(link) && `one run's guess: ${other}`,
    isExplained(link) && data.otherPercents[link] >= WORTH_NAMING && `or ${other}`,
  ];
  return remarks.filter(Boolean).join("; ");
}

/** The neighbours that two nodes have in common, with their two links, and those of one reason first. */
function commonNeighbours(node, other, reason) {
  const own = new Map(linksAt[node].map((link) => [otherEnd(link, node), link]));
  const theirs = new Map(linksAt[other].map((link) => [otherEnd(link, other), link]));
  const common = [...own.keys()]
    .filter((each) => theirs.has(each))
    .map((each) => {
      const links = [own.get(each), theirs.get(each)];
      const alike = reason !== UNEXPLAINED && links.every((link) => data.given[link] === reason);
      return { node: each, links, alike };
    });
  return common.sort((a, b) => b.alike - a.alike);
}

/** The facts that `disen why A B` gives. */
function evidenceFor(link, node, other) {
  const [reason, column] = [data.given[link], columnOf(reasonOf(link))];
  const [first, second] = column ? [node, other].map((each) => cellOf(column, each)) : [];
  const same = first?.value !== undefined && first.value === second.value;
  const common = commonNeighbours(node, other, reason);
  const alike = common.filter((each) => each.alike).length;
  const theirs = linksAt[other].filter((each) => data.given[each] === reason).length;
  const facts = [
    same &&
      (first.inferred || second.inferred
        ? `Probably the same ${column.name} (${first.value}): that is inferred.`
        : `The same ${column.name} (${first.value}), which is known for both.`),
    `${counted(common.length, "neighbour")} in common${alike ? `, ${thousands(alike)} through ${reasonOf(link).name}` : ""}.`,
    isExplained(link) &&
      theirs > 1 &&
      `${thousands(theirs)} of the ${counted(linksAt[other].length, "link")} of ${data.names[other]} have this reason.`,
    [node, other].some((each) => linksAt[each].length < data.degrees[each]) &&
      "Only the links that this page holds are counted.",
  ];
  return element(
    "ul",
    { className: "facts" },
    facts.map((fact) => fact && element("li", {}, fact)),
  );
}

function linkPanel(links, { node, other }) {
  const [first, second] = [node, other].map((each) => isolated(data.names[each]));
  const reasons = links.map((link) => [
    element(
      "ul",
      { className: "rows answer" },
      row(reasonOf(link).name, null, probability(link), remarksOn(link, node)),
    ),
    evidenceFor(link, node, other),
  ]);
  const common = commonNeighbours(node, other, data.given[links[0]]).map((each) => each.node);
  return [
    heading(["Why are ", first, " and ", second, " linked?"], data.names[node], { other: null }),
    reasons,
    cellsTable(node, other),
    common.length > 0 && section("Neighbours in common", pagedList(common, nodeRow)),
  ];
}

function drawLink(size, [link], { node, other }) {
  const named = (each) => ({ name: data.names[each], onclick: toNode(each) });
  const common = commonNeighbours(node, other, data.given[link]).map((each) => ({
    ...named(each.node),
    colours: each.links.map((side) => reasonOf(side).colour),
  }));
  const { name, colour } = reasonOf(link);
  const title = isExplained(link) ? `${name}, ${data.percents[link]}%` : name;
  const look = { title, colour, dashed: isGuess(link), common: common.length };
  byId("picture").replaceChildren(pairPicture(size, [node, other].map(named), look, common));
  return "One link, and the neighbours that its ends have in common. Each line has its reason's colour.";
}

story = {
  captions: {
    groups:
      "A ring is a group, with its number of nodes, and its links by reason. A band is the links between two groups.",
    node: `One node's neighbours, by reason. A dashed line is a guess: under ${data.guessBelow}% likely. Choose a neighbour to see why.`,
    whole: "Each group is drawn together, and links between groups are paler.",
  },
  node: () => ({ colour: NODE_COLOUR }),
  tie: (a, b, reason) => !switchedOff.has(String(reason)) && data.reasons[reason].colour,
  note: (node) => quiet("span", counted(data.degrees[node], "link")),
  facts: (node) => cellsTable(node),
  pull: (link) => (isInside(link) ? 1 : FAINT_PULL),

  read() {
    switchedOff = new Set(state.off?.split("_"));
    for (const each of switches) each.checked = !switchedOff.has(each.value);
  },

  link(link) {
    const { colour, vague } = reasonOf(link);
    return switchedOff.has(String(data.given[link]))
      ? null
      : { colour, weak: vague || !isInside(link) };
  },

  sectors(node, links) {
    links.sort((a, b) => data.percents[b] - data.percents[a]);
    return data.reasons.map((reason, number) => {
      const { value, inferred } = columnOf(reason) ? cellOf(columnOf(reason), node) : {};
      const title =
        value === undefined ? reason.name : `${reason.name}: ${value}${inferred ? "?" : ""}`;
      return {
        title,
        colour: reason.colour,
        links: links.filter((link) => data.given[link] === number),
      };
    });
  },

  neighbour(link, node) {
    const other = otherEnd(link, node);
    const onclick = toLink(node, other);
    return {
      row: row(data.names[other], onclick, probability(link), remarksOn(link, node)),
      look: { onclick, dashed: isGuess(link) },
    };
  },

  table(nodes) {
    const links = [...new Set(nodes.flatMap((node) => linksAt[node]))].filter(story.link);
    const rows = links.map((link) => {
      const ends = [data.sources[link], data.targets[link]];
      const p = isExplained(link) ? data.percents[link] / 100 : "";
      const names = ends.map((end) => data.names[end]);
      return [
        ...ends.map((end) => data.ids[end] || data.names[end]),
        reasonOf(link).name,
        p,
        ...names,
      ];
    });
    return [["source", "target", "reason", "probability", "source_name", "target_name"], ...rows];
  },
};

page = {
  ...graphPage,
  panel: () => (chosenLinks().length ? linkPanel(chosenLinks(), chosen) : graphPage.panel()),
  draw: (size) =>
    chosenLinks().length && !state.whole
      ? drawLink(size, chosenLinks(), chosen)
      : graphPage.draw(size),

  /** Two names ask for the link between them. */
  found(text) {
    const [firsts, seconds] = text
      .split(/,| and | & /)
      .filter((part) => part.trim())
      .map((part) => page.finder.matches(part));
    if (!firsts?.length || !seconds?.length) return null;
    const wanted = new Set(seconds);
    const pairs = firsts.flatMap((node) => {
      const others = new Set(linksAt[node].map((link) => otherEnd(link, node)));
      return [...others].filter((other) => wanted.has(other)).map((other) => [node, other]);
    });
    const pairRow = ([node, other]) =>
      row(`${data.names[node]} and ${data.names[other]}`, toLink(node, other));
    const status = pairs.length
      ? `${counted(pairs.length, "link")}.`
      : "This page holds no link between them.";
    return [quiet("p", status), pagedList(pairs, pairRow)];
  },
};

byId("switches").onchange = () =>
  go({
    off: switches
      .filter((each) => !each.checked)
      .map((each) => each.value)
      .join("_"),
  });
start();

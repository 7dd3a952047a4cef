// The three views of a graph: its groups, one node, and the whole. The page's `story` says
// what they mean:
//   node(node), link(link)   looks, as a Drawing takes them
//   tie(a, b, kind, own)     the colour of links between groups, on a band or on `own`'s ring
//   note(node)               for beside a name
//   sectors(node, links)     a node's links as `{title, colour, links}`
//   neighbour(link, node)    its row in the panel, and its look in the picture
//   facts(node), captions, pull(link), table(nodes)

const NO_WEBGL =
  "The whole graph needs WebGL, which this browser has switched off. The other views work without it.";
const SMALL_GROUP = 0.03; // of the largest: a smaller one is listed, and not drawn
const USUAL_DEGREE = 20; // of the node that is shown before one is chosen

let story, grouping, chosen, drawing;

const groupOf = (node) => grouping.groups[grouping.of[node]];
const membersOf = (group) => byDegree.filter((node) => grouping.of[node] === group);
const linksBetween = (a, b) => linksAt[a].filter((link) => otherEnd(link, a) === b);

const toGroup = (group) => () => visit({ group: String(group) });
const nodeRow = (node) => row(data.names[node], toNode(node), story.note(node));

/** Sum `{colour, count}` by colour, the largest first. */
function byColour(parts) {
  const counts = new Map();
  for (const { colour, count } of parts) counts.set(colour, (counts.get(colour) ?? 0) + count);
  return [...counts]
    .map(([colour, count]) => ({ colour, count }))
    .sort((a, b) => b.count - a.count);
}

/** The parts of the ties that `fits(a, b)` picks, as group `own` sees them: a link inside has two ends there. */
function partsOf(fits, own) {
  const parts = grouping.ties
    .filter(([a, b]) => fits(a, b))
    .map(([a, b, kind, count]) => ({
      colour: story.tie(a, b, kind, own),
      count: a === b ? 2 * count : count,
    }));
  return byColour(parts.filter(({ colour }) => colour));
}

function tiesBetweenGroups() {
  const numbers = [...grouping.groups.keys()].slice(0, grouping.tied);
  const ties = numbers.flatMap((b) =>
    numbers.slice(0, b).map((a) => {
      const parts = partsOf((first, second) => first === a && second === b);
      return { a, b, parts, count: sum(parts.map(({ count }) => count)) };
    }),
  );
  return ties.filter(({ count }) => count).sort((a, b) => b.count - a.count);
}

function groupRow(number, aside) {
  const { title, about, nodes, colour } = grouping.groups[number];
  const figure = quiet("span", colour && swatch(colour), aside ?? counted(nodes, "node"));
  return row(title, toGroup(number), figure, !aside && about);
}

function groupPanel(number) {
  const { title, about, nodes } = grouping.groups[number];
  const members = membersOf(number);
  const ties = tiesBetweenGroups().filter(({ a, b }) => a === number || b === number);
  const held = members.length < nodes && ` This page holds ${thousands(members.length)} of them.`;
  const tieRow = ({ a, b, count }) => groupRow(a + b - number, counted(count, "link"));
  return [
    heading(isolated(title), "All groups", { group: null }),
    quiet("p", isolated(about), `. ${counted(nodes, "node")}.`, held),
    ties.length > 0 && section("Most linked to", pagedList(ties.slice(0, 5), tieRow)),
    section("Members, the best linked first", pagedList(members, nodeRow)),
  ];
}

function sectorsAround(node) {
  const sectors = story.sectors(node, linksAt[node].filter(story.link));
  return sectors
    .filter(({ links }) => links.length)
    .sort((a, b) => b.links.length - a.links.length);
}

function nodePanel(node) {
  const [held, sectors] = [linksAt[node].length, sectorsAround(node)];
  const hidden = held - sum(sectors.map(({ links }) => links.length));
  const facts = [
    data.ids[node] && `Id ${data.ids[node]}.`,
    `${counted(data.degrees[node], "link")}.`,
    held < data.degrees[node] && `This page holds ${thousands(held)} of them.`,
    hidden && `The switches hide ${thousands(hidden)}.`,
    state.whole && node >= data.drawn && "It is not in the drawn sample.",
  ];
  const back = grouping.groups[chosen.group]?.title ?? "All groups";
  return [
    heading(isolated(data.names[node]), back, { node: null }),
    quiet("p", facts.filter(Boolean).join(" ")),
    story.facts(node),
    sectors.map(({ title, colour, links }) =>
      section(
        [swatch(colour), isolated(title), quiet("span", counted(links.length, "link"))],
        pagedList(links, (link) => story.neighbour(link, node).row),
      ),
    ),
  ];
}

function openingPanel() {
  const { groups, count } = grouping;
  const part = groups.length < count && `The largest ${groups.length} of `;
  return [
    section([part, counted(count, "group")], pagedList([...groups.keys()], groupRow)),
    section("The best linked nodes", pagedList(byDegree, nodeRow)),
  ];
}

function drawGroups(size) {
  const isLarge = ({ nodes }, number) =>
    number < 4 || nodes >= SMALL_GROUP * grouping.groups[0].nodes;
  const groups = grouping.groups
    .slice(0, grouping.tied)
    .filter(isLarge)
    .map((group, number) => {
      const parts = partsOf((a, b) => a === number || b === number, number);
      return { ...group, parts, onclick: toGroup(number) };
    });
  const [svg, drawn] = groupsPicture(size, groups, tiesBetweenGroups(), chosen.group ?? Infinity);
  byId("picture").replaceChildren(svg);
  const part = `These are the largest ${drawn} of ${thousands(grouping.count)} groups. `;
  return (drawn < grouping.count ? part : "") + story.captions.groups;
}

function drawNode(size, node) {
  const sectors = sectorsAround(node).map(({ title, colour, links }) => {
    const neighbour = (link) => ({
      name: data.names[otherEnd(link, node)],
      ...story.neighbour(link, node).look,
    });
    return { title, colour, neighbours: links.map(neighbour) };
  });
  byId("picture").replaceChildren(starPicture(size, data.names[node], sectors));
  return story.captions.node;
}

function makeDrawing() {
  const faded = (node) => chosen.group !== null && grouping.of[node] !== chosen.group;
  const looks = { node: (node) => ({ ...story.node(node), faded: faded(node) }), link: story.link };
  drawing = new Drawing(byId("drawing"), looks, (node) => {
    if (node !== chosen.node) go({ node: nodeKeys[node] ?? null, other: null, q: null });
  });
  byId("zoom-in").onclick = () => drawing.zoom(1);
  byId("zoom-out").onclick = () => drawing.zoom(-1);
  let pause;
  drawing.camera.on("updated", ({ x, y, ratio }) => {
    const at = [x, y, ratio].map((each) => Number(each.toPrecision(4))).join("_");
    state.at = at === "0.5_0.5_1" ? "" : at;
    clearTimeout(pause);
    pause = setTimeout(() => remember({}, true), 200);
  });
  // A printer gets no WebGL, so it is given a copy.
  window.onbeforeprint = () => state.whole && byId("picture").replaceChildren(drawing.image());
}

function drawWhole() {
  byId("picture").replaceChildren();
  if (!drawing && !document.createElement("canvas").getContext("webgl")) return NO_WEBGL;
  // A layout can take seconds, so the page is painted first, and says that it is at work.
  const layout = story.pull ? grouping.name : "";
  if (drawing?.layout !== layout) byId("drawing").ariaBusy = "true";
  requestAnimationFrame(() =>
    setTimeout(() => {
      if (!state.whole) return;
      if (!drawing) makeDrawing();
      if (drawing.layout !== layout) drawing.arrange(layout, story.pull ?? (() => 1));
      drawing.layout = layout;
      const drawnOf = (group) => membersOf(group).filter((node) => node < data.drawn);
      const named = chosen.group === null ? grouping.groups.slice(0, grouping.tied) : [];
      const groups = named.map(({ title }, group) => ({ title, members: drawnOf(group) }));
      drawing.show(
        chosen.node,
        groups,
        (state.at?.split("_") ?? []).map(parseFloat).filter(Number.isFinite),
      );
      byId("drawing").ariaBusy = "false";
    }),
  );
  const sample = `This is a sample: ${thousands(data.drawn)} of the ${thousands(data.total)} nodes, which lie close together. `;
  return `${data.drawn < data.total ? sample : ""}${story.captions.whole} Zoom in for names: with Ctrl and the wheel, or two fingers.`;
}

const graphPage = {
  finder: new Finder(data.names, data.ids, byDegree),
  row: nodeRow,
  image: () => state.whole && drawing?.image(),

  read() {
    grouping = data.groupings[byId("by").selectedIndex];
    const group = numberIn(state.group, grouping.groups.length);
    chosen = { node: nodeIn(state.node), other: nodeIn(state.other), group };
    const view = state.whole ? "whole" : chosen.node === null ? "groups" : "node";
    for (const tab of byId("views").children) tab.ariaPressed = String(tab.value === view);
    byId("explorer").dataset.view = view;
    story.read();
  },

  panel() {
    if (chosen.node !== null) return nodePanel(chosen.node);
    return chosen.group === null ? openingPanel() : groupPanel(chosen.group);
  },

  draw(size) {
    if (state.whole) return drawWhole();
    return chosen.node === null ? drawGroups(size) : drawNode(size, chosen.node);
  },

  table() {
    if (chosen.node !== null) return story.table([chosen.node]);
    return story.table(chosen.group === null ? byDegree : membersOf(chosen.group));
  },
};

byId("views").onclick = ({ target }) => {
  const odd = (node) => Math.abs(linksAt[node].length - USUAL_DEGREE);
  const usual = () => byDegree.reduce((best, node) => (odd(node) < odd(best) ? node : best));
  if (target.value === "whole") go({ whole: "1" });
  if (target.value === "groups") go({ whole: null, at: null, node: null, other: null });
  if (target.value === "node")
    go({ whole: null, at: null, other: null, node: nodeKeys[chosen.node ?? usual()] });
};

// The list of a model of nodes: each prediction amid its neighbours, and for some, what moved it.

const [RAISES, LOWERS] = ["#0072b2", "#d55e00"];
const PARTS = { right: "held out", wrong: "held out", learned: "used in training" };

const whys = new Map(data.whys.map((why) => [why.node, why]));
const partOf = (node) => data.partNames[data.parts[node]];
const answerOf = (node) => data.texts[data.answers[node]];
const truthOf = (node) => data.texts[data.truths[node]];
const neighboursOf = (node) => linksAt[node].map((link) => otherEnd(link, node));
const predicted = byDegree.filter((node) => partOf(node) !== "none");
const opens = (node) => partOf(node) !== "none" && toNode(node);

function listed() {
  const list = byId("list").value;
  if (list === "explained") return [...whys.keys()];
  if (isNaN(list)) return predicted.filter((node) => list === "all" || partOf(node) === list);
  // A number stands for a class, whose new members are listed from the surest down.
  return predicted
    .filter((node) => partOf(node) === "unlabelled" && data.answers[node] === Number(list))
    .sort((a, b) => parseInt(data.details[b]) - parseInt(data.details[a]));
}

function marks(node) {
  const wrong = partOf(node) === "wrong" && mark(data.isClass ? "wrong" : "outside");
  const truth = truthOf(node) === undefined ? "unlabelled" : ["truly ", isolated(truthOf(node))];
  return [data.details[node], "; ", truth, " ", wrong];
}

function predictionRow(node) {
  if (partOf(node) === "none") return row(data.names[node], null);
  return row(data.names[node], toNode(node), isolated(answerOf(node)), marks(node));
}

const neighbourNamed = (node, name) => neighboursOf(node).find((each) => data.names[each] === name);
const largestEffect = ({ columns, neighbours }) =>
  Math.max(...[...columns, ...neighbours].map(({ effect }) => Math.abs(effect)));

function effectsOn(node, why) {
  const effectRow = ({ name, effect, words, remark }, other) => {
    const bar = meter(Math.abs(effect) / largestEffect(why), effect > 0 ? RAISES : LOWERS, words);
    const label = truthOf(other) !== undefined && `known: ${truthOf(other)}`;
    const remarks = [label, remark].filter(Boolean).join("; ");
    return row(name, other !== undefined && opens(other), bar, remarks);
  };
  const neighbourRow = (each) => effectRow(each, neighbourNamed(node, each.name));
  const what = data.isClass ? ["The probability of ", isolated(why.class)] : "The prediction";
  const moved = why.columns.length + why.neighbours.length > 0;
  return [
    quiet(
      "p",
      what,
      ` is ${why.value}, where ${why.usual} is usual. `,
      moved ? "This is how far each thing moved it." : "No one thing moves it.",
    ),
    why.columns.length > 0 && section("Its own columns", pagedList(why.columns, effectRow)),
    why.neighbours.length > 0 && section("Its links to", pagedList(why.neighbours, neighbourRow)),
  ];
}

function nodePanel(node) {
  const [why, neighbours] = [whys.get(node), neighboursOf(node)];
  const part = PARTS[partOf(node)];
  const held =
    neighbours.length < data.degrees[node] && `, of which this page holds ${neighbours.length}`;
  return [
    heading(isolated(data.names[node]), "The list", { node: null }),
    element("p", { className: "answer" }, "Predicted: ", isolated(answerOf(node))),
    quiet("p", marks(node), part && ` (${part})`),
    why
      ? effectsOn(node, why)
      : quiet("p", "This page does not hold its reasons: disen why gives them."),
    section([counted(data.degrees[node], "neighbour"), held], pagedList(neighbours, predictionRow)),
  ];
}

function sectorsByEffect(node, why) {
  const look = ({ name, effect }) => {
    const other = neighbourNamed(node, name);
    return {
      name,
      width: 1.5 + (7 * Math.abs(effect)) / largestEffect(why),
      onclick: other !== undefined && opens(other),
    };
  };
  const named = new Set(why.neighbours.map(({ name }) => name));
  const rest = neighboursOf(node).filter((each) => !named.has(data.names[each]));
  const [raises, lowers] = data.isClass
    ? [`for ${why.class}`, "against"]
    : ["raises it", "lowers it"];
  return [
    {
      title: raises,
      colour: RAISES,
      neighbours: why.neighbours.filter(({ effect }) => effect > 0).map(look),
    },
    {
      title: lowers,
      colour: LOWERS,
      neighbours: why.neighbours
        .filter(({ effect }) => effect < 0)
        .reverse()
        .map(look),
    },
    {
      title: "less effect",
      colour: GREY,
      neighbours: rest.map((each) => ({ name: data.names[each], width: 1, onclick: opens(each) })),
    },
  ];
}

function sectorsByLabel(node) {
  const sectors = new Map();
  for (const other of neighboursOf(node)) {
    const truth = truthOf(other);
    const title = truth === undefined ? "unlabelled" : data.isClass ? `known: ${truth}` : "known";
    const colour =
      truth === undefined ? GREY : !data.isClass || truth === answerOf(node) ? RAISES : LOWERS;
    const name =
      data.isClass || truth === undefined ? data.names[other] : `${data.names[other]}: ${truth}`;
    if (!sectors.has(title)) sectors.set(title, { title, colour, neighbours: [] });
    sectors.get(title).neighbours.push({ name, onclick: opens(other) });
  }
  return [...sectors.values()].sort((a, b) => b.neighbours.length - a.neighbours.length);
}

const chosenNode = () => (predicted.includes(nodeIn(state.node)) ? nodeIn(state.node) : null);

page = {
  finder: new Finder(data.names, data.ids, predicted),
  row: predictionRow,

  panel() {
    if (chosenNode() !== null) return nodePanel(chosenNode());
    return section(counted(listed().length, "prediction"), pagedList(listed(), predictionRow));
  },

  draw(size) {
    const node = chosenNode() ?? listed()[0];
    if (node === undefined) return "";
    const sectors = whys.has(node) ? sectorsByEffect(node, whys.get(node)) : sectorsByLabel(node);
    const drawn = sectors.filter(({ neighbours }) => neighbours.length);
    byId("picture").replaceChildren(starPicture(size, data.names[node], drawn));
    const key = whys.has(node)
      ? "A wider line is a link that moved this further."
      : "Its neighbours are sorted by what is known of them.";
    return `${data.names[node]} is predicted as ${answerOf(node)} (${data.details[node]}). ${key}`;
  },

  table() {
    const effects = ({ columns, neighbours }) =>
      [...columns, ...neighbours.map((each) => ({ ...each, name: `link to ${each.name}` }))]
        .map(({ name, words }) => `${name} (${words})`)
        .join("; ");
    const rows = (chosenNode() === null ? listed() : [chosenNode()]).map((node) => [
      data.ids[node] || data.names[node],
      data.names[node],
      answerOf(node),
      data.details[node],
      truthOf(node),
      whys.has(node) ? effects(whys.get(node)) : "",
    ]);
    return [
      ["id", "name", "predicted", data.isClass ? "confidence" : "interval", "true", "reasons"],
      ...rows,
    ];
  },
};

start();

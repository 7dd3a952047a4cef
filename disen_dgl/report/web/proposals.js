// The list of a model of links: each proposed pair, with the neighbours that it has in common.

const PROPOSED = "#0072b2";

const pairs = [...data.scores.keys()];
const titles = pairs.map((pair) => data.ends.map((names) => names[pair]).join(" and "));
const pairKeys = keysOf(pairs.map((pair) => data.ids.map((ids) => ids[pair]).join(" ")));
const chosenPair = () => (pairKeys.includes(state.pair) ? pairKeys.indexOf(state.pair) : null);
const scoreOf = (pair) => meter(data.scores[pair], PROPOSED, data.scores[pair].toFixed(3));
const pairRow = (pair) =>
  row(
    titles[pair],
    () => visit({ pair: pairKeys[pair] }),
    scoreOf(pair),
    data.named && data.reasons[pair],
  );

function pairPanel(pair) {
  const own = data.ends.map((names) => names[pair]);
  const others = pairs.filter(
    (each) => each !== pair && data.ends.some((names) => own.includes(names[each])),
  );
  return [
    heading(isolated(titles[pair]), "The list", { pair: null }),
    element(
      "ul",
      { className: "rows answer" },
      row(data.named ? data.reasons[pair] : "Score", null, scoreOf(pair)),
    ),
    element("p", { className: "evidence" }, data.evidence[pair]),
    others.length > 0 && section("Other proposals for either", pagedList(others, pairRow)),
  ];
}

page = {
  finder: new Finder(titles, pairKeys),
  row: pairRow,

  panel() {
    if (chosenPair() !== null) return pairPanel(chosenPair());
    return section(counted(pairs.length, "proposal"), pagedList(pairs, pairRow));
  },

  draw(size) {
    const pair = chosenPair() ?? pairs[0];
    if (pair === undefined) return "";
    const link = {
      title: `score ${data.scores[pair].toFixed(3)}`,
      colour: PROPOSED,
      dashed: true,
      common: data.counts[pair],
    };
    const common = data.common[pair].map((name) => ({ name, colours: [GREY, GREY] }));
    const ends = data.ends.map((names) => ({ name: names[pair] }));
    byId("picture").replaceChildren(pairPicture(size, ends, link, common));
    return "The dashed link is proposed. The others are in the graph.";
  },

  table() {
    const rows = (chosenPair() === null ? pairs : [chosenPair()]).map((pair) =>
      [...data.ids, data.scores, data.reasons, data.evidence, ...data.ends].map(
        (column) => column[pair],
      ),
    );
    return [
      ["source", "target", "score", "reason", "evidence", "source_name", "target_name"],
      ...rows,
    ];
  },
};

start();

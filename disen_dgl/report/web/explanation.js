"use strict";
// The page of reasons: links have their reason's colour, and switches choose which are shown.

const UNEXPLAINED = data.reasons.length - 1;
const NODE_COLOUR = "#3c4450";
const WORTH_NAMING = 15; // per cent, for a link's second reason
const FAINT_PULL = 0.01; // of the links that an arrangement is not by

const switches = [...byId("switches").querySelectorAll("input")];
let switchedOn = new Set();
let showsGuesses = true;

const isGuess = (link) => data.given[link] !== UNEXPLAINED && data.percents[link] < data.guessBelow;
const isShown = (link) => switchedOn.has(data.given[link]) && (showsGuesses || !isGuess(link));

function linkLook(link) {
  const reason = data.given[link];
  const weak = reason === UNEXPLAINED || isGuess(link);
  return isShown(link) ? { colour: data.reasons[reason].colour, weak } : null;
}

function probability(link) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--colour", data.reasons[data.given[link]].colour);
  bar.style.setProperty("--share", `${data.percents[link]}%`);
  const mark = isGuess(link) && element("span", { className: "mark" }, "guess");
  return element(
    "span",
    { className: "probability" },
    mark,
    bar,
    element("b", {}, `${data.percents[link]}%`),
  );
}

function neighbourRow(link, node) {
  const explained = data.given[link] !== UNEXPLAINED;
  const other = `${data.reasons[data.others[link]].name}, ${data.otherPercents[link]}%`;
  const remarks = [
    data.directed && (data.sources[link] === node ? "outgoing" : "incoming"),
    data.relations && data.relationNames[data.relations[link]],
    !explained && `one run's guess: ${other}`,
    explained && data.otherPercents[link] >= WORTH_NAMING && `or ${other}`,
  ].filter(Boolean);
  const remark = remarks.length > 0 && element("small", {}, remarks.join("; "));
  return explorer.row(otherEnd(link, node), explained && probability(link), remark);
}

function neighboursByReason(node, links) {
  const shown = links.filter(isShown).sort((a, b) => data.percents[b] - data.percents[a]);
  const linksOf = (reason) => shown.filter((link) => data.given[link] === reason);
  const byReason = [...new Set(shown.map((link) => data.given[link]))].map(linksOf);
  const groups = byReason.sort((a, b) => b.length - a.length).map((own) => {
    const { name, colour } = data.reasons[data.given[own[0]]];
    const heading = element(
      "h4",
      {},
      swatch(colour),
      isolated(name),
      quiet("span", counted(own.length, "link")),
    );
    return element(
      "section",
      {},
      heading,
      pagedList(own, (link) => neighbourRow(link, node)),
    );
  });
  const hidden = links.length - shown.length;
  return [hidden > 0 && quiet("p", `The switches hide ${counted(hidden, "link")}.`), ...groups];
}

function readSwitches() {
  switchedOn = new Set(switches.filter((each) => each.checked).map((each) => Number(each.value)));
  showsGuesses = byId("guesses").checked;
  const isDrawn = (link) => Math.max(data.sources[link], data.targets[link]) < data.drawn;
  const count = [...data.sources.keys()].filter((link) => isDrawn(link) && isShown(link)).length;
  byId("shown").textContent = `${counted(count, "link is", "links are")} drawn.`;
}

/** Show one reason alone, with the nodes placed by its links; or all of them again. */
function arrange() {
  const chosen = byId("arrangement").value;
  const weight = (link) =>
    data.given[link] === Number(chosen) ? data.percents[link] / 50 : FAINT_PULL;
  for (const each of switches) each.checked = !chosen || each.value === chosen;
  readSwitches();
  explorer.update();
  explorer.whileBusy(() => explorer.drawing?.arrange(chosen, weight));
}

const explorer = new Explorer({
  looks: { node: () => ({ colour: NODE_COLOUR }), link: linkLook },
  note: (node) => quiet("span", counted(data.degrees[node], "link")),
  details: neighboursByReason,
});
byId("arrangement").onchange = arrange;
byId("switches").onchange = byId("guesses").onchange = () => {
  readSwitches();
  explorer.update();
};
readSwitches();
explorer.start();

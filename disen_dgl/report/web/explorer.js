"use strict";
// What both pages share: the drawing, the search, and the panel of the chosen node.

const data = JSON.parse(byId("data").textContent);

/** Text without case or accents, for searching. */
const plain = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

const otherEnd = (link, node) => data.sources[link] + data.targets[link] - node;

class Explorer {
  /**
   * A page gives the drawing's `looks`, a `note(node)` for beside a name,
   * `details(node, links)` for the panel and, if it lists only some nodes, `offers(node)`.
   */
  constructor(page) {
    Object.assign(this, { page, chosen: null, drawing: null, search: byId("search") });
    this.keys = data.names.map(plain);
    this.byDegree = [...data.names.keys()].sort((a, b) => data.degrees[b] - data.degrees[a]);
    this.search.oninput = () => {
      this.find();
      this.choose(this.search.value && this.matches.length === 1 ? this.matches[0] : null);
    };
    this.search.onkeydown = ({ key }) => {
      if (key === "Enter" && this.matches.length) this.visit(this.matches[0]);
    };
    byId("node").onkeydown = ({ key }) => key === "Escape" && this.leave();
  }

  start() {
    this.update();
    this.whileBusy(() => {
      if (!document.createElement("canvas").getContext("webgl")) {
        byId("drawing").append(
          quiet(
            "p",
            "The drawing needs WebGL, which this browser has switched off. The search and the lists work without it.",
          ),
        );
        return;
      }
      this.drawing = new Drawing(byId("drawing"), data, this.page.looks, (node) =>
        this.choose(node),
      );
      this.drawing.arrange("", () => 1);
      byId("zoom-in").onclick = () => this.drawing.zoom(1);
      byId("zoom-out").onclick = () => this.drawing.zoom(-1);
      byId("reset").onclick = () => this.drawing.reset();
    });
  }

  /** A layout can take seconds, so the page is painted first, and says that it is at work. */
  whileBusy(work) {
    byId("drawing").setAttribute("aria-busy", "true");
    requestAnimationFrame(() =>
      setTimeout(() => {
        work();
        this.drawing?.show(this.chosen);
        byId("drawing").setAttribute("aria-busy", "false");
      }),
    );
  }

  /** Show everything anew, after one of the page's controls has changed. */
  update() {
    this.find();
    this.choose(this.chosen);
  }

  /** List the matches: whole names, then those that begin with the text, then the rest. */
  find() {
    const typed = this.search.value.trim();
    const text = plain(typed);
    const rank = (node) => {
      if (!text || data.names[node] === typed) return 0;
      if (this.keys[node] === text || data.ids[node] === typed) return 1;
      return this.keys[node].startsWith(text) ? 2 : 3;
    };
    this.matches = this.byDegree
      .filter((node) => this.keys[node].includes(text) || plain(data.ids[node]).includes(text))
      .filter((node) => this.page.offers?.(node) ?? true)
      .sort((a, b) => rank(a) - rank(b));
    byId("status").textContent = text
      ? `${counted(this.matches.length, "node matches", "nodes match")}.`
      : `${counted(this.matches.length, "node")}, the best linked first.`;
    byId("matches").replaceChildren(pagedList(this.matches, (node) => this.row(node)));
  }

  /** A row of a list: the node's name as a button, and the page's note unless others are given. */
  row(node, ...notes) {
    const button = element(
      "button",
      { onclick: () => this.visit(node) },
      isolated(data.names[node]),
    );
    return element("li", {}, button, ...(notes.length ? notes : [this.page.note(node)]));
  }

  choose(node) {
    this.chosen = node;
    byId("matches").hidden = byId("status").hidden = node !== null;
    byId("node").hidden = node === null;
    byId("node").replaceChildren(...(node === null ? [] : this.panel(node)));
    byId("node").scrollTop = 0;
    this.drawing?.show(node);
  }

  /** Choose a node from a list. Its button is then gone, so the focus moves to its panel. */
  visit(node) {
    this.choose(node);
    byId("node").querySelector("h3").focus();
  }

  leave() {
    this.choose(null);
    this.search.focus();
  }

  panel(node) {
    const links = [...data.sources.keys()].filter(
      (link) => data.sources[link] === node || data.targets[link] === node,
    );
    const back = `← Back to the list of ${counted(this.matches.length, "node")}`;
    const facts = [
      data.ids[node] && `Id ${data.ids[node]}.`,
      `${counted(data.degrees[node], "link")}.`,
      links.length < data.degrees[node] &&
        `This page holds ${links.length.toLocaleString("en")} of them.`,
      node >= data.drawn && "It is not in the drawn sample.",
    ];
    return [
      element("button", { className: "back", onclick: () => this.leave() }, back),
      element("h3", { tabIndex: -1 }, isolated(data.names[node])),
      quiet("p", facts.filter(Boolean).join(" ")),
      ...this.page.details(node, links).filter(Boolean),
    ];
  }
}

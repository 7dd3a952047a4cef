// The whole graph, drawn by sigma.js. Nodes and links are their places in the page's data.

const LABEL_LENGTH = 26;
const ZOOM_STEP = 1.5;
const PAN_STEP = 0.12;

/** sigma.js blends colours that are already multiplied by their opacity. */
function translucent(hex, opacity) {
  const parts = [1, 3, 5].map((at) => Math.round(opacity * parseInt(hex.slice(at, at + 2), 16)));
  return `rgba(${parts},${opacity.toFixed(2)})`;
}

function encircle(pen, { x, y, size }, width) {
  Object.assign(pen, { strokeStyle: INK, lineWidth: width });
  pen.beginPath();
  pen.arc(x, y, size + 1.5 + width / 2, 0, 2 * Math.PI);
  pen.stroke();
}

/** Where a name goes: right of its node, or left at the edge. A group's goes on its middle. */
function labelBox(pen, { x, y, size, label, highlighted }) {
  pen.font = `${size && !highlighted ? "12px" : "600 13px"} ${FONT}`;
  const width = pen.measureText(label).width;
  const gap = size ? size + (highlighted ? 10 : 5) : -width / 2;
  const left = x + gap + width > pen.canvas.clientWidth ? x - gap - width : x + gap;
  return { left, right: left + width, top: y - 8, bottom: y + 8 };
}

function writeLabel(pen, label, box, framed) {
  if (framed) {
    Object.assign(pen, { strokeStyle: GREY, fillStyle: "white", lineWidth: 1 });
    pen.beginPath();
    pen.roundRect(box.left - 4, box.top - 2, box.right - box.left + 8, 20, 6);
    pen.fill();
    pen.stroke();
  }
  Object.assign(pen, { strokeStyle: "white", fillStyle: INK, lineWidth: 4, lineJoin: "round" });
  pen.strokeText(label, box.left, box.bottom - 4);
  pen.fillText(label, box.left, box.bottom - 4);
}

const overlap = (a, b) =>
  a.left < b.right + 6 && b.left < a.right + 6 && a.top < b.bottom && b.top < a.bottom;

function abridged(name) {
  const letters = [...name];
  return letters.slice(0, LABEL_LENGTH).join("") + (letters[LABEL_LENGTH] ? "…" : "");
}

const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];

class Drawing {
  /**
   * `looks.node(node)` gives `{colour, marked, faded}`, and `looks.link(link)` gives `{colour, weak}`,
   * or null to hide the link. `onChoose` gets a clicked node, or null for a click beside all nodes.
   */
  constructor(container, looks, onChoose) {
    Object.assign(this, { container, looks, chosen: null, near: new Set(), layouts: new Map() });
    Object.assign(this, { graph: Drawing.graphOf(container), labels: [], titles: [] });
    this.opacity = Math.min(0.8, Math.max(0.3, 25 / Math.sqrt(this.graph.size)));
    this.thickness = this.graph.size > 2000 ? 1 : 1.8;
    this.renderer = new Sigma(this.graph, container, {
      nodeReducer: (key, attributes) => this.nodeLook(Number(key), attributes),
      edgeReducer: (key) => this.linkLook(key),
      labelRenderer: (_, node) => this.labels.push(node),
      hoverRenderer: (pen, node) => this.drawChosen(pen, node),
      labelRenderedSizeThreshold: 0,
      labelGridCellSize: 110,
      labelDensity: this.graph.order > 200 ? 1 : 4,
      stagePadding: 28,
      minCameraRatio: 0.01,
      maxCameraRatio: 2,
      zIndex: true,
      allowInvalidContainer: true, // a hidden drawing has no width
    });
    this.renderer.on("beforeRender", () => (this.labels = []));
    this.renderer.on("afterRender", () => this.drawLabels());
    this.renderer.on("clickNode", ({ node }) => onChoose(Number(node)));
    this.renderer.on("clickStage", () => onChoose(null));
    this.camera = this.renderer.getCamera();
    this.listenToKeys();
    this.leaveScrollingToThePage();
  }

  static graphOf(container) {
    const { names, degrees, sources, targets, drawn } = data;
    const graph = new Graph({ multi: true });
    const room = Math.sqrt((container.clientWidth * container.clientHeight) / drawn);
    const radius = Math.min(9, Math.max(3.5, room / 9));
    const most = Math.max(1, ...degrees.slice(0, drawn));
    for (let node = 0; node < drawn; node++) {
      const size = radius * (0.4 + 0.8 * Math.sqrt(degrees[node] / most));
      graph.addNode(node, {
        label: abridged(names[node]),
        size,
        x: node % 50,
        y: Math.floor(node / 50),
      });
    }
    sources.forEach((source, link) => {
      if (source < drawn && targets[link] < drawn)
        graph.addEdgeWithKey(link, source, targets[link]);
    });
    return graph;
  }

  /** Place the nodes by links of these weights. One name always gives the same places. */
  arrange(name, weightOf) {
    const { graph } = this;
    if (!this.layouts.has(name)) {
      graph.updateEachNodeAttributes((key, attributes) => {
        const [radius, angle] = [10 * Math.sqrt(Number(key) + 1), 2.39996 * key]; // a sunflower
        return { ...attributes, x: radius * Math.cos(angle), y: radius * Math.sin(angle) };
      });
      const settings = { ...forceAtlas2.inferSettings(graph), slowDown: 2, barnesHutTheta: 1.2 };
      settings.barnesHutOptimize = graph.order > 500;
      const iterations = graph.order > 500 ? 150 : 400;
      const getEdgeWeight = (key) => weightOf(Number(key));
      this.layouts.set(name, forceAtlas2(graph, { iterations, settings, getEdgeWeight }));
    }
    const places = this.layouts.get(name);
    graph.updateEachNodeAttributes((key, attributes) => ({ ...attributes, ...places[key] }));
  }

  /** Mark a node or none, name the groups `{title, members}`, and draw anew from a viewpoint. */
  show(node, groups, [x = 0.5, y = 0.5, ratio = 1]) {
    this.chosen = node !== null && this.graph.hasNode(node) ? node : null;
    this.near.clear();
    if (this.chosen !== null) {
      this.graph.forEachEdge(node, (key, _, source, target) => {
        if (this.looks.link(Number(key))) this.near.add(Number(source)).add(Number(target));
      });
    }
    const middle = (members, axis) =>
      median(members.map((each) => this.graph.getNodeAttribute(each, axis)));
    this.titles = groups
      .filter(({ members }) => members.length && this.chosen === null)
      .map(({ title, members }) => ({
        label: abridged(title),
        x: middle(members, "x"),
        y: middle(members, "y"),
      }));
    this.camera.setState({ x, y, ratio, angle: 0 });
    this.renderer.refresh();
  }

  nodeLook(node, attributes) {
    const { colour, marked, faded } = this.looks.node(node);
    const [chosen, near] = [node === this.chosen, this.near.has(node)];
    if (this.chosen === null ? faded : !chosen && !near) {
      return { ...attributes, color: FADED, label: null, zIndex: 0 };
    }
    const forceLabel = chosen || near || Boolean(marked);
    return { ...attributes, color: colour, marked, forceLabel, highlighted: chosen, zIndex: 1 };
  }

  linkLook(key) {
    const look = this.looks.link(Number(key));
    if (!look) return { hidden: true, zIndex: 0 };
    const { colour, weak } = look;
    if (this.chosen === null) {
      const color = translucent(
        colour,
        this.opacity * (weak ? Math.min(0.35, 0.5 * this.opacity) : 1),
      );
      return { color, size: this.thickness, zIndex: weak ? 0 : 1 };
    }
    if (!this.graph.hasExtremity(key, this.chosen)) {
      return { color: translucent(FADED, 0.4), size: 1, zIndex: 0 };
    }
    return { color: colour, size: 2.5, zIndex: 1 };
  }

  drawChosen(pen, node) {
    encircle(pen, node, 3);
    const label = this.graph.getNodeAttribute(node.key, "label");
    writeLabel(pen, label, labelBox(pen, { ...node, label, highlighted: true }), true);
  }

  /** Write the names that sigma.js offers, the most important first, wherever there is room. */
  drawLabels() {
    const pen = this.renderer.getCanvases().labels.getContext("2d");
    const rank = (node) => node.size + (node.highlighted ? 2000 : node.marked ? 1000 : 0);
    const titles = this.titles.map((title) => ({
      ...title,
      ...this.renderer.graphToViewport(title),
      size: 0,
    }));
    // From afar, the groups' names stand for their members'.
    const named = !titles.length || this.camera.ratio < 0.8;
    const taken = [];
    for (const node of [
      ...(named ? [] : titles),
      ...this.labels.sort((a, b) => rank(b) - rank(a)),
    ]) {
      if (node.marked) encircle(pen, node, 1.5);
      const box = labelBox(pen, node);
      if ((node.size && !named) || taken.some((other) => overlap(box, other))) continue;
      taken.push(box);
      if (!node.highlighted) writeLabel(pen, node.label, box, !node.size);
    }
  }

  /** WebGL keeps a frame only until it is shown, so one is drawn for the copy. */
  image() {
    this.renderer.refresh();
    const layers = Object.values(this.renderer.getCanvases());
    const copy = element("canvas", { width: layers[0].width, height: layers[0].height });
    for (const layer of layers)
      copy.getContext("2d").drawImage(layer, 0, 0, copy.width, copy.height);
    return copy;
  }

  /** A chosen node comes to the middle, so that it stays in the picture. */
  zoom(steps) {
    const { x, y } =
      this.chosen === null ? this.camera : this.renderer.getNodeDisplayData(this.chosen);
    this.camera.setState({ x, y, ratio: this.camera.ratio / ZOOM_STEP ** steps });
  }

  pan(right, up) {
    const { x, y, ratio } = this.camera;
    this.camera.setState({ x: x + right * PAN_STEP * ratio, y: y + up * PAN_STEP * ratio });
  }

  listenToKeys() {
    const actions = {
      ArrowLeft: () => this.pan(-1, 0),
      ArrowRight: () => this.pan(1, 0),
      ArrowUp: () => this.pan(0, 1),
      ArrowDown: () => this.pan(0, -1),
      "+": () => this.zoom(1),
      "=": () => this.zoom(1),
      "-": () => this.zoom(-1),
    };
    this.container.onkeydown = (event) => {
      if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    };
  }

  /** As on a map: sigma.js gets the wheel only with Ctrl, and touches only from two fingers. */
  leaveScrollingToThePage() {
    let pinching = false;
    const keep = (event) => {
      if (event.type === "touchstart") pinching = event.touches.length > 1;
      const wanted = event.type === "wheel" ? event.ctrlKey || event.metaKey : pinching;
      if (!wanted) event.stopPropagation();
    };
    for (const type of ["wheel", "touchstart", "touchmove", "touchend", "touchcancel"]) {
      this.container.addEventListener(type, keep, { capture: true, passive: true });
    }
  }
}

"use strict";
// The drawing of a graph, by sigma.js. Nodes and links are numbers: their places in the page's data.

const INK = "#1f2328";
const FADED = "#dde1e6";
const LABEL_FONT = "12px system-ui, sans-serif";
const LABEL_LENGTH = 26;
const ZOOM_STEP = 1.5;
const PAN_STEP = 0.12;

/** sigma.js blends colours that are already multiplied by their opacity. */
function translucent(hex, opacity) {
  const parts = [1, 3, 5].map((at) => Math.round(opacity * parseInt(hex.slice(at, at + 2), 16)));
  return `rgba(${parts},${opacity.toFixed(2)})`;
}

function ring(pen, { x, y, size }, width) {
  Object.assign(pen, { strokeStyle: INK, lineWidth: width });
  pen.beginPath();
  pen.arc(x, y, size + 1.5 + width / 2, 0, 2 * Math.PI);
  pen.stroke();
}

/** Where a node's name goes: to its right, or to its left at the edge of the drawing. */
function labelBox(pen, { x, y, size, label }) {
  const width = pen.measureText(label).width;
  const gap = size + 5;
  const left = x + gap + width > pen.canvas.clientWidth ? x - gap - width : x + gap;
  return { left, right: left + width, top: y - 8, bottom: y + 8 };
}

function writeLabel(pen, label, box) {
  Object.assign(pen, { strokeStyle: "white", fillStyle: INK, lineWidth: 4, lineJoin: "round" });
  pen.strokeText(label, box.left, box.bottom - 4);
  pen.fillText(label, box.left, box.bottom - 4);
}

const overlap = (a, b) =>
  a.left < b.right + 6 && b.left < a.right + 6 && a.top < b.bottom && b.top < a.bottom;

class Drawing {
  /**
   * `looks.node(node)` gives `{colour, marked}`, and `looks.link(link)` gives `{colour, weak}`, or
   * null to hide the link. `onChoose` gets a clicked node, or null for a click beside all nodes.
   */
  constructor(container, data, looks, onChoose) {
    Object.assign(this, { container, looks, chosen: null, near: new Set(), layouts: new Map() });
    this.graph = Drawing.graphOf(data, container);
    this.opacity = Math.min(0.8, Math.max(0.35, 30 / Math.sqrt(this.graph.size)));
    this.thickness = this.graph.size > 2000 ? 1 : 1.8;
    this.labels = [];
    this.renderer = new Sigma(this.graph, container, {
      nodeReducer: (key, attributes) => this.nodeLook(Number(key), attributes),
      edgeReducer: (key) => this.linkLook(key),
      labelRenderer: (pen, node) => this.labels.push({ pen, node }),
      hoverRenderer: (pen, node) => this.drawChosen(pen, node),
      labelRenderedSizeThreshold: 0,
      labelGridCellSize: 110,
      labelDensity: this.graph.order > 200 ? 1 : 4,
      stagePadding: 24,
      minCameraRatio: 0.01,
      maxCameraRatio: 2,
      zIndex: true,
      allowInvalidContainer: true, // a hidden page has no width
    });
    this.renderer.on("afterRender", () => this.drawLabels());
    this.renderer.on("clickNode", ({ node }) => onChoose(Number(node)));
    this.renderer.on("clickStage", () => onChoose(null));
    this.camera = this.renderer.getCamera();
    this.listenToKeys();
  }

  static graphOf({ names, degrees, sources, targets, drawn }, container) {
    const graph = new Graph({ multi: true });
    const room = Math.sqrt((container.clientWidth * container.clientHeight) / drawn);
    const radius = Math.min(9, Math.max(4.5, room / 7));
    const most = Math.max(1, ...degrees.slice(0, drawn));
    for (let node = 0; node < drawn; node++) {
      const letters = [...names[node]];
      const label = letters.slice(0, LABEL_LENGTH).join("") + (letters[LABEL_LENGTH] ? "…" : "");
      const size = radius * (0.4 + 0.8 * Math.sqrt(degrees[node] / most));
      graph.addNode(node, { label, size, x: node % 50, y: Math.floor(node / 50) });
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
    this.reset();
  }

  /** Mark a node, or none, and draw anew. The view moves only if the node is out of sight. */
  show(node) {
    const moved = node !== this.chosen;
    this.chosen = node !== null && this.graph.hasNode(node) ? node : null;
    this.near.clear();
    if (this.chosen !== null) {
      this.graph.forEachEdge(node, (key, _, source, target) => {
        if (this.looks.link(Number(key))) this.near.add(Number(source)).add(Number(target));
      });
    }
    this.renderer.refresh();
    if (moved && this.chosen !== null) {
      const { x, y } = this.renderer.getNodeDisplayData(node);
      const seen = this.renderer.framedGraphToViewport({ x, y });
      const { width, height } = this.renderer.getDimensions();
      if (seen.x < 0 || seen.y < 0 || seen.x > width || seen.y > height)
        this.camera.setState({ x, y });
    }
  }

  nodeLook(node, attributes) {
    const { colour, marked } = this.looks.node(node);
    const [chosen, near] = [node === this.chosen, this.near.has(node)];
    if (this.chosen !== null && !chosen && !near) {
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
      const color = translucent(colour, this.opacity * (weak ? 0.5 : 1));
      return { color, size: this.thickness, zIndex: weak ? 0 : 1 };
    }
    if (!this.graph.hasExtremity(key, this.chosen)) {
      return { color: translucent(FADED, 0.5), size: 1, zIndex: 0 };
    }
    return { color: translucent(colour, weak ? 0.5 : 1), size: weak ? 2.5 : 4, zIndex: 1 };
  }

  drawChosen(pen, node) {
    ring(pen, node, 3);
    pen.font = `bold ${LABEL_FONT}`;
    const label = this.graph.getNodeAttribute(node.key, "label");
    writeLabel(pen, label, labelBox(pen, { ...node, label }));
  }

  /** Write the names that sigma.js offers, the most important first, wherever there is room. */
  drawLabels() {
    const rank = ({ node }) => node.size + (node.highlighted ? 2000 : node.marked ? 1000 : 0);
    const taken = [];
    for (const { pen, node } of this.labels.splice(0).sort((a, b) => rank(b) - rank(a))) {
      if (node.marked) ring(pen, node, 1.5);
      pen.font = node.highlighted ? `bold ${LABEL_FONT}` : LABEL_FONT;
      const box = labelBox(pen, node);
      if (taken.some((other) => overlap(box, other))) continue;
      taken.push(box);
      if (!node.highlighted) writeLabel(pen, node.label, box);
    }
  }

  zoom(steps) {
    this.camera.setState({ ratio: this.camera.ratio / ZOOM_STEP ** steps });
  }

  pan(right, up) {
    const { x, y, ratio } = this.camera;
    this.camera.setState({ x: x + right * PAN_STEP * ratio, y: y + up * PAN_STEP * ratio });
  }

  reset() {
    this.camera.setState({ x: 0.5, y: 0.5, ratio: 1, angle: 0 });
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
      0: () => this.reset(),
    };
    this.container.onkeydown = (event) => {
      if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    };
  }
}

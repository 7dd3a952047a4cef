"use strict";
// Names reach the page through textContent alone, so they stay text.
const { names, degrees, sources, targets, factors, percents, colours } = JSON.parse(
  document.getElementById("data").textContent,
);
const [canvas, search, neighbours, shown] = ["graph", "search", "neighbours", "shown"].map((id) =>
  document.getElementById(id),
);
const switches = [...document.querySelectorAll("input[type=checkbox]")];
const allEdges = sources.map((_, edge) => edge);
const ROUNDS = 150, NEGATIVE_SAMPLES = 6, SUGGESTIONS = 30;
let visible = [], places = [], chosen = -1;

// Edges pull their ends together, and randomly drawn nodes push a node away. It is seeded.
function layout(edges) {
  let state = 1;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const x = Float64Array.from(names, () => 10 * random() - 5), y = x.map(() => 10 * random() - 5);
  const counts = new Float64Array(names.length);
  const sure = edges.map((edge) => (percents[edge] / 100) ** 4);
  edges.forEach((edge, i) => { counts[sources[edge]] += sure[i]; counts[targets[edge]] += sure[i]; });
  for (let round = 0; round < ROUNDS; round++) {
    const pace = 1 - round / ROUNDS;
    edges.forEach((edge, i) => {
      const u = sources[edge], v = targets[edge], dx = x[v] - x[u], dy = y[v] - y[u];
      const pull = (3 * pace * sure[i]) / (1 + dx * dx + dy * dy);
      const own = Math.min(pull / counts[u], 0.5), other = Math.min(pull / counts[v], 0.5);
      x[u] += own * dx; y[u] += own * dy; x[v] -= other * dx; y[v] -= other * dy;
    });
    for (let u = 0; u < names.length; u++) {
      for (let i = 0; i < NEGATIVE_SAMPLES; i++) {
        const v = Math.floor(random() * names.length), dx = x[u] - x[v], dy = y[u] - y[v];
        const square = dx * dx + dy * dy, push = (0.7 * pace) / ((0.1 + square) * (1 + square));
        x[u] += push * dx; y[u] += push * dy;
      }
      x[u] *= 1 - 0.002 * pace; y[u] *= 1 - 0.002 * pace;
    }
  }
  const fit = (values) => {
    const low = Math.min(...values), span = Math.max(...values) - low || 1;
    return values.map((value) => 0.03 + (0.94 * (value - low)) / span);
  };
  return [fit(x), fit(y)];
}

function draw(target, edges, [x, y], node) {
  const pen = target.getContext("2d"), size = target.width;
  const stroke = (edge) => {
    pen.strokeStyle = colours[factors[edge]];
    pen.beginPath();
    pen.moveTo(size * x[sources[edge]], size * y[sources[edge]]);
    pen.lineTo(size * x[targets[edge]], size * y[targets[edge]]);
    pen.stroke();
  };
  pen.clearRect(0, 0, size, size);
  pen.lineWidth = size / 640;
  const faintness = Math.min(0.8, 14 / Math.sqrt(edges.length)) * (node < 0 ? 1 : 0.5);
  for (const edge of edges) {
    pen.globalAlpha = faintness * (percents[edge] / 100) ** 2;
    stroke(edge);
  }
  pen.globalAlpha = 0.7;
  const dot = Math.max(2, Math.min(8, size / 12 / Math.sqrt(names.length)));
  names.forEach((_, u) => pen.fillRect(size * x[u] - dot / 2, size * y[u] - dot / 2, dot, dot));
  pen.globalAlpha = 1;
  pen.lineWidth = size / 320;
  edges.filter((edge) => sources[edge] === node || targets[edge] === node).forEach(stroke);
}

function add(parent, tag, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function addNode(parent, node, hint) {
  const button = add(parent, "button", names[node]);
  button.title = hint;
  button.onclick = () => choose(node);
}

function choose(node) {
  search.value = names[node];
  show(node, []);
}

function show(node, suggestions) {
  chosen = node;
  neighbours.replaceChildren();
  if (node >= 0) {
    const own = allEdges.filter((edge) => sources[edge] === node || targets[edge] === node);
    const partly = own.length < degrees[node] ? `, ${own.length} of them in this sample` : "";
    add(neighbours, "p", `${names[node]} has ${degrees[node]} edge(s)${partly}.`);
    colours.forEach((colour, factor) => {
      const edges = own.filter((edge) => factors[edge] === factor);
      if (!edges.length) return;
      const group = add(neighbours, "section", "");
      add(group, "h3", `Factor ${factor}`).style.setProperty("--colour", colour);
      for (const edge of edges.sort((a, b) => percents[b] - percents[a])) {
        addNode(group, sources[edge] + targets[edge] - node, `${percents[edge]}% likely`);
      }
    });
  } else if (search.value) {
    add(neighbours, "p", suggestions.length ? "Names with that text:" : "No node here has that name.");
    suggestions.slice(0, SUGGESTIONS).forEach((each) => addNode(neighbours, each, ""));
  }
  draw(canvas, visible, places, chosen);
}

function arrange() {
  visible = allEdges.filter((edge) => switches[factors[edge]].checked);
  shown.textContent = `${visible.length.toLocaleString("en")} edges are drawn, and place the nodes.`;
  places = layout(visible);
  draw(canvas, visible, places, chosen);
}

search.oninput = () => {
  const text = search.value.trim(), plain = text.toLowerCase();
  const found = text ? names.flatMap((name, u) => (name.toLowerCase().includes(plain) ? [u] : [])) : [];
  show(names.includes(text) ? names.indexOf(text) : found.length === 1 ? found[0] : -1, found);
};
canvas.onclick = (event) => {
  const [x, y] = places, across = event.offsetX / canvas.clientWidth, down = event.offsetY / canvas.clientHeight;
  const distances = names.map((_, u) => Math.hypot(x[u] - across, y[u] - down));
  choose(distances.indexOf(Math.min(...distances)));
};
switches.forEach((box) => (box.onchange = arrange));
arrange();
for (const small of document.querySelectorAll("canvas[data-factor]")) {
  const own = allEdges.filter((edge) => factors[edge] === Number(small.dataset.factor));
  draw(small, own, layout(own), -1);
}

// What all pages share: a picture, a searchable panel beside it, and an address that holds both.

const data = JSON.parse(byId("data").textContent);

/** The view, as texts by name. It is empty for the opening view. */
let state = {};

/**
 * Each page sets this before it calls `start`:
 *   finder, row(item)   what the search finds, and its row in a list
 *   panel(), table()    what is beside the picture, and the rows to save
 *   draw(size)          shows the picture, and returns its caption
 *   image()             the picture as a canvas, if it is not the SVG
 *   found(text)         optional rows for a search that fits no name
 */
let page;

/** Change the view. A step is kept for the browser's Back, unless it is `slight`. */
function go(changes, slight = false) {
  remember(changes, slight);
  show();
}

function remember(changes, slight) {
  const entries = Object.entries({ ...state, ...changes });
  state = Object.fromEntries(entries.filter(([, value]) => value !== null && value !== ""));
  const address = `${location.href.split("#")[0]}#${new URLSearchParams(state)}`;
  try {
    history[slight ? "replaceState" : "pushState"](null, "", address);
  } catch {
    // A preview in a mail program has no address, and the page works without one.
  }
}

/** Go somewhere from a list. Its button is then gone, so the focus moves to the panel. */
function visit(changes) {
  const fromPicture = !document.activeElement.matches("button, input");
  go({ q: null, ...changes });
  (byId("panel").querySelector("h3") ?? byId("search")).focus({ preventScroll: true });
  if (!fromPicture) byId("stage").scrollIntoView({ block: "nearest" });
}

/** The number that an address gives for one of `count` things, or null if it gives none. */
function numberIn(text, count) {
  return /^\d+$/.test(text) && Number(text) < count ? Number(text) : null;
}

/** Texts that stand for items in an address: their ids, numbered where those repeat. */
function keysOf(ids) {
  const seen = new Set();
  return ids.map((id, item) => (seen.has(id) ? `${id}~${item}` : (seen.add(id), id)));
}

function heading(title, back, changes) {
  const leave = element(
    "button",
    { className: "back", onclick: () => visit(changes) },
    `← ${back}`,
  );
  return [leave, element("h3", { tabIndex: -1 }, title)];
}

function searchResults() {
  const matches = page.finder.matches(state.q);
  const status = (text) => element("p", { className: "quiet", role: "status" }, text);
  if (matches.length)
    return [
      status(`${counted(matches.length, "match", "matches")}.`),
      pagedList(matches, page.row),
    ];
  const found = page.found?.(state.q);
  if (found) return found;
  const near = page.finder.suggestions(state.q);
  return [status(near.length ? "No match. Did you mean:" : "No match."), pagedList(near, page.row)];
}

function showPicture() {
  const { clientWidth: width, clientHeight: height } = byId("stage");
  if (!width) return; // a hidden page
  byId("caption").textContent = page.draw({ width, height });
  byId("picture").ariaLabel = byId("caption").textContent;
}

function show() {
  for (const choice of document.querySelectorAll("select[name]")) {
    choice.value = state[choice.name];
    if (choice.selectedIndex < 0) choice.selectedIndex = 0;
  }
  page.read?.();
  if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
  byId("panel").replaceChildren(element("div", {}, state.q ? searchResults() : page.panel()));
  byId("panel").scrollTop = 0;
  showPicture();
}

async function savePicture() {
  let image = page.image?.();
  if (!image) {
    const text = new XMLSerializer().serializeToString(byId("picture").firstChild);
    image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
    await image.decode();
  }
  const { clientWidth: width, clientHeight: height } = byId("stage");
  const canvas = element("canvas", { width: 2 * width, height: 2 * (height + 36) });
  const pen = canvas.getContext("2d");
  pen.scale(2, 2);
  pen.fillStyle = "white";
  pen.fillRect(0, 0, width, height + 36);
  pen.drawImage(image, 0, 36, width, height);
  Object.assign(pen, { fillStyle: INK, font: `600 15px ${FONT}` });
  pen.fillText(document.title, 12, 24, width - 24);
  canvas.toBlob((blob) => download(blob, "picture.png"));
}

function start() {
  const search = byId("search");
  search.oninput = () => go({ q: search.value }, Boolean(state.q));
  search.onkeydown = ({ key }) => {
    if (key === "Enter" && state.q) byId("panel").querySelector("li button")?.click();
  };
  byId("panel").onkeydown = ({ key }) => {
    if (key === "Escape") byId("panel").querySelector(".back")?.click();
  };
  byId("skip").onclick = (event) => {
    event.preventDefault(); // the address is the view's
    search.focus();
  };
  for (const choice of document.querySelectorAll("select[name]")) {
    choice.onchange = () =>
      go({ [choice.name]: choice.selectedIndex ? choice.value : null, group: null });
  }
  byId("reset").onclick = () => {
    state = {};
    go({});
  };
  byId("save-picture").onclick = savePicture;
  byId("save-table").onclick = () => download(asCsv(page.table()), "table.csv");
  window.onpopstate = () => {
    state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    show();
  };
  window.onpopstate();
  window.onresize = showPicture;
  if (location.hash.length > 1) byId("explorer").scrollIntoView();
}

// Small parts of a page. Users' text enters the page only as text nodes, so it stays text.

const INK = "#1c2430";
const QUIET = "#5a6573";
const GREY = "#9aa3ad";
const FADED = "#dfe3e8";
const FONT = "system-ui, sans-serif";
const ROWS_AT_ONCE = 25;

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const thousands = (count) => count.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, one, several = `${one}s`) =>
  `${thousands(count)} ${count === 1 ? one : several}`;

/** Children may be nested in arrays, and those that are false or empty are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const quiet = (tag, ...children) => element(tag, { className: "quiet" }, children);
const mark = (text) => element("span", { className: "mark" }, text);
const button = (onclick, ...children) => element("button", { onclick }, children);

/** Text that may run from right to left, kept from reordering what stands beside it. */
const isolated = (text) => element("bdi", {}, text);

function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.setProperty("--colour", colour);
  return made;
}

/** A bar that is filled to a share, with its figure in words. */
function meter(share, colour, words = percent(share)) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--colour", colour);
  bar.style.setProperty("--share", percent(share));
  return element("span", { className: "meter" }, bar, element("b", {}, words));
}

/** A row of a list: a name, what stands to its right, and a remark below. */
function row(name, onclick, aside, remark) {
  const first = onclick ? button(onclick, isolated(name)) : isolated(name);
  return element("li", {}, first, aside, remark && element("small", {}, remark));
}

/** A list that shows its first rows, and a button that adds more until all are there. */
function pagedList(items, makeRow) {
  const list = element("ul", { className: "rows" });
  const more = element("button", { className: "more" });

  function extend() {
    // Each press doubles the list, so that even the end of a long one is near.
    const start = list.children.length;
    const rows = items.slice(start, Math.max(2 * start, ROWS_AT_ONCE)).map((item) => makeRow(item));
    list.append(...rows);
    const left = items.length - list.children.length;
    more.textContent = `Show more (${thousands(left)} left)`;
    more.hidden = !left;
    return rows[0];
  }

  more.onclick = () => extend().querySelector("button")?.focus();
  extend();
  return element("div", {}, list, more);
}

const section = (title, ...children) => element("section", {}, element("h4", {}, title), children);

function download(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in the command's tables. */
function asCsv(rows) {
  const guarded = (text) => (/^\s*[=+\-@]|^[\t\r]/.test(text) && isNaN(text) ? `'${text}` : text);
  const cell = (value) => `"${guarded(String(value ?? "")).replaceAll('"', '""')}"`;
  const lines = rows.map((cells) => `${cells.map(cell).join(",")}\n`);
  return new Blob(["\ufeff", ...lines], { type: "text/csv" }); // the mark tells Excel of UTF-8
}

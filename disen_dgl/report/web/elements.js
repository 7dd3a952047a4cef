"use strict";
// Small parts of a page. Users' text enters the page only as text nodes, so it stays text.

const ROWS_AT_ONCE = 50;

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const quiet = (tag, ...children) => element(tag, { className: "quiet" }, ...children);

/** Text that may run from right to left, kept from reordering what stands beside it. */
const isolated = (text) => element("bdi", {}, text);

function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.setProperty("--colour", colour);
  return made;
}

function counted(count, one, several = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : several}`;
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
    more.textContent = `Show more (${left.toLocaleString("en")} left)`;
    more.hidden = !left;
    return rows[0];
  }

  more.onclick = () => extend().querySelector("button").focus();
  extend();
  return element("div", {}, list, more);
}

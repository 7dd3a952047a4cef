// The pictures of a few named things, as SVG: groups, one node's neighbours, and one pair.
// Each has room set aside for every name, and leaves out what would not fit.

const ruler = document.createElement("canvas").getContext("2d");
const ROW_HEIGHT = { least: 18, most: 30 };
const GROUP_HEIGHT = 68; // the least for a ring and its two lines of text
const GROUP_ASPECT = 1.45;

function shape(tag, { onclick, ...attributes }, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (onclick) Object.assign(made, { onclick }).classList.add("clickable");
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const picture = ({ width, height }, ...children) =>
  shape("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT }, children);

/** The text, cut short if it is wider than the room, and its width. */
function fitted(text, room, size, bold) {
  ruler.font = `${bold ? 600 : 400} ${size}px ${FONT}`;
  const letters = [...text];
  while (letters.pop() && ruler.measureText(text).width > room) text = `${letters.join("")}…`;
  return [text, ruler.measureText(text).width];
}

function words(
  text,
  x,
  y,
  room,
  { size = 13, bold, colour = INK, anchor = "middle", halo = 4 } = {},
) {
  const font = { "font-size": size, "font-weight": bold ? 600 : 400, "text-anchor": anchor };
  const edge = { stroke: "white", "stroke-width": halo, "stroke-linejoin": "round" };
  const place = { x, y: y + 0.35 * size, fill: colour, "paint-order": "stroke" };
  return shape("text", { ...font, ...edge, ...place }, fitted(text, room, size, bold)[0]);
}

/** A node whose name is written inside it. */
function pill({ name, onclick }, x, y, room) {
  const size = room < 130 ? 12 : 14;
  const width = Math.max(32, fitted(name, room - 14, size, true)[1] + Math.min(24, room / 7));
  return shape(
    "g",
    { class: "node", onclick },
    shape("title", {}, name),
    shape("rect", { x: x - width / 2, y: y - 16, width, height: 32, rx: 16, fill: INK }),
    words(name, x, y, room - 14, { size, bold: true, colour: "white", halo: 0 }),
  );
}

function line(d, { colour, width = 2, dashed, opacity = 0.75 }) {
  const style = {
    stroke: colour,
    "stroke-width": width,
    "stroke-dasharray": dashed ? "5 4" : "none",
  };
  return shape("path", { d, fill: "none", opacity, ...style });
}

/** Places around an ellipse, for as many of `count` boxes as fit, and the height of a box. */
function placesAround({ width, height }, count) {
  const [across, up] =
    count > 4 ? [0.375 * width, 0.42 * height - 42] : [0.25 * width, 0.38 * height - 42];
  const start = count === 2 ? Math.PI : -Math.PI / 2;
  let length = 0;
  const points = [...Array(720).keys()].map((step) => {
    const angle = start + (step * Math.PI) / 360;
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    // Boxes are clear of each other once they are apart in either direction.
    length += (Math.PI / 360) * Math.max(Math.abs(across * sin) / GROUP_ASPECT, Math.abs(up * cos));
    return { x: width / 2 + across * cos, y: height / 2 + up * sin, length };
  });
  const fitting = Math.min(count, Math.floor(length / GROUP_HEIGHT));
  const at = (place) => points.find((point) => point.length >= (place * length) / fitting);
  return { places: [...Array(fitting).keys()].map(at), room: length / fitting };
}

/** Swap places for as long as that brings strongly tied groups closer. */
function shorten(places, ties) {
  const apart = ({ a, b }) => Math.hypot(places[a].x - places[b].x, places[a].y - places[b].y);
  const cost = () => sum(ties.map((tie) => tie.count * apart(tie)));
  const swap = (a, b) => ([places[a], places[b]] = [places[b], places[a]]);
  for (let best = cost(), before = Infinity; best < before;) {
    before = best;
    for (let a = 0; a < places.length; a++) {
      for (let b = 0; b < a; b++) {
        swap(a, b);
        if (cost() < best) best = cost();
        else swap(a, b);
      }
    }
  }
}

/** A tie's largest parts, as stripes side by side that bend towards the middle. */
function band(from, to, middle, parts, width, opacity) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const normal = { x: (from.y - to.y) / length, y: (to.x - from.x) / length };
  const [x, y] = ["x", "y"].map((axis) => 0.3 * (from[axis] + to[axis]) + 0.4 * middle[axis]);
  const total = sum(parts.map(({ count }) => count));
  let side = -width / 2;
  return parts.map(({ colour, count }) => {
    const own = (width * count) / total;
    const shift = (side += own) - own / 2;
    const [first, bend, last] = [from, { x, y }, to].map(
      (point) => `${point.x + shift * normal.x} ${point.y + shift * normal.y}`,
    );
    return line(`M${first} Q${bend} ${last}`, { colour, width: own, opacity });
  });
}

function ring({ x, y }, radius, parts) {
  const width = Math.max(4, 0.3 * radius);
  const circle = { cx: x, cy: y, r: radius - width / 2, fill: "none", "stroke-width": width };
  const [total, around] = [sum(parts.map(({ count }) => count)), 2 * Math.PI * circle.r];
  let done = 0;
  const arcs = parts.map(({ colour, count }) => {
    const transform = `rotate(${(360 * done) / total - 90} ${x} ${y})`;
    done += count;
    const dashes = `${(around * count) / total} ${around}`;
    return shape("circle", { ...circle, transform, stroke: colour, "stroke-dasharray": dashes });
  });
  const rim = shape("circle", { cx: x, cy: y, r: radius + 2, fill: "white" });
  return [rim, shape("circle", { ...circle, stroke: FADED }), arcs];
}

/**
 * Groups are `{title, about, nodes, parts, onclick}`, the largest first, and ties are
 * `{a, b, count, parts}`, the strongest first. Parts are `{colour, count}`.
 * Returns the picture, and how many of the groups it holds.
 */
function groupsPicture(size, groups, ties, chosen) {
  const { places, room } = placesAround(size, groups.length);
  const among = ties.filter(({ a, b }) => Math.max(a, b) < places.length);
  shorten(places, among);
  const isOwn = ({ a, b }) => a === chosen || b === chosen;
  const drawn = chosen < places.length ? among.filter(isOwn) : among;
  const strongest = Math.min(0.7, 2.4 / Math.sqrt(drawn.length));
  const largest = Math.min(
    0.5 * room - 17,
    size.width / 7.5,
    size.height / (groups.length > 4 ? 13.5 : 9),
  );
  const middle = { x: size.width / 2, y: size.height / 2 };
  // A tie is as wide as its share of the busiest group's links, or a weak one would look strong.
  const most = Math.max(...groups.map(({ parts }) => sum(parts.map(({ count }) => count))));
  const bands = drawn.map(({ a, b, count, parts }) => {
    const least = Math.max(1, (Math.min(6, 110 / drawn.length) * count) / drawn[0].count);
    const width = Math.max(least, Math.min(1.2, (2.5 * count) / most) * largest);
    const opacity = Math.max(0.15, strongest * Math.min(1, (2 * count) / drawn[0].count));
    const title = shape(
      "title",
      {},
      `${groups[a].title} and ${groups[b].title}: ${counted(count, "link")}`,
    );
    return shape(
      "g",
      {},
      title,
      band(places[a], places[b], middle, parts.slice(0, 3), width, opacity),
    );
  });
  const rings = places.map((place, number) => {
    const { title, about, nodes, parts, onclick } = groups[number];
    const radius = Math.max(
      16,
      largest * Math.sqrt(nodes / Math.max(...groups.map((each) => each.nodes))),
    );
    const { x, y } = place;
    const wide = Math.min(
      0.92 * GROUP_ASPECT * room,
      2 * Math.min(x, size.width - x) - 6,
      0.46 * size.width,
    );
    const halo = { cx: x, cy: y, r: radius + 4, fill: "none", stroke: INK, "stroke-width": 2 };
    const small = wide < 110;
    const outside = y < middle.y - 1 ? y - radius - 28 : y + radius + 13; // clear of the bands
    return shape(
      "g",
      { class: "node", onclick },
      shape("title", {}, `${title}: ${counted(nodes, "node")}`),
      ring(place, radius, parts),
      number === chosen && shape("circle", halo),
      words(title, x, outside, wide, { bold: true, size: small ? 11.5 : 13.5 }),
      words(about, x, outside + 15, wide, { size: small ? 10 : 11.5, colour: QUIET }),
      words(thousands(nodes), x, y, 99, { size: Math.min(18, 4 + radius / 3), halo: 2 }),
    );
  });
  return [picture(size, bands.reverse(), rings), places.length];
}

/** The sectors' rows in two columns, with no more than `most` neighbours of each sector. */
function inTwoColumns(sectors, most) {
  const rows = sectors.flatMap((sector) => {
    const left = sector.neighbours.length - most;
    const own = sector.neighbours.slice(0, most).map((neighbour) => ({ sector, neighbour }));
    return [{ sector, heading: true }, ...own, ...(left > 0 ? [{ sector, left }] : []), {}];
  });
  const half = Math.floor(rows.length / 2);
  const starts = [...rows.keys()].filter((at) => at && rows[at].heading);
  const [start] = starts.sort((a, b) => Math.abs(a - half) - Math.abs(b - half));
  if (Math.abs(start - half) <= Math.max(2, half / 4))
    return [rows.slice(0, start - 1), rows.slice(start, -1)];
  if (rows.length < 6) return [[], rows.slice(0, -1)];
  return [
    rows.slice(0, half),
    [{ sector: rows[half].sector, heading: true }, ...rows.slice(half, -1)],
  ];
}

/**
 * A node amid its neighbours. Sectors are `{title, colour, neighbours}`, and a neighbour is
 * `{name, onclick}`, with the `width` of its line and whether that is `dashed`.
 */
function starPicture(size, name, sectors) {
  const [cx, cy] = [size.width / 2, size.height / 2];
  const fitting = Math.floor((size.height - 24) / ROW_HEIGHT.least);
  const longest = (columns) => Math.max(...columns.map(({ length }) => length));
  const kept = sectors.slice(0, Math.floor(fitting / 3));
  let most = 2 * fitting;
  while (most > 1 && longest(inTwoColumns(kept, most)) > fitting) most--;
  const columns = inTwoColumns(kept, most);
  const step = Math.min(ROW_HEIGHT.most, (size.height - 24) / longest(columns));
  const narrow = size.width < 500;
  const reach = size.width * (narrow ? 0.18 : 0.25);
  const [lines, names] = [[], []];
  columns.forEach((rows, column) => {
    const [way, anchor] = column ? [1, "start"] : [-1, "end"];
    rows.forEach(({ sector, heading, neighbour, left }, at) => {
      const y = cy + step * (at - (rows.length - 1) / 2);
      const x = cx + way * reach * (1 - 0.55 * ((y - cy) / cy) ** 2);
      const room = cx - Math.abs(x - cx) - 14;
      const write = (text, look) =>
        words(text, x + 10 * way, y, room, { anchor, size: narrow ? 11.5 : 13, ...look });
      if (heading) {
        const tab = { x: x - 5, y: y - 5, width: 10, height: 10, rx: 2, fill: sector.colour };
        names.push(
          shape("rect", tab),
          write(sector.title, { bold: true, size: narrow ? 12 : 14.5 }),
        );
      } else if (left) {
        names.push(write(`and ${thousands(left)} more`, { colour: QUIET }));
      } else if (neighbour) {
        const bend = (cx + x) / 2;
        lines.push(
          line(`M${cx} ${cy} C${bend} ${cy} ${bend} ${y} ${x} ${y}`, {
            ...sector,
            ...neighbour,
            colour: sector.colour,
          }),
        );
        const dot = {
          cx: x,
          cy: y,
          r: 5,
          fill: neighbour.colour ?? sector.colour,
          stroke: "white",
        };
        const parts = [
          shape("title", {}, neighbour.name),
          shape("circle", dot),
          write(neighbour.name),
        ];
        names.push(shape("g", { class: "node", onclick: neighbour.onclick }, parts));
      }
    });
  });
  const others = counted(sectors.length - kept.length, "smaller set is", "smaller sets are");
  const rest =
    kept.length < sectors.length &&
    words(`${others} not drawn`, cx, size.height - 9, size.width, { size: 11, colour: QUIET });
  return picture(size, lines, names, pill({ name }, cx, cy, 1.55 * reach), rest);
}

/**
 * Two nodes `{name, onclick}`, the link `{title, colour, dashed}` between them, and below it their
 * common neighbours, which also have the `colours` of their two links.
 */
function pairPicture(size, ends, link, common) {
  const cx = size.width / 2;
  const shown = common.slice(0, Math.floor((size.height - 170) / 24));
  const step = Math.min(36, (size.height - 170) / shown.length);
  const top = (size.height - step * shown.length - 30) / 2;
  const [reach, room] = [size.width * 0.33, size.width * 0.32];
  const middle = shown.map(({ name, onclick, colours }, at) => {
    const y = top + 78 + step * at;
    const half = fitted(name, room, 13)[1] / 2 + 10;
    const lines = [-1, 1].map((way, end) => {
      const x = cx + way * reach;
      return line(`M${x} ${top} Q${x} ${y} ${cx + way * half} ${y}`, { colour: colours[end] });
    });
    const box = {
      x: cx - half,
      y: y - 10.5,
      width: 2 * half,
      height: 21,
      rx: 10.5,
      fill: "white",
      stroke: GREY,
    };
    return [
      lines,
      shape(
        "g",
        { class: "node", onclick },
        shape("title", {}, name),
        shape("rect", box),
        words(name, cx, y, room),
      ),
    ];
  });
  const count = `${counted(link.common, "neighbour")} in common`;
  return picture(
    size,
    middle,
    line(`M${cx - reach} ${top} H${cx + reach}`, { ...link, width: 5, opacity: 1 }),
    words(link.title, cx, top - 30, size.width - 20, { bold: true, size: 15 }),
    words(
      shown.length < link.common ? `${shown.length} of ${count}` : count,
      cx,
      top + 46,
      2 * reach,
      { size: 12, colour: QUIET },
    ),
    ends.map((end, at) => pill(end, cx + (2 * at - 1) * reach, top, room)),
  );
}

// Two figures: where the errors of a result lie, and which sizes pass and fail.

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

// One axis of a map: where each edge is drawn, and the first and last edge of what is off.
function mapAxis(edges, isOff, room) {
  const length = Math.min(room, 12 * (edges.length - 1));
  // A block is never too thin to see, though it may be one row of a million.
  const shares = edges.slice(1).map((edge, block) => Math.max((edge - edges[block]) / edges.at(-1), 0.1 / Math.sqrt(edges.length)));
  const total = shares.reduce((sum, share) => sum + share);
  const places = [0];
  for (const share of shares) places.push(places.at(-1) + (length * share) / total);
  const [first, end] = [isOff.indexOf(true), isOff.lastIndexOf(true) + 1];
  // The edges of the errors are labelled first, and the ends of the axis if there is room.
  const ticks = (gap) => [first, end, 0, shares.length].reduce(
    (kept, edge) => (kept.every((other) => Math.abs(places[other] - places[edge]) >= gap) ? [...kept, edge] : kept), []);
  const span = end - first === shares.length ? ":" : `${edges[first]}:${edges[end]}`;
  return { edges, places, length, ticks, span };
}

function levelInWords(level) {
  if (level === ".") return "within the bound";
  if (level === "x") return "NaN, infinite or inexact";
  return level === "9" ? "over 1e8 times the bound" : `up to ${brief(10 ** level)} times the bound`;
}

function errorMap([name, sizes, axes, edges, levels]) {
  const columnIsOff = [...levels[0]].map((_, column) => levels.some((row) => row[column] !== "."));
  const across = mapAxis(edges.at(-1), columnIsOff, 220);
  const down = mapAxis(axes.length > 1 ? edges[0] : [0, 1], levels.map((row) => /[^.]/.test(row)), 150);
  const drawn = axes.length > 1 ? [down, across] : [across];
  const index = (spanOf) => `[${sizes.map((_, axis) => (axes.includes(axis) ? spanOf(drawn[axes.indexOf(axis)]) : ":")).join(", ")}]`;
  const blocks = levels.flatMap((row, y) => [...row].map((level, x) => {
    const place = index((axis) => axis.edges.slice(axis === across ? x : y).slice(0, 2).join(":"));
    const box = { x: across.places[x], y: down.places[y], width: across.places[x + 1] - across.places[x], height: down.places[y + 1] - down.places[y] };
    const look = level === "." ? { class: "within" } : { class: "off", "fill-opacity": Math.min(1, 0.3 + 0.14 * (Number(level) || 9)) };
    return shape("rect", { ...box, ...look }, shape("title", {}, `${place}: ${levelInWords(level)}`));
  }));
  const labels = [
    ...across.ticks(34).map((edge) => shape("text", { x: across.places[edge], y: -5, "text-anchor": "middle" }, String(across.edges[edge]))),
    ...(axes.length > 1 ? down.ticks(10) : []).map((edge) => shape("text", { x: -5, y: down.places[edge] + 4, "text-anchor": "end" }, String(down.edges[edge]))),
  ];
  const where = index((axis) => axis.span);
  const place = /\d/.test(where) ? `lie in ${where}` : "reach every edge";
  const caption = `The errors in ${name} ${place} of shape (${sizes.join(", ")}).`;
  const worst = [...levels.join("")].sort().at(-1);
  const [width, height] = [across.length + 76, down.length + 26];
  const picture = shape("svg", { viewBox: `-52 -18 ${width} ${height}`, width, height, role: "img", "aria-label": caption }, ...blocks, ...labels);
  const key = `Green is within the bound, and a stronger red is further off: ${levelInWords(worst)}.`;
  const sides = axes.length > 1 ? `Axis ${axes[0]} runs down and axis ${axes[1]} across. ` : "";
  return make("figure", { className: "errors" }, picture, make("figcaption", {}, make("p", {}, caption), make("p", { className: "quiet" }, sides + key)));
}

const [STRIP_HEIGHT, MOST_STRIPS] = [38, 12];

// Each size has a strip with a logarithmic axis. Passed cases lie above its line, failed ones below.
function sizePlot(cells) {
  const ran = cells.filter((cell) => isFailure(cell) || cell[MARK] === PASSED);
  const strips = new Map();
  for (const cell of ran) {
    for (const name of Object.keys(data.sizeSets[cell[SIZES]])) {
      if (!strips.has(name)) strips.set(name, []);
      strips.get(name).push(cell);
    }
  }
  const byValue = ([name, having]) => [name, groupBy(having, (cell) => sizeOf(cell, name))];
  const varying = [...strips].map(byValue).filter(([, values]) => values.size > 1).slice(0, MOST_STRIPS);
  if (!varying.length) return null;
  const largest = varying.reduce((most, [, values]) => Math.max(most, [...values.keys()].at(-1)), 2);
  const left = Math.min(160, 22 + 8 * Math.max(...varying.map(([name]) => name.length)));
  const width = Math.min(700, innerWidth - 50) - left;
  // Zero lies one step to the left of 1.
  const xOf = (n) => left + (width * (n ? Math.log2(n) + 1 : 0)) / (Math.log2(largest) + 1);
  const bottom = STRIP_HEIGHT * varying.length;
  const parts = [];
  const step = 2 ** Math.ceil(Math.log2(largest) / (width / 60));
  for (let n = 0; n <= largest; n = n * step || 1) {
    parts.push(shape("line", { x1: xOf(n), x2: xOf(n), y2: bottom }), shape("text", { x: xOf(n), y: bottom + 13, "text-anchor": "middle" }, brief(n)));
  }
  varying.forEach(([name, values], strip) => {
    const y = STRIP_HEIGHT * (strip + 0.5);
    parts.push(shape("line", { x1: left - 8, x2: left + width + 8, y1: y, y2: y }));
    parts.push(shape("text", { class: "name", x: left - 14, y: y + 4, "text-anchor": "end" }, name));
    const taken = new Set();
    for (const [n, alike] of values) {
      for (const [failed, some] of groupBy(alike, isFailure)) {
        // Points that would lie on the same pixels are drawn once.
        if (taken.size === taken.add(`${failed}${Math.round(xOf(n) / 2)}`).size) continue;
        const place = { device: data.panels[some[0][PANEL]].title, test: data.texts[some[0][TEST]], q: `${name}=${n}` };
        const glyph = shape("text", { x: xOf(n), y: y + (failed ? 13 : -3), "text-anchor": "middle" }, failed ? "✗" : "✓");
        const title = shape("title", {}, `${name} = ${n}: ${inWords(some)}`);
        parts.push(shape("a", { class: failed ? "off" : "within", href: `#${withList(place, unfiltered())}`, tabindex: -1 }, title, glyph));
      }
    }
  });
  const caption = `${data.texts[cells[0][TEST]]} by its sizes: ${inWords(ran)}`;
  const picture = shape("svg", { viewBox: `0 0 ${left + width + 26} ${bottom + 18}`, width: left + width + 26, role: "img", "aria-label": caption }, ...parts);
  return make("figure", { className: "plot" }, make("figcaption", { className: "quiet" }, caption), picture);
}

"use strict";
// The report's data, as html.py writes it. These scripts are joined into one, in html.py's order.

const data = JSON.parse(document.getElementById("data").textContent);
// A cell is an array, mostly of indices.
const [TEST, BRACKETS, PANEL, ROW, COLUMN, MARK, RULES, AXES, REASON, BOUND, SECONDS, ARITHMETIC, SIZES] = Array(13).keys();
// Only a cell with a failure has these, and only one that was not excused has the last two.
const [STORIES, WHERE, SEED, RERUN, SHRUNK, GROUP, RANK] = [...Array(7).keys()].map((n) => SIZES + 1 + n);
const markNamed = (word) => data.marks.findIndex((mark) => mark.word === word);
const [NOT_RUN, PASSED] = ["not run", "passed"].map(markNamed);

const number = (value) => value.toLocaleString("en");
const idOf = (cell) => data.texts[cell[TEST]] + data.texts[cell[BRACKETS]];
const isFailure = (cell) => cell[MARK] < NOT_RUN;
const brief = (value) => (value < 1e5 ? number(value) : value.toExponential(1).replace(/(\.0)?e\+/, "e"));

// The lengths of a named size: none if the cell lacks it, and several if it holds for several axes.
const lengthsIn = (sizes, name) => (Object.hasOwn(sizes, name) ? [sizes[name]].flat() : []);
const sizeOf = (cell, name) => Math.max(0, ...lengthsIn(data.sizeSets[cell[SIZES]], name));

// `by` is a field, or a function of the cell. The groups are in the order of their keys.
function groupBy(cells, by) {
  const groups = new Map();
  for (const cell of cells) {
    const key = typeof by === "number" ? cell[by] : by(cell);
    const group = groups.get(key);
    if (group) group.push(cell);
    else groups.set(key, [cell]);
  }
  return new Map([...groups].sort((a, b) => a[0] - b[0]));
}

function inWords(cells) {
  const marks = [...groupBy(cells, MARK)];
  return marks.map(([mark, alike]) => `${number(alike.length)} ${data.marks[mark].word}`).join(", ");
}

function share(multiple) {
  if (multiple >= 1e300) return "an infinite error";
  if (multiple > 1) return `${brief(multiple)} times the bound`;
  return `${multiple > 0 && multiple < 0.01 ? "under 1" : Math.round(100 * multiple)}% of the bound`;
}

// Each rule of these cells with how many it holds, and in which panels; the largest first.
function rulesOf(cells) {
  const uses = new Map();
  for (const [set, alike] of groupBy(cells, RULES)) {
    for (const index of data.ruleSets[set]) {
      if (!uses.has(index)) uses.set(index, { rule: data.rules[index], count: 0, panels: new Set() });
      const use = uses.get(index);
      use.count += alike.length;
      for (const cell of alike) use.panels.add(cell[PANEL]);
    }
  }
  return [...uses.values()].sort((a, b) => b.count - a.count);
}

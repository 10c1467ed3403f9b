"use strict";
// The report's data, as html.py writes it. These scripts are joined into one, in html.py's order.

const data = JSON.parse(document.getElementById("data").textContent);
// A cell is an array, mostly of indices. Only a cell with a failure has the last four.
const [TEST, BRACKETS, PANEL, ROW, COLUMN, MARK, RULES, AXES, REASON, BOUND, SECONDS, ARITHMETIC, ERROR, WHERE, SEED, RERUN] =
  Array(16).keys();
const markNamed = (word) => data.marks.findIndex((mark) => mark.word === word);
const [NOT_RUN, PASSED] = ["not run", "passed"].map(markNamed);

const number = (value) => value.toLocaleString("en");
const idOf = (cell) => data.texts[cell[TEST]] + data.texts[cell[BRACKETS]];

function groupBy(cells, field) {
  const groups = new Map();
  for (const cell of cells) {
    const group = groups.get(cell[field]);
    if (group) group.push(cell);
    else groups.set(cell[field], [cell]);
  }
  return new Map([...groups].sort((a, b) => a[0] - b[0]));
}

function inWords(cells) {
  const marks = [...groupBy(cells, MARK)];
  return marks.map(([mark, alike]) => `${number(alike.length)} ${data.marks[mark].word}`).join(", ");
}

function share(multiple) {
  if (multiple >= 1e300) return "an infinite error";
  if (multiple > 1) return `${multiple} times the bound`;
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

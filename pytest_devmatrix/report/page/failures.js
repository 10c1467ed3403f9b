// Failures: their texts, and the groups into which like ones are folded.

function describeStory(index) {
  const [label, text, map] = data.stories[index];
  return make(
    "div",
    { className: "story" },
    label && make("p", { className: "label" }, data.texts[label]),
    make("pre", {}, data.texts[text]),
    map && errorMap(data.errorMaps[map]),
  );
}

// A sentence marks code with backquotes.
function withCode(sentence) {
  return sentence.split("`").map((part, at) => (at % 2 ? make("code", {}, part) : part));
}

// The groups of like failures among these cells, each with its cells in the group's own order.
function groupsOf(cells) {
  const groups = [...groupBy(cells.filter(isFailure), GROUP)].map(([index, alike]) => {
    alike.sort((a, b) => a[RANK] - b[RANK]);
    const { condition, smallest } = data.groups[index];
    // Another dtype's smallest call stands in if none of these cells has its own.
    return { cells: alike, condition, smallest: alike[0][RANK] < data.groups[index].shrunk ? alike[0][SHRUNK] : smallest };
  });
  return groups.sort((a, b) => !a.smallest - !b.smallest || a.cells[0][MARK] - b.cells[0][MARK] || b.cells.length - a.cells.length);
}

function findingsOf({ condition, smallest }) {
  return [
    smallest && make("pre", { className: "smallest" }, data.texts[smallest]),
    condition && make("p", { className: "condition" }, ...withCode(condition)),
  ];
}

function describeGroup(group, plot) {
  const [first, ...others] = group.cells;
  const describe = (cell) => describeCell(cell, group.smallest);
  const list = make("div", {});
  const folded = make("details", { className: "alike" }, make("summary", {}, `${number(others.length)} more like it`), list);
  folded.addEventListener("toggle", () => appendInPages(list, others, describe), { once: true });
  return make("div", { className: "group" }, ...findingsOf(group), describe(first), others.length && folded, plot);
}

// The main page has a line for each group of which more is known than its error.
function drawFindings(cells) {
  const groups = groupsOf(cells).filter((group) => group.smallest || group.condition);
  const list = make("div", {});
  byId("failures").hidden = !groups.length;
  byId("failures").replaceChildren(make("h2", {}, "What fails"), list);
  function line(group) {
    const [cell] = group.cells;
    const place = { device: data.panels[cell[PANEL]].title, op: data.rows[cell[ROW]], test: data.texts[cell[TEST]] };
    const link = button("link", () => go(withList(place, unfiltered())), place.test);
    const about = [cell[ROW] < data.ops && place.op, place.device, inWords(group.cells)].filter(Boolean).join(" · ");
    // Groups may share a test and a condition, and differ only in their errors.
    const [story] = cell[STORIES];
    const error = !group.smallest && story !== undefined && make("p", { className: "quiet" }, data.texts[data.stories[story][1]].split("\n", 1)[0]);
    return make("div", { className: "finding-of" }, make("p", {}, link, make("span", { className: "quiet" }, ` ${about}`)), error, ...findingsOf(group));
  }
  appendInPages(list, groups, line, list, 4);
}

// The view is the URL's fragment, and nothing else: #outcome=failed&q=nan&show=&show.op=lu
// `show` opens the list of cells, and each `show.NAME` narrows that list as the filter NAME would.
// `sort` orders the list by size.
// It holds names, never positions, so a link also works on the next night's report.

const SHOW = "show";
const inList = (key) => key === SHOW || key.startsWith(`${SHOW}.`);
const currentView = () => new URLSearchParams(location.hash.slice(1));

function changed(view, changes) {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) next.delete(key);
    else next.set(key, value);
  }
  return next;
}

const unfiltered = () => changed("", { theme: currentView().get("theme") });

function withList(narrowing, view = withoutList()) {
  view.set(SHOW, "");
  for (const [key, value] of Object.entries(narrowing)) view.set(`${SHOW}.${key}`, value);
  return view;
}

function withoutList() {
  return new URLSearchParams([...currentView()].filter(([key]) => !inList(key)));
}

function go(view, { replace = false } = {}) {
  if (String(view) === String(currentView())) return;
  const url = Object.assign(new URL(location), { hash: String(view) });
  history[replace ? "replaceState" : "pushState"](null, "", url);
  render();
}

// A filter has the names that it offers, and turns one of them into a test of a cell.
// It may accept more: a device's panel gains its job's name once a second job has that device.
function filterOn(field, table, namesOf, acceptedOf = namesOf) {
  const used = new Set(data.cells.map((cell) => cell[field]));
  return {
    names: [...new Set(table.flatMap((item, index) => (used.has(index) ? namesOf(item) : [])))],
    test(name) {
      const hits = table.map((item) => acceptedOf(item).includes(name));
      return (cell) => hits[cell[field]];
    },
  };
}

const FILTERS = new Map([
  ["device", filterOn(PANEL, data.panels, (panel) => [panel.title], (panel) => panel.names)],
  ["outcome", filterOn(MARK, data.marks, (mark) => [mark.word])],
  ["op", filterOn(ROW, data.rows, (row) => [row])],
  ["dtype", filterOn(COLUMN, data.columns, (column) => [column])],
  ["rule", filterOn(RULES, data.ruleSets, (set) => set.map((rule) => data.rules[rule].id))],
]);
for (const axis of [...new Set(data.axisSets.flatMap(Object.keys))].sort()) {
  const filter = filterOn(AXES, data.axisSets, (axes) => (Object.hasOwn(axes, axis) ? [axes[axis]] : []));
  filter.names.sort(new Intl.Collator("en", { numeric: true }).compare);
  FILTERS.set(`axis.${axis}`, filter);
}

function testFor([key, value]) {
  if (key === "q") return searchFor(value);
  if (key === "cell") return (cell) => idOf(cell) === value;
  if (key === "test") return (cell) => data.texts[cell[TEST]] === value;
  return FILTERS.get(key)?.test(value);
}

function matching(cells, pairs) {
  const tests = pairs.map(testFor).filter(Boolean);
  return tests.length ? cells.filter((cell) => tests.every((test) => test(cell))) : cells;
}

// The list of cells that opens beside the maps.

function describeRule({ rule, count }) {
  const head = make("p", {}, make("b", {}, rule.id), ` · ${rule.effect} · ${number(count)} here`);
  return make("div", { className: "rule" }, head, make("p", {}, rule.reason, ruleSource(rule)));
}

function rerunBox(command) {
  const code = make("code", {}, command);
  const copy = button("", () => {
    // A page that is served without TLS has no clipboard; there the command is left selected.
    getSelection().selectAllChildren(code);
    const say = (text) => () => (copy.textContent = text);
    navigator.clipboard?.writeText(command).then(say("Copied"), say("Selected"));
  }, "Copy");
  copy.onblur = () => (copy.textContent = "Copy");
  return make("div", { className: "rerun" }, code, copy);
}

// `above` is the smallest call that the list has just shown, which the cell does not repeat.
function describeCell(cell, above) {
  const text = (field) => data.texts[cell[field]];
  const [mark, device] = [data.marks[cell[MARK]], data.panels[cell[PANEL]].title];
  const sizes = Object.entries(data.sizeSets[cell[SIZES]]).map(([name, size]) => `${name}=${[size].flat().join("×")}`);
  const stories = make("div", {});
  appendInPages(stories, cell[STORIES] ?? [], describeStory);
  const facts = [
    device,
    sizes.join(" "),
    text(WHERE),
    text(SEED) && `seed ${text(SEED)}`,
    cell[BOUND] !== null && share(cell[BOUND]),
    text(ARITHMETIC),
    cell[SECONDS] && `${cell[SECONDS]} s`,
    ...data.ruleSets[cell[RULES]].map((rule) => data.rules[rule].id),
  ];
  const href = `#${withList({ device, cell: idOf(cell) })}`;
  return make(
    "div",
    { className: "cell" },
    make("span", { className: `badge ${mark.look}` }, `${mark.glyph} ${mark.word}`),
    make("code", { className: "id" }, idOf(cell)),
    make("p", { className: "quiet" }, `${facts.filter(Boolean).join(" · ")} · `, make("a", { href, title: "This cell alone" }, "link")),
    text(REASON) && make("p", { className: "reason" }, text(REASON)),
    cell[SHRUNK] !== above && text(SHRUNK) && make("pre", { className: "smallest" }, text(SHRUNK)),
    stories,
    text(RERUN) && rerunBox(text(RERUN)),
  );
}

const testOf = (cell) => `${cell[PANEL]} ${cell[ROW]} ${cell[TEST]}`;
const MOST_PLOTS = 3;
const ALL_SIZES = "size";
let cellsOfTests;

// A plot has the cases of the whole test, since the list may hold only those that failed.
function plotOf(cell, listed) {
  cellsOfTests ??= groupBy(data.cells, testOf);
  const dtypes = new Set(listed.get(testOf(cell)).map((each) => each[COLUMN]));
  return sizePlot(cellsOfTests.get(testOf(cell)).filter((each) => dtypes.has(each[COLUMN])));
}

// Each item of the list is a function that makes its element, once the item is to be shown.
function worstFirst(cells) {
  const [listed, plotted] = [groupBy(cells, testOf), new Set()];
  const isFirstOfItsTest = (cell) => plotted.size < plotted.add(testOf(cell)).size;
  const groups = groupsOf(cells).map((group) => {
    const hasPlot = isFirstOfItsTest(group.cells[0]);
    return () => describeGroup(group, hasPlot && plotOf(group.cells[0], listed));
  });
  const tests = listed.size <= MOST_PLOTS ? [...listed.values()].map(([cell]) => cell) : [];
  const plots = tests.filter(isFirstOfItsTest).map((cell) => plotOf(cell, listed)).filter(Boolean);
  const others = cells.filter((cell) => !isFailure(cell)).sort((a, b) => a[MARK] - b[MARK] || b[BOUND] - a[BOUND]);
  return [...groups, ...plots.map((plot) => () => plot), ...others.map((cell) => () => describeCell(cell))];
}

// `order` is "size" for the product of all sizes, or "size.m" for one. Cells without it come last.
function smallestFirst(cells, order) {
  const keys = data.sizeSets.map((sizes) => {
    const lengths = order === ALL_SIZES ? Object.values(sizes).flat() : lengthsIn(sizes, order.slice(ALL_SIZES.length + 1));
    return lengths.length ? lengths.reduce((product, n) => product * n) : Number.MAX_VALUE;
  });
  const sorted = [...cells].sort((a, b) => keys[a[SIZES]] - keys[b[SIZES]] || a[MARK] - b[MARK]);
  return sorted.map((cell) => () => describeCell(cell));
}

// Returns the order that is in force: a link may name a size that these cells lack.
function offerOrders(cells, wanted) {
  const names = new Set([...groupBy(cells, SIZES).keys()].flatMap((set) => Object.keys(data.sizeSets[set])));
  const bySize = [...names].map((name) => [`${ALL_SIZES}.${name}`, `by ${name}`]);
  const orders = new Map([["", "worst first"], ...(names.size ? [[ALL_SIZES, "smallest first"], ...bySize] : [])]);
  byId("sorting").hidden = !names.size;
  byId("sort").replaceChildren(...[...orders].map(([value, words]) => make("option", { value }, words)));
  return (byId("sort").value = orders.has(wanted) ? wanted : "");
}

function showCells(title, cells, wantedOrder) {
  const [rules, list] = [make("div", {}), make("div", {})];
  const uses = rulesOf(cells);
  const summary = make("summary", {}, `Rules (${number(uses.length)})`);
  const folded = make("details", { open: uses.length < 5, hidden: !uses.length }, summary, rules);
  const counts = make("p", { className: "quiet" }, inWords(cells) || "No cell matches.");
  byId("detail-title").textContent = title;
  byId("detail-body").replaceChildren(counts, folded, list);
  appendInPages(rules, uses, describeRule);
  const order = offerOrders(cells, wantedOrder);
  appendInPages(list, order ? smallestFirst(cells, order) : worstFirst(cells), (item) => item());
  const isSorting = document.activeElement === byId("sort");
  if (!byId("detail").open) byId("detail").showModal();
  if (!isSorting) byId("close").focus();
  byId("detail").scrollTop = 0;
}

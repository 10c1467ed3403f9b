// The totals, the heat maps and the table of rules.

function drawTotals(cells, unnamed) {
  const totals = [...groupBy(cells, MARK)].map(([index, alike]) => {
    const { word, glyph, look } = data.marks[index];
    return button(look, () => go(withList({ outcome: word })), `${glyph} ${number(alike.length)} ${word}`);
  });
  if (unnamed) totals.unshift(make("span", { className: "missing" }, `? ${number(unnamed)} not run, in lost shards`));
  byId("totals").replaceChildren(...totals);
}

function square(place, cells) {
  const marks = [...groupBy(cells, MARK)];
  const text = marks.map(([mark, alike]) => data.marks[mark].glyph + number(alike.length)).join(" ");
  const element = button(`square ${data.marks[marks[0][0]].look}`, () => go(withList(place)), text);
  element.tabIndex = -1;
  element.title = `${Object.values(place).join(" · ")}: ${inWords(cells)}`;
  const measured = cells.filter((cell) => cell[MARK] === PASSED && cell[BOUND] !== null);
  if (measured.length) {
    const worst = measured.reduce((largest, cell) => Math.max(largest, cell[BOUND]), 0);
    element.appendChild(make("i", {})).style.width = `${Math.min(100, 100 * worst)}%`;
    element.title += `; at worst ${share(worst)}`;
  }
  element.setAttribute("aria-label", element.title);
  return element;
}

// A map is one stop for the Tab key, and the arrow keys move between its squares.
function steerByKeys(body) {
  let stop = body.querySelector(".square");
  stop.tabIndex = 0;
  body.addEventListener("focusin", ({ target }) => {
    stop.tabIndex = -1;
    stop = Object.assign(target, { tabIndex: 0 });
  });
  body.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [here, row] = [event.target, event.target.closest("tr")];
    const across = [...row.querySelectorAll(".square")];
    const column = (tile) => tile.parentElement.cellIndex;
    const distance = (tile) => Math.abs(column(tile) - column(here));
    const nearestIn = (other) => [...(other?.querySelectorAll(".square") ?? [])].sort((a, b) => distance(a) - distance(b))[0];
    const targets = {
      ArrowLeft: across[across.indexOf(here) - 1],
      ArrowRight: across[across.indexOf(here) + 1],
      ArrowUp: nearestIn(row.previousElementSibling),
      ArrowDown: nearestIn(row.nextElementSibling),
      Home: across[0],
      End: across.at(-1),
    };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    targets[event.key]?.focus();
  };
}

function heatMap(panel, cells, className) {
  const columns = [...groupBy(cells, COLUMN).keys()];
  const heads = columns.map((column) => make("th", { scope: "col" }, make("span", {}, data.columns[column])));
  const body = make("tbody", {});
  const table = make("table", { className }, make("thead", {}, make("tr", {}, make("td", {}), ...heads)), body);
  const frame = make("div", { className: "scroll" }, table);
  const map = make("div", {}, frame);
  function row([at, inRow]) {
    const squares = groupBy(inRow, COLUMN);
    const tiles = columns.map((column) => {
      const place = { device: panel.title, op: data.rows[at], dtype: data.columns[column] };
      return make("td", {}, squares.has(column) && square(place, squares.get(column)));
    });
    return make("tr", {}, make("th", { scope: "row" }, make("div", {}, ...breakable(data.rows[at]))), ...tiles);
  }
  const rows = [...groupBy(cells, ROW)];
  if (rows.length > AT_A_TIME) {
    // The rows behind "Show more" must not be the bad ones.
    const bad = new Set(cells.filter((cell) => cell[MARK] <= NOT_RUN).map((cell) => cell[ROW]));
    rows.sort((a, b) => bad.has(b[0]) - bad.has(a[0]));
  }
  appendInPages(body, rows, row, frame);
  steerByKeys(body);
  return map;
}

// Files follow the ops among the rows. They have a map of their own, since paths are wide.
function panelSection([index, cells]) {
  const panel = data.panels[index];
  const ofOps = cells.filter((cell) => cell[ROW] < data.ops);
  const ofFiles = cells.filter((cell) => cell[ROW] >= data.ops);
  const about = [panel.assumed && "assumed, not run", panel.facts, inWords(cells)];
  return make(
    "section",
    { className: panel.assumed ? "profile" : "" },
    make("h2", {}, panel.title),
    make("p", { className: "quiet" }, about.filter(Boolean).join(" · ")),
    ofOps.length && heatMap(panel, ofOps, "map"),
    ofFiles.length && heatMap(panel, ofFiles, "map files"),
  );
}

function drawRules(cells) {
  const [body, frame] = ["tbody", ".scroll"].map((part) => byId("rules").querySelector(part));
  const uses = rulesOf(cells);
  byId("rules").hidden = !uses.length;
  byId("rules").querySelector(".more")?.remove();
  body.replaceChildren();
  function row({ rule, count, panels }) {
    return make(
      "tr",
      {},
      make("td", {}, button("link", () => go(withList({ rule: rule.id })), rule.id)),
      make("td", {}, rule.effect),
      make("td", { className: "number" }, number(count)),
      make("td", {}, [...panels].map((panel) => data.panels[panel].title).join(", ")),
      make("td", {}, rule.reason, ruleSource(rule)),
    );
  }
  appendInPages(body, uses, row, frame);
}

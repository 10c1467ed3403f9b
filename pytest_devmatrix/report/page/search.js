// A cell matches if each word, or "quoted phrase", is somewhere in what the page says of it.
// A word such as m>16 or k=128 also matches the cells with such a size.

let searchable;

function buildSearchable() {
  const lower = (text) => text.toLowerCase();
  const rules = data.rules.map((rule) => lower(`${rule.id}\n${rule.reason}\n${rule.link ?? ""}`));
  const texts = data.texts.map(lower);
  return {
    ids: new Map(data.cells.map((cell) => [cell, texts[cell[TEST]] + texts[cell[BRACKETS]]])),
    texts,
    rules,
    sizeNames: [...new Set(data.sizeSets.flatMap(Object.keys))],
    rows: data.rows.map(lower),
    columns: data.columns.map(lower),
    panels: data.panels.map((panel) => lower(panel.title)),
    axes: data.axisSets.map((axes) => lower(Object.entries(axes).map((pair) => pair.join("=")).join("\n"))),
  };
}

const COMPARISONS = new Map([
  ["=", (a, b) => a === b], ["==", (a, b) => a === b], ["!=", (a, b) => a !== b],
  ["<", (a, b) => a < b], ["<=", (a, b) => a <= b], [">", (a, b) => a > b], [">=", (a, b) => a >= b],
]);

// Returns a test of the cells if the term compares a size that the report has, and else nothing.
function searchForSize(term) {
  const [, typed, sign, limit] = term.match(/^(.+?)([<>!=]=|[<>=])(\d+)$/) ?? [];
  const names = searchable.sizeNames.filter((name) => name.toLowerCase() === typed);
  if (!names.length) return null;
  const holds = (n) => COMPARISONS.get(sign)(n, Number(limit));
  const hits = data.sizeSets.map((sizes) => names.some((name) => lengthsIn(sizes, name).some(holds)));
  // An axis may have the name of a size, as ndim does beside a parameter of that name.
  const axes = searchable.axes.map((text) => text.split("\n").includes(term));
  return (cell) => hits[cell[SIZES]] || axes[cell[AXES]];
}

function searchForTerm(term) {
  const hits = (table) => searchable[table].map((text) => text.includes(term));
  const [texts, rules, rows, columns, panels, axes] = ["texts", "rules", "rows", "columns", "panels", "axes"].map(hits);
  const ruleSets = data.ruleSets.map((set) => set.some((rule) => rules[rule]));
  // From the start of a word, or "passed" would find "xpassed".
  const marks = data.marks.map((mark) => ` ${mark.word}`.includes(` ${term}`));
  const isInStory = (index) => data.stories[index].slice(0, 2).some((text) => texts[text]);
  return (cell) =>
    marks[cell[MARK]] || rows[cell[ROW]] || columns[cell[COLUMN]] || panels[cell[PANEL]] ||
    axes[cell[AXES]] || ruleSets[cell[RULES]] || texts[cell[REASON]] ||
    (cell.length > STORIES && (cell[STORIES].some(isInStory) || texts[cell[WHERE]] || texts[cell[SHRUNK]])) ||
    searchable.ids.get(cell).includes(term);
}

function searchFor(query) {
  searchable ??= buildSearchable();
  const words = query.toLowerCase().matchAll(/"([^"]+)"|[^\s"<>!=]+\s*(?:[<>!=]=|[<>=])\s*\d+(?!\S)|\S+/g);
  const tests = [...words].flatMap(([word, phrase]) => {
    if (phrase) return searchForTerm(phrase);
    return searchForSize(word.replace(/\s/g, "")) ?? word.split(/\s+/).map(searchForTerm);
  });
  return (cell) => tests.every((test) => test(cell));
}

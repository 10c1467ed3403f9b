// A cell matches if each word, or "quoted phrase", is somewhere in what the page says of it.

let searchable;

function buildSearchable() {
  const lower = (text) => text.toLowerCase();
  const rules = data.rules.map((rule) => lower(`${rule.id}\n${rule.reason}\n${rule.link ?? ""}`));
  const texts = data.texts.map(lower);
  return {
    ids: new Map(data.cells.map((cell) => [cell, texts[cell[TEST]] + texts[cell[BRACKETS]]])),
    texts,
    rules,
    rows: data.rows.map(lower),
    columns: data.columns.map(lower),
    panels: data.panels.map((panel) => lower(panel.title)),
    axes: data.axisSets.map((axes) => lower(Object.entries(axes).map((pair) => pair.join("=")).join("\n"))),
  };
}

function searchForTerm(term) {
  const hits = (table) => searchable[table].map((text) => text.includes(term));
  const [texts, rules, rows, columns, panels, axes] = ["texts", "rules", "rows", "columns", "panels", "axes"].map(hits);
  const ruleSets = data.ruleSets.map((set) => set.some((rule) => rules[rule]));
  // From the start of a word, or "passed" would find "xpassed".
  const marks = data.marks.map((mark) => ` ${mark.word}`.includes(` ${term}`));
  return (cell) =>
    marks[cell[MARK]] || rows[cell[ROW]] || columns[cell[COLUMN]] || panels[cell[PANEL]] ||
    axes[cell[AXES]] || ruleSets[cell[RULES]] || texts[cell[REASON]] ||
    (cell.length > ERROR && (texts[cell[ERROR]] || texts[cell[WHERE]])) ||
    searchable.ids.get(cell).includes(term);
}

function searchFor(query) {
  searchable ??= buildSearchable();
  const terms = [...query.toLowerCase().matchAll(/"([^"]+)"|\S+/g)].map((match) => match[1] ?? match[0]);
  const tests = terms.map(searchForTerm);
  return (cell) => tests.every((test) => test(cell));
}

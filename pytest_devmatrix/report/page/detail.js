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

function describeCell(cell) {
  const text = (field) => data.texts[cell[field]];
  const [mark, device] = [data.marks[cell[MARK]], data.panels[cell[PANEL]].title];
  const facts = [
    device,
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
    text(ERROR) && make("pre", {}, text(ERROR)),
    text(RERUN) && rerunBox(text(RERUN)),
  );
}

function showCells(title, cells) {
  const [rules, list] = [make("div", {}), make("div", {})];
  const uses = rulesOf(cells);
  const summary = make("summary", {}, `Rules (${number(uses.length)})`);
  const folded = make("details", { open: uses.length < 5, hidden: !uses.length }, summary, rules);
  const counts = make("p", { className: "quiet" }, inWords(cells) || "No cell matches.");
  byId("detail-title").textContent = title;
  byId("detail-body").replaceChildren(counts, folded, list);
  appendInPages(rules, uses, describeRule);
  appendInPages(list, [...cells].sort((a, b) => a[MARK] - b[MARK] || b[BOUND] - a[BOUND]), describeCell);
  if (!byId("detail").open) byId("detail").showModal();
  byId("close").focus();
  byId("detail").scrollTop = 0;
}

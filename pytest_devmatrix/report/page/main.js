// The controls change the URL, and render() makes the page say what the URL does.

const selects = new Map();
let drawn = { filters: null, cells: [] };
let waitingSearch;

function addSelect(key, filter) {
  const label = key.replace(/^axis\./, "");
  const select = make("select", { name: label, autocomplete: "off" }, make("option", { value: "" }, "all"));
  for (const name of filter.names) select.append(make("option", { value: name }, name));
  select.onchange = () => go(changed(currentView(), { [key]: select.selectedIndex ? select.value : null }));
  byId("selects").append(make("label", {}, key === "op" ? "op or file" : label, select));
  selects.set(key, select);
}

function showInControls(view) {
  clearTimeout(waitingSearch);
  byId("search").value = view.get("q") ?? "";
  for (const [key, select] of selects) {
    const [name, { names }] = [view.get(key), FILTERS.get(key)];
    // A link may name what this report lacks. That still shows, and matches nothing.
    select.length = names.length + 1;
    if (name !== null && !names.includes(name)) select.append(make("option", { value: name }, name));
    select.selectedIndex = name === null ? 0 : names.indexOf(name) + 1 || names.length + 1;
    select.classList.toggle("set", name !== null);
    select.parentElement.hidden = name === null && names.length < (key === "rule" ? 1 : 2);
  }
  const count = [...selects.keys()].filter((key) => view.has(key)).length;
  byId("fold").textContent = count ? `Filters (${count})` : "Filters";
}

function draw(cells, isFiltered) {
  drawTotals(cells, isFiltered ? 0 : data.unnamed);
  byId("list").textContent = `List ${number(cells.length)} ${cells.length === 1 ? "cell" : "cells"}`;
  byId("narrowed").hidden = !isFiltered;
  byId("matches").textContent = isFiltered ? `${number(cells.length)} of ${number(data.cells.length)} cells match.` : "";
  byId("panels").replaceChildren(...[...groupBy(cells, PANEL)].map(panelSection));
  if (!cells.length) byId("panels").append(make("p", {}, "No cell matches."));
  drawRules(cells);
}

function render() {
  const view = currentView();
  if (!view.has(SHOW)) byId("detail").close();
  document.documentElement.dataset.theme = view.get("theme") ?? "";
  showInControls(view);
  // The maps are kept while the filters are, so that closing a list gives its square the focus.
  const pairs = [...view].filter(([key]) => key === "q" || FILTERS.has(key));
  const filters = JSON.stringify(pairs);
  if (filters !== drawn.filters) {
    drawn = { filters, cells: matching(data.cells, pairs) };
    draw(drawn.cells, pairs.length > 0);
  }
  if (view.has(SHOW)) {
    const narrowing = [...view].filter(([key]) => key !== SHOW && inList(key));
    const title = narrowing.map(([, value]) => value).join(" · ") || "Matching cells";
    showCells(title, matching(drawn.cells, narrowing.map(([key, value]) => [key.slice(SHOW.length + 1), value])), view.get("sort"));
  }
}

function setUpSearch() {
  const box = byId("search");
  // One spell of typing is one step for the Back button.
  let typed = null;
  function apply() {
    const before = location.href;
    go(changed(currentView(), { q: box.value || null }), { replace: typed === before });
    if (location.href !== before) typed = location.href;
  }
  box.oninput = () => {
    clearTimeout(waitingSearch);
    waitingSearch = setTimeout(apply, 120);
  };
  box.onblur = () => {
    apply();
    typed = null;
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    apply();
    go(withList({}));
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === box || byId("detail").open) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}

function setUpButtons() {
  const dialog = byId("detail");
  const close = () => go(withoutList());
  byId("list").onclick = () => go(withList({}));
  byId("sort").onchange = () => go(changed(currentView(), { sort: byId("sort").value || null }));
  byId("close").onclick = dialog.oncancel = close;
  dialog.onclick = (event) => {
    if (event.target === dialog && event.clientX < dialog.getBoundingClientRect().left) close();
  };
  byId("clear").onclick = () => {
    go(unfiltered());
    byId("list").focus();
  };
  byId("fold").onclick = () => (byId("fold").ariaExpanded = byId("selects").classList.toggle("open"));
  byId("theme").onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const theme = (currentView().get("theme") ?? system) === "dark" ? "light" : "dark";
    go(changed(currentView(), { theme }), { replace: true });
  };
}

for (const [key, filter] of FILTERS) addSelect(key, filter);
for (const list of document.querySelectorAll("[data-finding]")) listOf(list, data.findings[list.dataset.finding]);
listOf(byId("nowhere").querySelector("ul"), data.nowhere);
drawFindings(data.cells);
setUpSearch();
setUpButtons();
addEventListener("popstate", render);
addEventListener("pageshow", () => showInControls(currentView()));
render();

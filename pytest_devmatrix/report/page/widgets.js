// Elements that several parts of the page use.

const AT_A_TIME = 100;
const byId = (id) => document.getElementById(id);

// Strings become text nodes: nothing from a results file is ever parsed as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function button(className, onclick, ...children) {
  return make("button", { type: "button", className, onclick }, ...children);
}

// Long lists grow on request, which keeps the page quick at any size. The button follows `frame`.
function appendInPages(parent, items, render, frame = parent, atFirst = AT_A_TIME) {
  let shown = 0;
  const more = button("more", () => {
    const [first] = showMore();
    const target = first.querySelector(".square, .link") ?? Object.assign(first, { tabIndex: -1 });
    target.focus();
  });
  function showMore() {
    const added = items.slice(shown, (shown += shown ? AT_A_TIME : atFirst)).map(render);
    parent.append(...added);
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
    else frame.after(more);
    return added;
  }
  showMore();
}

function listOf(element, texts) {
  appendInPages(element, texts, (text) => make("li", {}, make("code", {}, text)));
}

function ruleSource(rule) {
  const link = rule.address ? make("a", { href: rule.address, rel: "noreferrer" }, rule.link) : rule.link;
  return make("span", { className: "quiet" }, ` ${rule.where}`, link && " · ", link);
}

// A path may wrap after each slash.
function breakable(text) {
  return text.split(/(?<=\/)/).flatMap((part) => [part, make("wbr", {})]);
}

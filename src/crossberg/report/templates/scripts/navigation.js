// Shows the view that the URL names, and connects the engine picker and the search box to the URL.

const main = document.querySelector("main");
const searchBox = document.getElementById("search");
const engineCheckboxes = [...document.querySelectorAll("#picker input")];
const viewRenderers = new Map([
  ...["answer", "matrix", "pairs"].map((view) => [view, (_, selection) => parseHtml(selection.views[view])]),
  ...["stack", "terms"].map((view) => [view, () => document.getElementById(`${view}-view`).content.cloneNode(true)]),
  ["findings", renderFindingsView],
  ["capability", renderCapabilityView],
  ["feature", renderFeatureView],
  ["cells", renderCellsView],
  ["cell", renderCellView],
]);

// A visit is a history entry's element, scroll offset and focus. Back and Forward restore all three.
const MAX_VISITS = 50;
const visits = new Map();
let currentVisit;
let renderCount = 0;

/** Return the engines that `parameter` names, in the run's order. Unknown names come last. */
function parseEngines(parameter) {
  const names = parameter ? parameter.split(",").map((name) => name.trim()) : data.preselected;
  return [...new Set([...data.engines.filter((engine) => names.includes(engine)), ...names])];
}

const formatEngines = (engines) => (engines.join() === data.preselected.join() ? "" : engines.join());
const getSearchView = (view) => (["cells", "cell", "feature"].includes(view) ? "cells" : "findings");

function renderMissingSelection(engines) {
  const unknown = engines.filter((engine) => !data.engines.includes(engine));
  if (unknown.length) return renderHeading(`This run has no engine ${unknown.join(", ")}. Select engines above.`);
  return [
    renderHeading("This page has no answer for these engines"),
    createElement("p", {}, "It has one for each engine, each pair, and all of them. To render this selection:"),
    createElement("pre", {}, `crossberg report RUN --engines ${engines.join()} --out report.html`),
  ];
}

async function renderView({ view, parameters }, engines) {
  const selection = await loadSelection(engines);
  const render = viewRenderers.get(view) ?? viewRenderers.get("answer");
  const element = createElement("div", {}, selection ? await render(parameters, selection) : renderMissingSelection(engines));
  for (const link of element.querySelectorAll("a[href^='#']")) {
    const route = parseRoute(link.hash);
    link.href = formatFragment(route.view, { engines: formatEngines(engines), ...route.parameters });
  }
  element.querySelector("h2").tabIndex = -1;
  addCopyButtons(element);
  return element;
}

function updateHeader({ view, parameters }, engines, heading) {
  document.title = `${heading.dataset.title ?? heading.textContent} · ${engines.join(", ")} · crossberg`;
  for (const link of document.querySelectorAll("nav a[data-view], footer a")) {
    link.href = formatFragment(parseRoute(link.hash).view, { engines: formatEngines(engines) });
    link.ariaCurrent = link.dataset.view === view ? "page" : null;
  }
  for (const checkbox of engineCheckboxes) checkbox.checked = engines.includes(checkbox.value);
  searchBox.value = parameters.q ?? "";
  searchBox.ariaLabel = `Search ${getSearchView(view)}`;
  searchBox.placeholder = `${searchBox.ariaLabel} ( / )`;
}

/** Focus a new view. A control that caused the navigation keeps the focus, so that the user can go on using it. */
function focusNewView(previousFocus, heading) {
  if (previousFocus.matches("input, select")) {
    (previousFocus.isConnected ? previousFocus : document.getElementById(previousFocus.id) ?? heading).focus({ preventScroll: true });
    return;
  }
  heading.focus({ preventScroll: true });
  scrollTo(0, 0);
  // On a small screen, the header and its warnings can push the view out of sight.
  if (heading.getBoundingClientRect().top > innerHeight / 2) document.querySelector("nav").scrollIntoView();
}

async function renderPage() {
  const renderIndex = ++renderCount;
  const previousFocus = document.activeElement;
  const isInitialLoad = !currentVisit;
  if (main.firstChild === currentVisit?.element && currentVisit.id !== history.state?.id) {
    Object.assign(currentVisit, { scrollY, focus: previousFocus });
  }
  const route = parseRoute();
  const engines = parseEngines(route.parameters.engines);
  const storedVisit = visits.get(history.state?.id);
  const element = storedVisit?.element ?? (await renderView(route, engines));
  if (renderIndex !== renderCount) return; // a later navigation superseded this one
  const heading = element.querySelector("h2");
  main.replaceChildren(element);
  updateHeader(route, engines, heading);
  if (storedVisit) {
    // A menu still shows the choice that led away from this visit.
    for (const menu of element.querySelectorAll("select")) menu.value = route.parameters[menu.name] ?? "";
    storedVisit.focus?.focus({ preventScroll: true });
    scrollTo(0, storedVisit.scrollY);
  } else if (isInitialLoad) {
    scrollTo(0, history.state?.scrollY ?? 0);
  } else {
    focusNewView(previousFocus, heading);
  }
  currentVisit = storedVisit ?? { id: `${performance.timeOrigin}:${renderIndex}`, element };
  visits.set(currentVisit.id, currentVisit);
  if (visits.size > MAX_VISITS) visits.delete(visits.keys().next().value);
  history.replaceState({ id: currentVisit.id }, "");
}

function applySearch() {
  const { view, parameters } = parseRoute();
  const searchView = getSearchView(view);
  // A search covers all causes and scenarios, and keeps the other filters.
  const filters = view === searchView ? { ...parameters, cause: "", scenario: "", page: "" } : { engines: parameters.engines };
  // One search is one history entry, however many keys it takes.
  const updateHistory = "q" in parameters ? "replaceState" : "pushState";
  history[updateHistory](null, "", formatFragment(searchView, { ...filters, q: searchBox.value }));
  renderPage();
}

for (const checkbox of engineCheckboxes) {
  checkbox.onchange = () => {
    const engines = engineCheckboxes.filter(({ checked }) => checked).map(({ value }) => value);
    if (engines.length) updateParameters({ engines: formatEngines(engines) });
    else checkbox.checked = true;
  };
}
searchBox.oninput = applySearch;
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});
addEventListener("beforeunload", () => history.replaceState({ ...history.state, scrollY }, ""));
addEventListener("popstate", renderPage);
history.scrollRestoration = "manual";
main.replaceChildren();
renderPage();

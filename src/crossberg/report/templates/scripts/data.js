// The embedded run.

const data = JSON.parse(document.getElementById("data").textContent);
const causesByKey = new Map(data.causes.map((cause) => [cause.key, cause]));
const allCells = data.scenarios.flatMap((scenario) =>
  scenario.cells.map(([writer, reader, verdict, causeIndexes, isUnexpected, hasWorkaround], index) => ({
    id: [scenario.id, writer, ...(reader ? [reader] : [])].join(":"),
    scenario, index, writer, reader, verdict, isUnexpected, hasWorkaround,
    causes: causeIndexes.map((causeIndex) => data.causes[causeIndex]),
  })));
const features = [...new Set(data.scenarios.map((scenario) => scenario.feature))].sort();
const NO_READER = "(none)";

/** Parse HTML that the templates rendered, and so escaped. */
const parseHtml = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content;

const formatState = (state) => `${data.symbols[state]} ${state.replace("-", " ")}`;
const renderBadge = (state) => createElement("span", { class: "badge", "data-state": state }, formatState(state));

function getCauseSearchText(cause) {
  cause.searchText ??= `${cause.key} ${cause.noteHtml ? parseHtml(cause.noteHtml).textContent : cause.message}`.toLowerCase();
  return cause.searchText;
}

const selectionCache = new Map();

/** Return the precomputed views and the cells of `engines`, or undefined if the page has none for them. */
async function loadSelection(engines) {
  const key = engines.join(",");
  if (!selectionCache.has(key) && Object.hasOwn(data.selections, key)) {
    // An audit does not know the writers of its tables, and uses a placeholder that is no engine's name.
    const isSelected = (name) => engines.includes(name) || !data.engines.includes(name);
    const cells = allCells.filter((cell) => isSelected(cell.writer) && isSelected(cell.reader));
    const writers = [...new Set([...engines, ...cells.map((cell) => cell.writer)])];
    selectionCache.set(key, { ...(await decompressJson(data.selections[key])), engines, writers, cells });
  }
  return selectionCache.get(key);
}

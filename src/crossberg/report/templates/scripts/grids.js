// The views with a writer-by-reader grid: one capability, or the cells of one feature.

/** Render a grid. `renderSquare` takes a writer and a reader, which is null for the write itself. */
function renderGrid(writers, readers, renderSquare) {
  const rows = writers.map((writer) =>
    createElement("tr", {}, createElement("th", { scope: "row" }, `${writer} writes`), readers.map((reader) => renderSquare(writer, reader))));
  const table = renderTable("matrix grid", ["Writer", ...readers.map((reader) => (reader ? `${reader} reads` : "the write itself"))], rows);
  const states = new Set([...table.querySelectorAll("[data-state]")].map((element) => element.dataset.state));
  return [table, createElement("p", { class: "narrow-only" }, [...states].map((state) => [renderBadge(state), " "]))];
}

/** Render the symbol of `state`, `text`, and the state's name, which a narrow screen hides. */
const renderGridLabel = (state, text = "") =>
  [`${data.symbols[state]} ${text}`, createElement("span", { class: "label" }, state.replace("-", " "))];

function renderSupportRow({ engine, support, reason, workarounds, cells }, worstHazard) {
  return createElement("tr", {},
    createElement("th", { scope: "row" }, engine),
    createElement("td", {}, renderBadge(support)),
    createElement("td", {}, worstHazard ? renderImpactBadge(worstHazard) : "none found"),
    createElement("td", {},
      renderLabelledValue("Reason", renderProse(reason)),
      workarounds.map((text) => renderLabelledValue("Workaround used", renderProse(text))),
      createElement("ul", { class: "inline" }, cells.map((id) => createElement("li", {}, renderLink("cell", { id }, id))))));
}

function renderCapabilityView(parameters, selection) {
  const { name, engine } = parameters;
  if (!Object.hasOwn(data.capabilities, name)) return renderHeading(`There is no capability ${name}`);
  const { title, scenario, isWrite, directions } = data.capabilities[name];
  const squares = selection.squares[name];
  const allFindings = listFindings(selection);
  const listHazards = (engineName) => filterFindings(allFindings, { capability: name, engine: engineName });
  const findings = listHazards(engine);
  const supportRows = squares
    .filter((square) => !engine || square.engine === engine)
    .map((square) => renderSupportRow(square, listHazards(square.engine)[0]));
  const workarounds = new Set(selection.engines.flatMap((writer) =>
    selection.engines.flatMap((reader) => directions[`${writer}:${reader}`].workarounds)));
  const renderSquare = (writer, reader) => {
    const { support } = reader ? directions[`${writer}:${reader}`] : squares.find((square) => square.engine === writer);
    const filters = { scenario, writer, reader: reader ?? NO_READER };
    return createElement("td", { "data-state": support }, renderLink("cells", filters, renderGridLabel(support)));
  };
  return [
    renderHeading(title, engine && ` in ${engine}`, " ", createElement("small", { class: "quiet" }, `(${name})`)),
    createElement("div", { class: "filters" }, renderFilterMenu(parameters, "engine", selection.engines)),
    renderTable("listing", ["Engine", "Support", "Worst hazard", "Evidence"], supportRows),
    createElement("h3", {}, "Who reads whose table"),
    renderGrid(selection.engines, [...(isWrite ? [null] : []), ...selection.engines], renderSquare),
    [...workarounds].map((text) => renderLabelledValue("A reader's workaround", renderProse(text))),
    createElement("h3", {}, findings.length ? "Hazards, worst first" : "This run found no hazard"),
    findings.map(renderFindingCard),
  ];
}

const getCellState = (cell) => (cell.verdict === "pass" && cell.hasWorkaround ? "workaround" : cell.verdict);
const CELL_STATES = [...data.verdicts.filter((verdict) => verdict !== "pass"), "workaround", "pass"]; // worst first

function renderFeatureView({ name }, selection) {
  if (!features.includes(name)) return renderHeading(`This run has no feature ${name}`);
  const featureCells = selection.cells.filter((cell) => cell.scenario.feature === name);
  const renderSquare = (writer, reader) => {
    const states = featureCells.filter((cell) => cell.writer === writer && cell.reader === reader).map(getCellState);
    const counts = CELL_STATES.map((state) => [state, states.filter((other) => other === state).length]).filter(([, count]) => count);
    if (!counts.length) return createElement("td", { "data-state": "not-run" }, renderGridLabel("not-run"));
    const badges = counts.map(([state, count]) =>
      [createElement("span", { class: "badge", "data-state": state }, renderGridLabel(state, `${count} `)), " "]);
    return createElement("td", { class: "counts" }, renderLink("cells", { feature: name, writer, reader: reader ?? NO_READER }, badges));
  };
  return [
    renderHeading(`Scenarios of the feature ${name}`),
    createElement("p", { class: "quiet" },
      "Each square counts its cells by verdict, whichever engine is at fault. A pass that needed a workaround is counted apart."),
    renderGrid(selection.writers, [null, ...selection.engines], renderSquare),
  ];
}

// The cell list, with its search and filters.

const PAGE_SIZE = 100;
const CELL_FLAGS = new Map([["unexpected", "isUnexpected"], ["workaround", "hasWorkaround"]]);

function hasSearchWord(cell, word) {
  cell.searchText ??= `${cell.id} ${cell.scenario.title} ${cell.scenario.feature}`.toLowerCase();
  return cell.searchText.includes(word) || cell.causes.some((cause) => getCauseSearchText(cause).includes(word));
}

function filterCells(cells, { q, scenario, feature, writer, reader, verdict, cause, only }) {
  const words = splitSearchWords(q);
  const matches = cells.filter((cell) =>
    (!scenario || cell.scenario.id === scenario || cell.scenario.id.startsWith(`${scenario}.`))
    && (!feature || cell.scenario.feature === feature)
    && (!writer || cell.writer === writer)
    && (!reader || (cell.reader ?? NO_READER) === reader)
    && (!verdict || cell.verdict === verdict)
    && (!cause || cell.causes.some(({ key }) => key === cause))
    && (!only || cell[CELL_FLAGS.get(only)])
    && words.every((word) => hasSearchWord(cell, word)));
  return data.verdicts.flatMap((worst) => matches.filter((cell) => cell.verdict === worst));
}

function renderCellRow(cell) {
  const flags = [...CELL_FLAGS].filter(([, flag]) => cell[flag]).map(([name]) => createElement("b", {}, `${name} `));
  return createElement("tr", {},
    createElement("td", {}, renderBadge(cell.verdict)),
    createElement("td", {}, renderLink("cell", { id: cell.id }, cell.scenario.id)),
    createElement("td", { class: "narrow", "data-label": "writer" }, cell.writer),
    createElement("td", { class: "narrow", "data-label": "reader" }, cell.reader ?? NO_READER),
    createElement("td", {}, flags, cell.causes.map(({ key }) => key).join("; ")));
}

function renderCellsView(parameters, selection) {
  const matches = filterCells(selection.cells, parameters);
  const pageCount = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(parameters.page, 10) || 1, 1), pageCount);
  const rows = matches.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map(renderCellRow);
  const finding = parameters.cause && listFindings(selection).find(({ key }) => key === parameters.cause);
  return [
    createElement("h2", { "data-title": ["Cells", parameters.cause ?? parameters.scenario].filter(Boolean).join(" of ") }, "Cells"),
    createElement("p", { class: "quiet" },
      "A cell is the result of one scenario for one writer and one reader. It is blocked if the engine was not asked. See ",
      renderLink("terms", {}, "Terms"), "."),
    finding && renderFindingCard(finding),
    createElement("div", { class: "filters" },
      renderFilterMenu(parameters, "feature", features),
      renderFilterMenu(parameters, "writer", selection.writers),
      renderFilterMenu(parameters, "reader", [...selection.engines, NO_READER]),
      renderFilterMenu(parameters, "verdict", data.verdicts),
      renderFilterMenu(parameters, "only", CELL_FLAGS.keys()),
      ["cause", "scenario"].map((name) => parameters[name] && renderFilterMenu(parameters, name, []))),
    createElement("p", { role: "status" }, formatCount(matches.length, "cell"), pageCount > 1 && `, page ${page} of ${pageCount}`),
    parameters.feature && createElement("p", {}, renderLink("feature", { name: parameters.feature }, "Show this feature by writer and reader")),
    rows.length && renderTable("listing", ["Verdict", "Scenario", "Writer", "Reader", "Causes"], rows),
    createElement("p", {},
      page > 1 && renderLink("cells", { ...parameters, page: page - 1 }, "Previous page"), " ",
      page < pageCount && renderLink("cells", { ...parameters, page: page + 1 }, "Next page")),
  ];
}

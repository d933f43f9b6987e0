// The findings view: one card for each cause of failure.

/** List the hazards of `selection`, worst first, and then the other causes of failure in its cells. */
function listFindings(selection) {
  const cellsByKey = new Map();
  for (const cell of selection.cells) {
    for (const { key } of cell.causes) (cellsByKey.get(key) ?? cellsByKey.set(key, []).get(key)).push(cell);
  }
  const hazardKeys = new Set(selection.findings.map(({ key }) => key));
  const others = [...cellsByKey.keys()].filter((key) => !hazardKeys.has(key)).map((key) => ({ key, engines: [], capabilities: [] }));
  return [...selection.findings, ...others].map((finding) => ({ ...finding, cells: cellsByKey.get(finding.key) ?? [] }));
}

function filterFindings(findings, { q, engine, impact, exposure, capability }) {
  const words = splitSearchWords(q);
  return findings.filter((finding) =>
    (!engine || finding.engines.includes(engine))
    && (!impact || finding.impact === impact)
    && (!exposure || finding.exposure === exposure)
    && (!capability || finding.capabilities.includes(capability))
    && words.every((word) => getCauseSearchText(causesByKey.get(finding.key)).includes(word)));
}

const renderImpactBadge = ({ impact, exposure, label }) =>
  createElement("span", { class: "badge", "data-impact": impact, "data-exposure": exposure }, label);

function renderFindingCard(finding) {
  const { key, impact, engines, isMatch, cells } = finding;
  const cause = causesByKey.get(key);
  return createElement("article", { class: "card", "data-impact": impact ?? "" },
    createElement("h3", {}, impact ? renderImpactBadge(finding) : renderBadge(cause.verdict), " ",
      renderLink("cells", { cause: key }, key), impact && createElement("small", { class: "quiet" }, ` in ${engines.join(", ")}`)),
    isMatch && createElement("p", { class: "notice" }, "A match: these failures resemble this finding, but are not recorded under it."),
    cause.noteHtml
      ? parseHtml(cause.noteHtml)
      : renderLabelledValue(cause.verdict === "unknown" ? "Harness error" : "No finding covers this", cause.message),
    createElement("p", { class: "quiet" },
      !impact && "Not a hazard of the selected engines. ",
      formatCount(cells.length, "cell"), cells[0] && [", such as ", renderLink("cell", { id: cells[0].id }, cells[0].id)]));
}

function renderFindingsView(parameters, selection) {
  const findings = listFindings(selection);
  const matches = filterFindings(findings, parameters);
  const defectCount = new Set(matches.map((finding) => finding.defect).filter(Boolean)).size;
  const listValues = (name) => selection.findings.map((finding) => finding[name]);
  return [
    renderHeading("Findings"),
    createElement("div", { class: "filters" },
      renderFilterMenu(parameters, "engine", selection.engines),
      renderFilterMenu(parameters, "impact", listValues("impact")),
      renderFilterMenu(parameters, "exposure", listValues("exposure")),
      renderFilterMenu(parameters, "capability", Object.keys(data.capabilities))),
    createElement("p", { role: "status" },
      findings.length ? `${formatCount(defectCount, "defect")} in ${formatCount(matches.length, "finding")}, worst first` : "Nothing failed"),
    parameters.q && createElement("p", {}, renderLink("cells", { q: parameters.q }, `Search the cells for “${parameters.q}”`)),
    matches.map(renderFindingCard),
  ];
}

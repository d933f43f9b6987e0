// The view of one cell.

function renderRowDifference({ missing, unexpected }) {
  return missing.length + unexpected.length && [
    createElement("h4", {}, "Rows: - expected but missing, + actual but not expected"),
    createElement("pre", { class: "rows" },
      missing.map((row) => createElement("del", {}, `- ${row}`)),
      unexpected.map((row) => createElement("ins", {}, `+ ${row}`))),
  ];
}

function renderFailureCause(failure, causeKey, selection) {
  const noteHtml = causesByKey.get(causeKey)?.noteHtml;
  const link = renderLink("cells", { cause: causeKey }, causeKey);
  if (!noteHtml) {
    const label = { unknown: "Harness error", blocked: "Not checked" }[failure.verdict] ?? "No finding covers this signature";
    return renderLabelledValue(label, failure.verdict === "blocked" ? causeKey : link);
  }
  const hazard = selection.findings.find(({ key }) => key === causeKey);
  return [
    createElement("h4", {}, failure.finding ? "Finding: " : "Matches the finding ", link, " ", hazard && renderImpactBadge(hazard)),
    !failure.finding && createElement("p", { class: "notice" }, "A match: this failure resembles the finding, but is not recorded under it."),
    parseHtml(noteHtml),
  ];
}

function renderRepro({ repro, reduced }, isReproOfFinding) {
  if (!isReproOfFinding) return renderCodeSection(reduced ? "Repro (reduced)" : "Repro", repro);
  return [
    createElement("h4", {}, "The finding's repro"),
    createElement("p", { class: "quiet" }, "It is stored with the finding, and is not this cell's SQL."),
    createElement("pre", {}, repro),
  ];
}

function renderFailureCard(record, failure, { causeKey, blame, script, isReproOfFinding }, selection) {
  const [firstProbe, ...otherProbes] = failure.probes;
  const isWrongWrite = !record.reader && failure.verdict === "wrong";
  return createElement("article", { class: "card", "data-verdict": failure.verdict },
    createElement("h3", {}, renderBadge(failure.verdict), " ", firstProbe, otherProbes.length && ` and ${formatCount(otherProbes.length, "other probe")}`),
    renderLabelledValue("Source", failure.location),
    createElement("pre", {}, failure.message),
    renderCodeSection(isWrongWrite ? "Checked after this statement" : "Failing statement", script),
    renderRowDifference(failure),
    renderLabelledValue("Blame", blame),
    renderFailureCause(failure, causeKey, selection),
    renderRepro(failure, isReproOfFinding));
}

function renderOutcomeRow({ verdict, probe, kind, finding }) {
  const values = [renderBadge(verdict), probe, kind, finding && renderLink("cells", { cause: finding }, finding)];
  return createElement("tr", {}, values.map((value) => createElement("td", {}, value)));
}

async function renderCellView({ id }, selection) {
  const cell = allCells.find((candidate) => candidate.id === id);
  if (!cell) return renderHeading(`This run has no cell ${id}`);
  const entries = await decompressJson(cell.scenario.packed);
  const [record, script, descriptions] = entries[cell.index];
  const [write, writeScript] = entries.find(([{ writer, reader }]) => cell.reader && writer === cell.writer && !reader) ?? [];
  const renderSection = (title, text) => text && [createElement("h3", {}, title), createElement("pre", {}, text)];
  return [
    createElement("h2", { "data-title": id }, renderBadge(record.verdict), " ", id),
    createElement("p", {}, renderProse(record.title)),
    createElement("p", { class: "quiet" },
      renderLink("feature", { name: record.feature }, record.feature),
      ` · written by ${record.writer}`, record.reader && `, read by ${record.reader}`, " · ",
      write && [renderLink("cell", { id: `${record.scenario}:${record.writer}` }, `the write: ${write.verdict}`), " · "],
      renderLink("cells", { scenario: record.scenario }, "all cells of this scenario")),
    record.notes.map((note) => createElement("p", {}, renderProse(note))),
    renderLabelledValue("Blocked, so not asked", renderProse(record.reason)),
    renderLabelledValue("Workaround used", renderProse(record.workaround)),
    record.regressions?.map((cause) => createElement("p", { class: "warning" }, `Worse than in the baseline: ${cause}`)),
    record.regressions?.length === 0 && record.failures.length && createElement("p", {}, "No worse than in the baseline."),
    record.stale.map((entry) => createElement("p", { class: "warning" }, `Stale finding ${entry}.`)),
    record.failures.map((failure, index) => renderFailureCard(record, failure, descriptions[index], selection)),
    renderSection("Rerun", record.rerun),
    renderSection("Statements that built the table", writeScript),
    renderSection("Statements", script),
    record.outcomes.length && [
      createElement("h3", {}, "Outcomes"),
      renderTable("listing", ["Verdict", "Probe", "Kind", "Finding"], record.outcomes.map(renderOutcomeRow)),
    ],
  ];
}

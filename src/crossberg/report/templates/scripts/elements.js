// Element builders. They insert text only as text nodes.

const flattenChildren = (children) => children.flat(Infinity).filter(Boolean);

function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...flattenChildren(children));
  return element;
}

const formatCount = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const renderHeading = (...children) => createElement("h2", {}, children);
const renderLabelledValue = (label, value) => value && createElement("p", {}, createElement("b", {}, `${label}: `), value);
const renderCodeSection = (title, text) => text && [createElement("h4", {}, title), createElement("pre", {}, text)];

/** Render `text` with each span in backticks as code. */
const renderProse = (text) =>
  text?.split(/`([^`]+)`/).map((part, index) => (index % 2 ? createElement("code", {}, part) : part));

function renderTable(className, headings, rows) {
  const headingCells = headings.map((text) => createElement("th", { scope: "col" }, text));
  const head = createElement("thead", {}, createElement("tr", {}, headingCells));
  return createElement("table", { class: className }, head, createElement("tbody", {}, rows));
}

/** Decode what `compress_json` encoded. */
function decompressJson(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// A route is a view's name and its parameters. It is stored in the URL fragment, so every view has a link.

function parseRoute(fragment = location.hash) {
  const [view, ...query] = fragment.slice(1).split("?");
  return { view: view || "answer", parameters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

function formatFragment(view, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query.replace(/%2C|%2F|%3A/g, decodeURIComponent)}`;
}

const renderLink = (view, parameters, ...children) => createElement("a", { href: formatFragment(view, parameters) }, children);

/** Navigate to the first page of the current view, with `changes` applied to its parameters. */
function updateParameters(changes) {
  const { view, parameters } = parseRoute();
  location.hash = formatFragment(view, { ...parameters, ...changes, page: "" });
}

/** Render a menu for the parameter `name`. A value that is not among `choices` is added, so the menu always shows it. */
function renderFilterMenu(parameters, name, choices) {
  const value = parameters[name] ?? "";
  const options = [...new Set(["", ...choices, value])].map((choice) => createElement("option", { value: choice }, choice || "all"));
  const menu = createElement("select", { id: `filter-${name}`, name }, options);
  menu.value = value;
  menu.onchange = () => updateParameters({ [name]: menu.value });
  return createElement("label", {}, name, menu);
}

const splitSearchWords = (query = "") => query.toLowerCase().split(/\s+/).filter(Boolean);

// The address holds all that is shown, so Back, reload and bookmarks work. Its history entry holds the place in the list.

export const FILTERS = ["folder", "since", "until", "place", "person", "keyword", "camera", "rating"];

export const address = () => Object.fromEntries(new URLSearchParams(location.search));
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
export const only = (names, values) => Object.fromEntries(names.map((name) => [name, values[name]]).filter(([, value]) => value));

export function go(values, how = "pushState", state = {}) {
  history[`?${query(values)}` === (location.search || "?") ? "replaceState" : how](state, "", `./?${query(values)}`);
  dispatchEvent(new Event("moved"));
}

export const amend = (values) => go({ ...address(), ...values }, "replaceState", history.state);

history.scrollRestoration = "manual"; // the photos are not there yet when the browser would do it
onpopstate = () => dispatchEvent(new Event("moved"));

// The address holds all that is shown, so Back, reload and bookmarks work.

import { $, api, card, count, describe, element, percent, picture } from "./parts.js";

const PAGE = 48;
const FILTERS = ["folder", "since", "until", "place", "person", "keyword", "camera", "rating"];
const EXAMPLES = ["Show me sunsets", "How many photos show a dog?", "What animals are in here?", "More cats or dogs?"];
const fields = $("form").elements;
const answers = new Map(); // so that Back does not ask again
const uploads = new Map();
let status = { state: "loading", images: 0 };
let view = { photos: [] }; // what is on the page: its address, its photos and the way to more

const address = () => Object.fromEntries(new URLSearchParams(location.search));
const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
const filters = (read) => Object.fromEntries(FILTERS.map((name) => [name, read(name)]).filter(([, value]) => value));

function go(values, how = "pushState", state = null) {
  history[`?${query(values)}` === (location.search || "?") ? "replaceState" : how](state, "", `/?${query(values)}`);
  route();
}

function start(values) {
  const wanted = { ...values, ...filters((name) => fields[name].value.trim()) };
  answers.delete(query(wanted));
  view.key = undefined;
  go(wanted);
}

function route() {
  const { photo, ...rest } = address();
  if (query(rest) !== view.key) show(rest);
  showPhoto(photo);
}

function tell(kind, title, ...lines) {
  $("answer").className = kind;
  const parts = lines.filter(Boolean).map((line) => (typeof line === "string" ? element("p", {}, line) : line));
  $("answer").replaceChildren(element("h1", {}, title), ...parts);
}

const button = (words, onclick) => element("button", { onclick }, words);
const noted = (notes) => notes.map((note) => element("p", { className: "note" }, note));

async function show(asked) {
  view.stop?.abort();
  const own = (view = { key: query(asked), stop: new AbortController(), photos: [] });
  if (view.key !== show.last) for (const name of ["q", ...FILTERS]) fields[name].value = asked[name] ?? "";
  show.last = view.key;
  $("filters").open ||= FILTERS.some((name) => asked[name]);
  document.title = asked.q ? `${asked.q} · mirage` : "mirage";
  $("results").replaceChildren();
  $("more").hidden = true;
  own.waiting = !status.images;
  if (status.state === "failed" && own.waiting) {
    return tell("failed", "Your photos could not be opened", status.error, "Mend that, and start mirage serve again.");
  }
  if (own.waiting) {
    return tell("waiting", "Getting ready…", "Ask now: the answer comes as soon as the first photos are indexed.");
  }
  try {
    own.pages = asked.q ? answer(asked, own) : asked.like || asked.upload ? similar(asked, own) : browse(asked, own);
    await more();
  } catch (error) {
    if (own === view) tell("failed", "That did not work", error.message, button("Try again", () => show(asked)));
  }
}

// Each kind of view is a generator that adds a page of photos at every step.

async function* answer(asked, own) {
  const chosen = filters((name) => asked[name]);
  tell("waiting", "Looking…", "A question that needs a close look takes a few seconds. The first takes longer.");
  const body = JSON.stringify({ question: asked.q, ...chosen });
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body, signal: own.stop.signal };
  const whole = status.state === "ready";
  const reply = answers.get(own.key) ?? (await api("ask", request));
  if (whole) answers.set(own.key, reply);
  tell(
    "",
    reply.text,
    reply.confidence !== null && `${percent(reply.confidence)} confident`,
    `Read as: ${reply.plan ?? reply.read_as}`,
    !reply.found && "Try other words, or fewer.",
    ...noted(reply.notes),
    !whole && button("Ask again", () => show(asked)),
  );
  const best = reply.cited > reply.evidence.length ? `The best ${reply.evidence.length} of the ` : "The ";
  const add = section(`${best}${count(reply.cited, "photo")} that this rests on`, own, "cited");
  for (let at = 0; at < reply.evidence.length; at += PAGE) {
    if (at) yield;
    add(reply.evidence.slice(at, at + PAGE));
  }
  if (reply.evidence.length >= PAGE) yield;
  const title = reply.cited ? "Other close matches, not cited" : "The closest matches";
  yield* matches(title, { q: reply.subject ?? asked.q, ...chosen }, own);
}

async function* similar(asked, own) {
  const file = uploads.get(asked.upload);
  if (asked.upload && !file) return tell("", "Choose that image again", "A page cannot keep a file over a reload.");
  const example = file ? element("img", { src: URL.createObjectURL(file), alt: "" }) : picture({ id: asked.like }, "small");
  tell("", "Photos like this one");
  $("answer").prepend(example);
  yield* matches("Closest first", { like: asked.like, ...filters((name) => asked[name]) }, own, file);
}

async function* browse(asked, own) {
  const examples = EXAMPLES.map((q) => button(q, () => start({ q })));
  tell("", "Ask about your photos", "Type a question, or drop in an image to find ones like it. For example:", ...examples);
  own.browsing = status.state !== "ready";
  yield* matches("Your photos", filters((name) => asked[name]), own);
}

async function* matches(title, asked, own, file) {
  const add = section(title, own);
  for (let offset = 0; ; offset += PAGE) {
    const request = { signal: own.stop.signal, ...(file && { method: "POST", body: file }) };
    const page = await api(`search${file ? "/image" : ""}?${query({ ...asked, offset, limit: PAGE })}`, request);
    if (!offset && !asked.q) $("answer").append(...noted(page.notes));
    add(page.photos);
    if (!page.more) return;
    yield;
  }
}

function section(title, own, className = "") {
  const grid = element("ul", { className: `grid ${className}` });
  return (photos) => {
    const shown = new Set(own.photos.map((photo) => photo.id));
    const fresh = photos.filter((photo) => className || !shown.has(photo.id));
    if (own !== view || !fresh.length) return;
    if (!grid.isConnected) $("results").append(element("h2", {}, title), grid);
    own.photos.push(...fresh);
    grid.append(...fresh.map((photo) => card(photo, () => go({ ...address(), photo: photo.id }, "pushState", "opened"))));
  };
}

async function more() {
  const own = view;
  if (own.busy || !own.pages) return;
  own.busy = true;
  try {
    const { done } = await own.pages.next();
    if (own !== view) return;
    $("more").hidden = done;
    nearTheEnd.unobserve($("more")); // observing anew fires again if it is still in sight
    nearTheEnd.observe($("more"));
  } catch (error) {
    if (own !== view) return;
    if ($("answer").className === "waiting" || !own.photos.length && !address().q) throw error;
    $("more").hidden = true;
    $("results").append(element("p", {}, `No more could be loaded. ${error.message}`));
  } finally {
    own.busy = false;
  }
}

async function showPhoto(id) {
  if (!id) return $("viewer").close();
  const place = view.photos.findIndex((photo) => photo.id === id);
  const photo = view.photos[place] ?? (await api(`photos/${encodeURIComponent(id)}`).catch(() => null));
  if (!photo || address().photo !== id) return;
  $("viewer-name").textContent = photo.name + photo.place;
  $("viewer").querySelector(".stage").replaceChildren(picture(photo, "large"));
  $("viewer").querySelector("dl").replaceChildren(...describe(photo));
  $("similar").onclick = () => start({ like: id });
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    const other = place >= 0 && view.photos[place + step];
    $(name).disabled = !other;
    $(name).onclick = () => go({ ...address(), photo: other.id }, "replaceState", history.state);
  }
  if (!$("viewer").open) $("viewer").showModal();
}

function searchBy(file) {
  if (!file) return;
  const upload = String(Date.now());
  uploads.set(upload, file);
  start({ upload });
}

async function poll() {
  const before = status.state;
  try {
    status = await api("status");
    const words = {
      loading: "Loading the model. The first time, it is downloaded.",
      indexing: status.total ? `Indexing: ${status.done.toLocaleString("en")} of ${count(status.total, "file")}` : "Looking for new photos…",
      ready: count(status.images, "photo"),
      failed: status.images ? `Indexing stopped: ${status.error}` : "",
    };
    $("status").textContent = words[status.state];
  } catch (error) {
    $("status").textContent = error.message;
  }
  const working = ["loading", "indexing"].includes(status.state);
  $("progress").hidden = !working;
  if (status.total) Object.assign($("progress"), { max: status.total, value: status.done });
  $("left-out").hidden = !status.notes?.length;
  $("left-out").lastChild.replaceChildren(...(status.notes ?? []).map((note) => element("li", {}, note)));
  if ((view.waiting && (status.images || !working)) || (view.browsing && before !== status.state)) {
    view.key = undefined;
    route();
  }
  if (working) setTimeout(poll, 1000);
}

const nearTheEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && more(), { rootMargin: "600px" });

$("form").onsubmit = (event) => {
  event.preventDefault();
  const { like, upload } = address();
  const q = fields.q.value.trim();
  start(q ? { q } : { like, upload });
};
$("clear").onclick = () => {
  for (const name of FILTERS) fields[name].value = "";
  $("form").requestSubmit();
};
fields.folder.onfocus = async () => {
  const names = await api("folders").catch(() => []);
  $("folders").replaceChildren(...names.map((value) => element("option", { value })));
};
$("filters").ontoggle = async () => {
  const choices = $("filters").open ? await api("choices").catch(() => ({})) : {};
  for (const [name, values] of Object.entries(choices)) {
    $(`${name}-choices`).replaceChildren(...values.map((value) => element("option", { value })));
  }
};
$("more").onclick = more;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  searchBy($("file").files[0]);
  $("file").value = "";
};
$("close").onclick = () => $("viewer").close();
$("viewer").onclick = (event) => event.target === $("viewer") && $("viewer").close();
$("viewer").onclose = () => {
  if (!address().photo) return;
  if (history.state === "opened") history.back();
  else go({ ...address(), photo: "" }, "replaceState");
};
onkeydown = (event) => {
  if ($("viewer").open) $({ ArrowLeft: "previous", ArrowRight: "next" }[event.key])?.click();
  else if (event.key === "/" && event.target.tagName !== "INPUT") {
    event.preventDefault();
    fields.q.focus();
  }
};
ondragover = (event) => {
  event.preventDefault();
  $("drop").hidden = !event.dataTransfer.types.includes("Files");
};
ondragleave = (event) => event.relatedTarget || ($("drop").hidden = true);
ondrop = (event) => {
  event.preventDefault();
  $("drop").hidden = true;
  searchBy(event.dataTransfer.files[0]);
};
document.onpaste = (event) => searchBy(event.clipboardData.files[0]);
onpopstate = route;

route();
poll();

// From the address to a view, and to a fresh one whenever the folder has changed.

import { address, go, only, query } from "./address.js";
import { answer, replies } from "./answer.js";
import { clearFilters, fill, onAsking } from "./form.js";
import { browse, similar } from "./lists.js";
import { button } from "./parts.js";
import { basis, poll, status } from "./status.js";
import { View } from "./view.js";
import { showPhoto } from "./viewer.js";

const REST_MS = 150; // browsers limit how often history may be written
let view;

function route() {
  const { photo, ...asked } = address();
  if (query(asked) === view?.key) return showPhoto(view);
  fill(asked);
  document.title = asked.q ? `${asked.q} · mirage` : "mirage";
  show(asked);
}

/** `inPlace` leaves the old photos up until as many new ones are there, so that nothing jumps. */
function show(asked, inPlace = false) {
  const { loaded = 0, top = 0 } = inPlace ? { loaded: view.photos.length } : (history.state ?? {});
  view?.stop();
  const own = (view = Object.assign(new View(asked), { basis: basis(), couldAsk: status.images > 0 }));
  if (!inPlace) own.mount();
  own.ready = load(own, loaded).then(() => {
    if (own !== view) return;
    own.mount();
    own.settled = true;
    if (!inPlace) scrollTo(0, top);
  });
  showPhoto(own);
}

const refresh = () => show(view.asked, view.photos.length > 0);

async function load(own, least) {
  if (!own.couldAsk) return explainWait(own);
  const { q, like, upload } = own.asked;
  try {
    await (q ? answer : like || upload ? similar : browse)(own);
    await own.reach(() => own.photos.length >= Math.max(least, 1));
  } catch (error) {
    if (error.code === "no-match") own.tell("", "Nothing passes these filters", error.message, button("Clear the filters", clearFilters));
    else own.tell("failed", "That did not work", error.message, button("Try again", refresh));
  }
}

function explainWait(own) {
  if (status.state === "failed") return own.tell("failed", "Your photos could not be opened", status.error);
  const when = status.answers_early ? "as soon as the first photos are indexed" : "once every photo is indexed";
  if (status.state !== "unknown") own.tell("waiting", "Getting ready…", `Ask now: the answer comes ${when}.`);
}

/** A new question may follow up the last answer. The same one again follows what it did before. */
function conversation(q) {
  if (!q) return {};
  const marked = only(["phrase", "yes", "no"], view.asked);
  if (q === view.asked.q || !view.reply?.query) return { ...only(["after", "earlier"], view.asked), ...marked };
  return { after: JSON.stringify(view.reply.query), earlier: view.asked.q, ...marked };
}

function again() {
  replies.clear();
  show(view.asked);
}

onAsking((asked) => {
  const before = view;
  go({ ...asked, ...conversation(asked.q) });
  if (view === before) again();
});
addEventListener("again", again);
addEventListener("moved", route);

let resting;
onscroll = () => {
  clearTimeout(resting);
  resting = setTimeout(() => {
    if (view.settled && view.photos.length) history.replaceState({ ...history.state, loaded: view.photos.length, top: scrollY }, "");
  }, REST_MS);
};

route();
poll((failure) => {
  if (failure) view.basis = undefined; // whatever did not load is tried again once the server is back
  const isOutdated = view.basis !== basis() && !(basis() === "partial" && view.couldAsk);
  if (!failure && isOutdated && view.settled && !view.signal.aborted) refresh();
});

// From the address to a view, and to a fresh one whenever the folder has changed.

import { address, go, only, query } from "./address.js";
import { answer, replies } from "./answer.js";
import { request } from "./api.js";
import { clearFilters, fill, onAsking } from "./form.js";
import { browse, similar } from "./lists.js";
import { button } from "./parts.js";
import { undoing } from "./reading.js";
import { basis, poll, status } from "./status.js";
import { fillTable, table } from "./table.js";
import { View } from "./view.js";
import { CLOSED, showPhoto } from "./viewer.js";

const REST_MS = 150; // browsers limit how often history may be written
let view;

function route() {
  const asked = Object.fromEntries(Object.entries(address()).filter(([name]) => !(name in CLOSED)));
  if (query(asked) === view?.key) return showPhoto(view);
  fill(asked);
  fillTable(asked);
  document.title = asked.q ? `${asked.q} · mirage` : "mirage";
  show(asked);
}

/** `inPlace` leaves the old photos up until the new ones are there, so that nothing jumps. */
function show(asked, inPlace = false) {
  const [last, top] = [view, history.state?.top ?? 0];
  last?.stop();
  const own = (view = Object.assign(new View(asked), { basis: basis(), couldAsk: status.images > 0 }));
  if (!inPlace) own.mount(0);
  own.ready = load(own, inPlace && last).then(() => {
    if (own !== view) return;
    own.mount(inPlace ? scrollY : top);
    own.settled = true;
  });
  showPhoto(own);
}

const refresh = () => show(view.asked, view.total > 0);

async function load(own, replaced) {
  if (!own.couldAsk) return explainWait(own);
  const { q, like, upload } = own.asked;
  try {
    await (q ? answer : own.asked.table ? table : like || upload ? similar : browse)(own);
    if (replaced) await own.catchUp(replaced);
  } catch (error) {
    explain(own, error);
  }
}

function explain(own, error) {
  if (error.code === "cancelled") {
    own.tell("", "Cancelled", button("Ask again", again));
    own.stop(); // or a change to the folder would start it again
  } else if (error.code === "no-match") {
    own.tell("", "Nothing passes these filters", error.message, button("Clear the filters", clearFilters));
  } else {
    const isOfTheAddress = error instanceof SyntaxError;
    const cause = isOfTheAddress ? "This link is cut short or altered. Ask the question again." : error.message;
    own.tell("failed", "That did not work", cause, !isOfTheAddress && (undoing(own.asked) || button("Try again", refresh)));
  }
}

function explainWait(own) {
  const when = status.answers_early ? "as soon as the first photos are indexed" : "once every photo is indexed";
  if (status.state === "failed" && status.has_model) {
    own.tell("failed", "Your photos could not be opened", status.error);
  } else if (status.state === "failed") {
    const retry = () => request("retry", { method: "POST" }).catch(() => {}); // the status says what comes of it
    own.tell("failed", "The model could not be loaded", status.error, button("Try again", retry));
  } else if (status.state !== "unknown") {
    own.tell("waiting", "Getting ready…", `Ask now: the answer comes ${when}.`);
  }
}

/** A new question may follow up the last answer. The same one again is read as it was before. */
function conversation(q) {
  if (!q) return {};
  const marked = only(["phrase", "yes", "no"], view.asked);
  if (q === view.asked.q) return { ...only(["after", "earlier", ...(view.reply ? ["edits"] : [])], view.asked), ...marked };
  if (!view.reply?.query) return { ...only(["after", "earlier"], view.asked), ...marked };
  return { after: JSON.stringify(view.reply.query), earlier: view.asked.q + (view.asked.edits ? " (changed)" : ""), ...marked };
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
addEventListener("moved", route);

let resting;
onscroll = () => {
  clearTimeout(resting);
  resting = setTimeout(() => view.settled && view.total && history.replaceState({ ...history.state, top: scrollY }, ""), REST_MS);
};

route();
poll((failure) => {
  if (failure) view.basis = undefined; // whatever did not load is tried again once the server is back
  const isOutdated = view.basis !== basis() && !(basis() === "partial" && view.couldAsk);
  if (!failure && isOutdated && view.settled && !view.signal.aborted) refresh();
});

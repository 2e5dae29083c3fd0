// The view of a question: its answer, how it was read, and the photos that it rests on.

import { FILTERS, amend, go, only, query } from "./address.js";
import { api } from "./api.js";
import { UNMARKED, marks } from "./marks.js";
import { button, count, element, inWords, noted, percent } from "./parts.js";
import { PAGE } from "./view.js";

const CLOSE = 24;
const LONG = 120; // characters, past which a reply is no headline
const ALONE = { after: "", earlier: "" };

export const replies = new Map(); // so that Back does not ask again
const keyOf = (view) => query({ ...view.asked, bar: "" });

export async function answer(view) {
  const known = replies.get(keyOf(view));
  const reply = known?.basis === view.basis ? known.reply : await ask(view);
  if (view.signal.aborted) return;
  // Every question is sent with the conversation and its marks. What it made no use of leaves the address.
  if (view.asked.phrase && !reply.taught.length) return amend(UNMARKED);
  if (view.asked.after && !reply.follows) {
    view.asked = { ...view.asked, ...ALONE };
    amend(ALONE);
  }
  replies.set(keyOf(view), { basis: view.basis, reply });
  view.reply = reply;
  const [low, high] = reply.interval ?? [];
  view.tell(
    reply.text.length > LONG ? "long" : "",
    reply.text,
    reply.unchecked.length && unchecked(reply.unchecked),
    reply.follows && view.asked.earlier && `Follows “${view.asked.earlier}”`,
    reply.confidence !== null && `${percent(reply.confidence)} confident`,
    low !== high && `Likely between ${low.toLocaleString("en")} and ${high.toLocaleString("en")}`,
    `Read as: ${reply.read_as}`,
    !reply.found && "Try other words, or fewer.",
    ...noted(reply.notes),
    view.asked.phrase && taught(view.asked),
    reply.layout === "tally" && bars(reply.groups, view),
  );
  list(view, reply);
}

function ask(view) {
  const { q, after, phrase } = view.asked;
  const cancel = () => {
    view.tell("", "Cancelled", button("Ask again", () => dispatchEvent(new Event("again"))));
    view.stop();
    view.mount();
  };
  view.tell("waiting", "Looking…", "A question that needs a close look takes a few seconds. The first takes longer.", button("Cancel", cancel));
  const body = JSON.stringify({
    question: q,
    after: after && { query: JSON.parse(after) },
    examples: phrase && { [phrase]: marks(view.asked) },
    close: CLOSE,
    ...only(FILTERS, view.asked),
  });
  return api("ask", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal: view.signal });
}

function unchecked(phrases) {
  return element("p", { className: "unchecked" }, "Not checked:", ...phrases.map((words) => element("mark", {}, words)));
}

function taught(asked) {
  const forget = Object.assign(button("Forget them", () => amend(UNMARKED)), { className: "link" });
  return element("p", {}, `“${asked.phrase}” was taught by ${count(Object.keys(marks(asked)).length, "mark")}. `, forget);
}

/** A bar counts the cited photos that it opens. The answer's own figures may be estimates. */
function bars(groups, { asked }) {
  const rows = groups.map(({ value, photos: own }) => {
    const chosen = asked.bar === value;
    const onclick = () => go({ ...asked, bar: chosen ? "" : value });
    const bar = element("span", { className: "bar" });
    bar.style.width = percent(own.length / groups[0].photos.length);
    const parts = [element("span", {}, value), bar, element("span", {}, `${own.length.toLocaleString("en")} cited`)];
    return element("button", { onclick, ariaPressed: String(chosen) }, ...parts);
  });
  return element("div", { className: "bars" }, ...rows);
}

function line(photo, onclick) {
  const cells = [photo.name + photo.place, photo.reply].map((words) => element("span", {}, words));
  return element("button", { className: "line", name: photo.id, onclick }, ...cells);
}

function list(view, reply) {
  const { bar } = view.asked;
  const chosen = new Set(reply.groups.find(({ value }) => value === bar)?.photos);
  const cited = reply.evidence.filter((photo) => !bar || chosen.has(photo.id));
  const best = reply.cited > reply.evidence.length ? "best " : "";
  const title = `The ${best}${inWords(cited)} ${bar ? `cited for “${bar}”` : "that this rests on"}`;
  const add = view.section(title, { className: `cited ${reply.layout}`, ...(reply.layout === "lines" && { draw: line }) });
  let offset = 0;
  view.next = () => {
    add(cited.slice(offset, (offset += PAGE)));
    if (offset < cited.length) return true;
    if (!bar) view.section("Close matches, not cited", { className: "close" })(reply.close);
    return false;
  };
}

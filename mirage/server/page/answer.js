// The view of a question: its answer, how it was read, and the photos that it rests on.

import { FILTERS, amend, go, only, query } from "./address.js";
import { UNMARKED, marks } from "./marks.js";
import { button, count, element, inWords, noted, number, percent } from "./parts.js";
import { editsOf, reading } from "./reading.js";
import { saving, slowly } from "./working.js";

const CLOSE = 24;
const LONG = 120; // characters, past which a reply is no headline
const KEPT_REPLIES = 20;
const ALONE = { after: "", earlier: "" };

export const replies = new Map(); // so that Back does not ask again
const keyOf = (view) => query({ ...view.asked, bar: "" });

export async function answer(view) {
  const known = replies.get(keyOf(view));
  const reply = known?.basis === view.basis ? known.reply : await ask(view);
  if (view.signal.aborted) return;
  // Every question is sent with the conversation and its marks. What it made no use of leaves the address.
  if (view.asked.phrase && !reply.taught.length) return amend(UNMARKED);
  if (view.asked.after && reply.query && !reply.follows) {
    view.asked = { ...view.asked, ...ALONE };
    amend(ALONE);
  }
  replies.set(keyOf(view), { basis: view.basis, reply });
  if (replies.size > KEPT_REPLIES) replies.delete(replies.keys().next().value);
  view.reply = reply;
  tell(view, reply);
  await (reply.layout === "sides" ? sides : cited)(view, reply);
  if (!view.asked.bar) await section(view, "Close matches, not cited", reply.close, { className: "close" });
}

function question(asked) {
  return {
    question: asked.q,
    after: asked.after ? { query: JSON.parse(asked.after) } : undefined,
    edits: editsOf(asked),
    examples: asked.phrase && { [asked.phrase]: marks(asked) },
    ...only(FILTERS, asked),
  };
}

async function ask(view) {
  view.tell("waiting", "Looking…");
  return (await slowly("ask", { ...question(view.asked), close: CLOSE }, view.signal)).json();
}

function tell(view, reply) {
  const { asked } = view;
  const [low, high] = reply.interval ?? [];
  view.tell(
    reply.text.length > LONG ? "long" : "",
    reply.text,
    reply.query && reply.unchecked.length && unchecked(reply.unchecked),
    reply.follows && asked.earlier && `Follows “${asked.earlier}”`,
    reply.confidence !== null && `${percent(reply.confidence)} confident`,
    low !== high && `Likely between ${number(low)} and ${number(high)}`,
    `Read as${asked.edits ? ", with your changes" : ""}: ${reply.read_as}`,
    reading(reply.parts, asked),
    !reply.found && reply.parts.some((part) => part.words) && "Try other words, or fewer.",
    ...noted(reply.notes),
    asked.phrase && taught(asked),
    reply.layout === "tally" && bars(reply.groups, asked),
    reply.cited && saving("ask.csv", question(asked)),
  );
}

function unchecked(phrases) {
  return element("p", { className: "unchecked" }, "Not checked:", ...phrases.map((words) => element("mark", {}, words)));
}

function taught(asked) {
  const forget = button("Forget them", () => amend(UNMARKED), "link");
  return element("p", {}, `“${asked.phrase}” was taught by ${count(Object.keys(marks(asked)).length, "mark")}. `, forget);
}

function bars(groups, asked) {
  const most = Math.max(1, ...groups.map(({ value }) => value));
  const rows = groups.map(({ name, value, photos }) => {
    const chosen = asked.bar === name;
    const onclick = () => go({ ...asked, bar: chosen ? "" : name }, "pushState", { top: scrollY });
    const bar = element("span", { className: "bar" });
    bar.style.width = percent(value / most);
    const parts = [element("span", {}, name), bar, element("span", {}, number(value))];
    return element("button", { onclick, name, ariaPressed: String(chosen), disabled: !photos.length }, ...parts);
  });
  return element("div", { className: "bars" }, ...rows);
}

function line(photo, onclick) {
  const cells = [photo.name + photo.place, photo.taken?.slice(0, 10), photo.reply].map((words) => element("span", {}, words));
  return element("button", { className: "line", name: photo.id, onclick }, ...cells);
}

function section(view, heading, photos, { className, ...options }) {
  const kind = photos.some((photo) => photo.reply) ? "replies" : "";
  return view.section(heading, async () => ({ photos, total: photos.length }), { size: photos.length || 1, className: `${className} ${kind}`, ...options });
}

function photosOf(reply, group) {
  const own = new Set(group?.photos);
  return reply.evidence.filter((photo) => own.has(photo.id));
}

function cited(view, reply) {
  const { bar } = view.asked;
  const photos = bar ? photosOf(reply, reply.groups.find(({ name }) => name === bar)) : reply.evidence;
  const best = reply.cited > reply.evidence.length ? "best " : "";
  const why = bar ? `cited for “${bar}”` : reply.found ? "that this rests on" : "that came closest";
  const heading = `The ${best}${photos.length === 1 ? inWords(photos).slice(2) : inWords(photos)} ${why}`;
  return section(view, heading, photos, reply.layout === "lines" ? { className: "lines", draw: line } : { className: "cited" });
}

async function sides(view, reply) {
  const all = view.body.appendChild(element("div", { className: "sides" }));
  for (const group of reply.groups) {
    const into = all.appendChild(element("section", {}, element("h2", {}, `${group.name}: `, element("strong", {}, String(group.value)))));
    await section(view, "", photosOf(reply, group), { className: "cited", into });
  }
}

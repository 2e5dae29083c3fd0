// One photo, large, with what is known of it and the way to its neighbours.
// The address has its id as `photo`, its place in the view as `at`, and another page of its file as `page`.

import { FILTERS, address, amend, go, only } from "./address.js";
import { api } from "./api.js";
import { mark, markOf } from "./marks.js";
import { $, element, pathOf } from "./parts.js";
import { clearStage, stageOf, takesArrows } from "./stage.js";

export const CLOSED = { photo: "", at: "", page: "" };

const LABELS = new Map([["keyword", "Keywords"], ["person", "People"], ["location", "Tagged place"], ["rating", "Stars"]]);
const KEYS = { ArrowLeft: "previous", ArrowRight: "next", PageUp: "page-before", PageDown: "page-after", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" };
const dialog = $("viewer");
let view;
let shown; // the photo that is drawn
let around; // a promise of the pages beside it
let place; // where it is in the view, or was before it left
let isListed = false;
let steps = Promise.resolve(); // so that quick presses all count, in order

export async function showPhoto(current) {
  view = current;
  const { photo: id, page, at } = address();
  const isStale = () => view !== current || address().photo !== id || address().page !== page;
  if (!id || !view.couldAsk) return close();
  place ??= Number(at) || 0;
  const isTurned = page && page !== id;
  const wanted = isTurned ? page : id;
  if (shown?.id !== wanted && (isTurned || view.placeOf(id) < 0)) { // the picture need not wait for an answer
    const gone = (error) => ({ name: error.message, place: "", facts: {}, copies: [], time: null, gone: true });
    const photo = await api(pathOf({ id: wanted })).catch(gone);
    if (isStale()) return;
    draw({ ...photo, id: wanted });
  }
  const listed = await locate(id);
  if (!isStale()) draw((!isTurned && listed) || { ...shown, fit: "", reply: "", box: null });
}

/** Gives the photo as the view lists it, if it does. */
async function locate(id) {
  const own = view;
  await own.ready;
  const there = await own.at(place).catch(() => {});
  const found = there?.id === id ? place : own.placeOf(id);
  if (own !== view) return locate(id);
  if (address().photo !== id) return undefined;
  isListed = found >= 0;
  if (isListed) place = found;
  return isListed ? own.at(found) : undefined;
}

const neighbour = (by) => (isListed ? place + by : Math.min(place, view.total) + Math.min(by, 0));

async function step(by) {
  if (!address().photo) return;
  await locate(address().photo);
  const at = neighbour(by);
  const other = await view.at(at).catch(() => {});
  if (!other || !address().photo) return;
  place = at;
  amend({ photo: other.id, at: String(at), page: "" });
}

async function turn(side) {
  const other = (await around)?.[side];
  if (!other || !address().photo) return;
  draw(other);
  amend({ page: other.id === address().photo ? "" : other.id });
}

function draw(photo) {
  const last = shown;
  shown = photo;
  if (!dialog.open) dialog.showModal();
  stageOf(photo, photo.page && photo.path === last?.path);
  if (photo.id !== last?.id) pages(photo);
  $("viewer-name").textContent = photo.name + photo.place;
  dialog.querySelector("dl").replaceChildren(...(photo.gone ? [] : describe(photo)));
  $("previous").ariaDisabled = String(neighbour(-1) < 0);
  $("next").ariaDisabled = String(neighbour(1) >= view.total);
  $("play").hidden = photo.time === null;
  $("play").textContent = `Play${photo.place.replace(" at", " from")}`;
  const phrase = view.asked.phrase || view.reply?.teachable;
  $("marking").hidden = !phrase;
  $("marked").textContent = `“${phrase}”: ${view.reply?.text ?? ""}`;
  for (const [name, fits] of [["yes", true], ["no", false]]) {
    $(name).ariaPressed = String(markOf(photo.id) === fits);
    $(name).onclick = () => mark(phrase, photo.id, fits);
  }
}

async function pages(photo) {
  $("pages").hidden = !photo.page;
  around = photo.page && api(pathOf(photo, "around")).catch(() => {});
  const found = await around;
  if (!found || photo.id !== shown?.id) return;
  $("page-number").textContent = `Page ${photo.page} of ${found.last_page}`;
  $("page-before").ariaDisabled = String(!found.previous);
  $("page-after").ariaDisabled = String(!found.next);
}

function describe(photo) {
  const facts = {
    Reply: photo.reply,
    Score: photo.fit,
    Date: photo.taken ? photo.taken.slice(0, 16).replace("T", " ") : "None in the file",
  };
  const own = Object.entries(photo.facts).map(([name, value]) => [LABELS.get(name) ?? name.charAt(0).toUpperCase() + name.slice(1), value]);
  const file = { Path: photo.path, Copies: photo.copies.join("\n") };
  const known = [...Object.entries(facts), ...own, ...Object.entries(file)].filter(([, value]) => value);
  return known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
}

function close() {
  const [wasOpen, last] = [shown, place];
  shown = place = undefined;
  clearStage();
  dialog.close();
  if (wasOpen) view.focus(Math.min(last, view.total - 1));
}

function leave() {
  if (!address().photo) return;
  if (history.state?.opened) history.back();
  else amend(CLOSED);
}

const inTurn = (work) => () => (steps = steps.then(work));
$("previous").onclick = inTurn(() => step(-1));
$("next").onclick = inTurn(() => step(1));
$("page-before").onclick = inTurn(() => turn("previous"));
$("page-after").onclick = inTurn(() => turn("next"));
$("similar").onclick = () => go({ like: shown.id, ...only(FILTERS, address()) });
$("close").onclick = leave;
dialog.addEventListener("click", (event) => event.target === dialog && leave());
dialog.onclose = () => dialog.open || !shown || leave(); // by Escape
addEventListener("keydown", (event) => {
  const control = $(KEYS[event.key]);
  const isTaken = event.altKey || event.ctrlKey || event.metaKey || (event.key.startsWith("Arrow") && takesArrows(event.target));
  if (!dialog.open || !control?.checkVisibility() || isTaken) return;
  event.preventDefault();
  control.click();
});

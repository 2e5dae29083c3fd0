// One photo, large, with what is known of it and the way to its neighbours.

import { FILTERS, address, amend, go, only } from "./address.js";
import { api } from "./api.js";
import { mark, markOf } from "./marks.js";
import { $, element, picture } from "./parts.js";

const LABELS = new Map([["keyword", "Keywords"], ["person", "People"], ["location", "Tagged place"], ["rating", "Stars"]]);
const MOST_SOUGHT = 2000; // of a list, for a photo that a link names
const dialog = $("viewer");
let view;
let shown; // the photo that is drawn
let place = 0; // where it is in the list, or was before it left
let steps = Promise.resolve(); // so that quick presses all count, in order

const find = (id) => view.photos.findIndex((photo) => photo.id === id);

export async function showPhoto(current) {
  view = current;
  const id = address().photo;
  const isStale = () => view !== current || address().photo !== id;
  if (!id || !view.couldAsk) return close();
  if (find(id) < 0 && shown?.id !== id) {
    const gone = (error) => ({ id, name: error.message, place: "", facts: {}, copies: [], gone: true });
    const photo = await api(`photos/${encodeURIComponent(id)}`).catch(gone);
    if (isStale()) return;
    draw({ ...photo, id });
  }
  if (find(id) < 0) await locate(id);
  if (isStale()) return;
  if (find(id) >= 0) place = find(id);
  draw(view.photos[find(id)] ?? { ...shown, fit: "", reply: "", box: null });
}

async function locate(id) {
  const own = view;
  await own.ready;
  await own.reach(() => find(id) >= 0 || own.photos.length >= MOST_SOUGHT).catch(() => {}); // the view has said why
  if (own !== view) await locate(id);
}

function neighbour(by) {
  const at = find(address().photo);
  return at >= 0 ? at + by : Math.min(place, view.photos.length) + Math.min(by, 0);
}

async function step(by) {
  if (!address().photo) return;
  await locate(address().photo);
  await view.reach(() => neighbour(by) < view.photos.length).catch(() => {});
  const other = view.photos[neighbour(by)];
  if (other && address().photo) amend({ photo: other.id });
}

function draw(photo) {
  if (shown?.id !== photo.id || dialog.querySelector(".missing")) $("stage").replaceChildren(picture(photo, "large"));
  shown = photo;
  outline();
  $("viewer-name").textContent = photo.name + photo.place;
  dialog.querySelector("dl").replaceChildren(...(photo.gone ? [] : describe(photo)));
  $("previous").ariaDisabled = String(neighbour(-1) < 0);
  $("next").ariaDisabled = String(neighbour(1) >= view.photos.length && !view.next);
  const phrase = view.asked.phrase || view.reply?.teachable;
  $("marking").hidden = !phrase;
  $("marked").textContent = `“${phrase}”: ${view.reply?.text ?? ""}`;
  for (const [name, fits] of [["yes", true], ["no", false]]) {
    $(name).ariaPressed = String(markOf(photo.id) === fits);
    $(name).onclick = () => mark(phrase, photo.id, fits);
  }
  if (!dialog.open) dialog.showModal();
}

/** The drawing has the picture's own proportions, so the two are fitted to the stage alike. */
function outline() {
  const { naturalWidth: width, naturalHeight: height } = $("stage").querySelector("img") ?? {};
  $("outline").toggleAttribute("hidden", !(shown?.box && width));
  if (!(shown?.box && width)) return;
  const [left, top, right, bottom] = shown.box;
  const edges = { x: left * width, y: top * height, width: (right - left) * width, height: (bottom - top) * height };
  $("outline").setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const [name, value] of Object.entries(edges)) $("outline").firstElementChild.setAttribute(name, value);
}

function describe(photo) {
  const facts = {
    Reply: photo.reply,
    Score: photo.fit,
    Taken: photo.taken ? photo.taken.slice(0, 16).replace("T", " ") : "No date in the file",
  };
  const own = Object.entries(photo.facts).map(([name, value]) => [LABELS.get(name) ?? name.charAt(0).toUpperCase() + name.slice(1), value]);
  const file = { Path: photo.path, Copies: photo.copies.join("\n") };
  const known = [...Object.entries(facts), ...own, ...Object.entries(file)].filter(([, value]) => value);
  return known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
}

function close() {
  dialog.close();
  if (shown) view.cardOf(shown.id)?.focus();
  [shown, place] = [undefined, 0];
}

function leave() {
  if (!address().photo) return;
  if (history.state?.opened) history.back();
  else amend({ photo: "" });
}

$("stage").addEventListener("load", outline, true);
$("previous").onclick = () => (steps = steps.then(() => step(-1)));
$("next").onclick = () => (steps = steps.then(() => step(1)));
$("similar").onclick = () => go({ like: shown.id, ...only(FILTERS, address()) });
$("close").onclick = leave;
dialog.onclick = (event) => event.target === dialog && leave();
dialog.onclose = () => dialog.open || !shown || leave(); // by Escape
addEventListener("keydown", (event) => dialog.open && !event.altKey && $({ ArrowLeft: "previous", ArrowRight: "next" }[event.key])?.click());

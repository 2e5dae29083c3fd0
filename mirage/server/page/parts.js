// What the page is built from. Words only ever become text nodes, so no name or reply can be taken for markup.

import { whyNot } from "./api.js";

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const number = (value) => value.toLocaleString("en");
export const count = (many, noun) => `${number(many)} ${noun}${many === 1 ? "" : "s"}`;
export const pathOf = (photo, part) => ["photos", encodeURIComponent(photo.id), part].filter(Boolean).join("/");

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (words, onclick, className = "") => element("button", { onclick, className }, words);
export const noted = (notes) => notes.map((note) => element("p", { className: "note" }, note));

/** The focus goes to the control of the same name, or else to `area`, so that Tab need not start from the top. */
export function keepingFocus(area, change) {
  const focused = area.contains(document.activeElement) && document.activeElement;
  change();
  if (focused) (area.querySelector(`[name="${CSS.escape(focused.name)}"]`) ?? area).focus({ preventScroll: true });
}

/** With no `total`, the bar only shows that something is going on. */
export function measure(bar, done, total) {
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

/** "2 photos and 1 page" */
export function inWords(photos) {
  const kinds = Map.groupBy(photos, (photo) => (photo.page ? "page" : photo.time === null ? "photo" : "video frame"));
  return new Intl.ListFormat("en-GB").format([...kinds].map(([kind, own]) => count(own.length, kind)));
}

export function picture(photo, size) {
  const path = pathOf(photo, `image?size=${size}`);
  const image = element("img", { alt: size === "large" ? photo.name : "", src: `api/${path}` });
  image.onerror = async () => {
    if (image.isConnected) image.replaceWith(element("span", { className: "missing" }, (await whyNot(path)) ?? "This did not load."));
  };
  return image;
}

export function card(photo, onclick) {
  const name = photo.name + (photo.copies.length ? ` +${photo.copies.length}` : "");
  const detail = [photo.place.replace(/^,? /, ""), photo.fit].filter(Boolean).join(" · ");
  return element(
    "button",
    { className: "card", name: photo.id, onclick },
    picture(photo, "small"),
    photo.reply && element("span", { className: "reply" }, photo.reply),
    element("span", { className: "caption" }, element("span", {}, name), element("span", {}, detail)),
  );
}

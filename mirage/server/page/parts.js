// What the page is built from. Words only ever become text nodes, so no name or reply can be taken for markup.

import { api } from "./api.js";

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (words, onclick) => element("button", { onclick }, words);
export const noted = (notes) => notes.map((note) => element("p", { className: "note" }, note));

/** "2 photos and 1 page" */
export function inWords(photos) {
  const kinds = Map.groupBy(photos, (photo) => (photo.page ? "page" : photo.time === null ? "photo" : "video frame"));
  return new Intl.ListFormat("en-GB").format([...kinds].map(([kind, own]) => count(own.length, kind)));
}

export function picture(photo, size) {
  const path = `photos/${encodeURIComponent(photo.id)}/image?size=${size}`;
  const image = element("img", { alt: size === "large" ? photo.name : "", loading: "lazy", src: `api/${path}` });
  image.onerror = async () => {
    // An image is not told why it failed, and a request is.
    const why = await api(path).catch((error) => (error.code === "no-json" ? "This did not load." : error.message));
    image.replaceWith(element("span", { className: "missing" }, why));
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

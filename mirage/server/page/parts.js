// What the page is built from. Words only ever become text nodes, so no name or reply can be taken for markup.

const LABELS = new Map([["keyword", "Keywords"], ["person", "People"], ["location", "Tagged place"], ["rating", "Stars"]]);

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export async function api(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is mirage serve still running?");
  });
  const body = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

export function picture(photo, size) {
  const image = element("img", { alt: size === "large" ? photo.name : "", loading: "lazy" });
  const missing = "This photo cannot be opened. Is its drive connected?";
  image.onerror = () => image.replaceWith(element("span", { className: "missing" }, missing));
  image.src = `api/photos/${photo.id}/image?size=${size}`;
  return image;
}

export function card(photo, open) {
  const copies = photo.copies.length ? ` +${photo.copies.length}` : "";
  const score = photo.score === null ? "" : percent(photo.score);
  const caption = [photo.name + copies, [photo.place.replace(/^,? /, ""), score].filter(Boolean).join(" · ")].map((words) => element("span", {}, words));
  const button = element(
    "button",
    { className: "card", onclick: open },
    picture(photo, "small"),
    photo.reply && element("span", { className: "reply" }, photo.reply),
    element("span", { className: "caption" }, ...caption),
  );
  return element("li", {}, button);
}

export function describe(photo) {
  const facts = {
    Reply: photo.reply,
    Match: photo.score !== null && percent(photo.score),
    Taken: photo.taken ? photo.taken.slice(0, 16).replace("T", " ") : "No date in the file",
  };
  const own = Object.entries(photo.facts).map(([name, value]) => [LABELS.get(name) ?? name.charAt(0).toUpperCase() + name.slice(1), value]);
  const file = { Path: photo.path, Copies: photo.copies.join("\n") };
  const known = [...Object.entries(facts), ...own, ...Object.entries(file)].filter(([, value]) => value);
  return known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
}

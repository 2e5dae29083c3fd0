// The views that need no question: all the photos, and those like an example.

import { FILTERS, go, only, query } from "./address.js";
import { api } from "./api.js";
import { $, button, element, noted, picture } from "./parts.js";

const EXAMPLES = ["Show me sunsets", "How many photos show a dog?", "What animals are in here?", "More cats or dogs?"];

export const uploads = new Map();

export function browse(view) {
  const examples = EXAMPLES.map((q) => button(q, () => go({ q, ...view.asked })));
  view.tell("", "Ask about your photos", "Type a question, or drop in an image to find ones like it. For example:", ...examples);
  return list(view, "Your collection");
}

export function similar(view) {
  const { like, upload } = view.asked;
  const file = uploads.get(upload);
  if (upload && !file) return view.tell("", "Choose that image again", "A page cannot keep a file over a reload.");
  view.tell("", "Photos like this one");
  $("answer").prepend(file ? element("img", { src: URL.createObjectURL(file), alt: "" }) : picture({ id: like }, "small"));
  return list(view, "Closest first", file);
}

async function list(view, heading, file) {
  const request = { signal: view.signal, ...(file && { method: "POST", body: file }) };
  const source = (offset, limit) => {
    const asked = query({ ...only(["like", ...FILTERS], view.asked), offset, limit });
    return api(`search${file ? "/image" : ""}?${asked}`, request);
  };
  const { notes } = await view.section(heading, source, { scored: "alike" });
  if (!view.signal.aborted) $("answer").append(...noted(notes));
}

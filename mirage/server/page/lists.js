// The views that need no question: all the photos, and those like an example.

import { FILTERS, go, only, query } from "./address.js";
import { api } from "./api.js";
import { $, button, element, noted, picture } from "./parts.js";
import { PAGE } from "./view.js";

const EXAMPLES = ["Show me sunsets", "How many photos show a dog?", "What animals are in here?", "More cats or dogs?"];

export const uploads = new Map();

export function browse(view) {
  const examples = EXAMPLES.map((q) => button(q, () => go({ q, ...view.asked })));
  view.tell("", "Ask about your photos", "Type a question, or drop in an image to find ones like it. For example:", ...examples);
  list(view, view.section("Your collection"));
}

export function similar(view) {
  const { like, upload } = view.asked;
  const file = uploads.get(upload);
  if (upload && !file) return view.tell("", "Choose that image again", "A page cannot keep a file over a reload.");
  view.tell("", "Photos like this one");
  $("answer").prepend(file ? element("img", { src: URL.createObjectURL(file), alt: "" }) : picture({ id: like }, "small"));
  list(view, view.section("Closest first", { scored: "alike" }), file);
}

function list(view, add, file) {
  const request = { signal: view.signal, ...(file && { method: "POST", body: file }) };
  let offset = 0;
  view.next = async () => {
    const asked = query({ ...only(["like", ...FILTERS], view.asked), offset, limit: PAGE });
    const page = await api(`search${file ? "/image" : ""}?${asked}`, request);
    if (!offset) $("answer").append(...noted(page.notes));
    add(page.photos);
    offset += PAGE;
    return page.more;
  };
}

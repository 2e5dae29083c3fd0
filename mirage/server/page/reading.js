// How a question was read, as parts that can be removed or changed. The address holds the changes, as `edits`.

import { go } from "./address.js";
import { button, element } from "./parts.js";

export const editsOf = (asked) => JSON.parse(asked.edits ?? "[]");

/** A button that takes back the last change. */
export const undoing = (asked) => asked.edits && button("Undo the last change", () => apply(asked, editsOf(asked).slice(0, -1)), "link");

export function reading(parts, asked) {
  if (!parts.length && !asked.edits) return undefined;
  const edit = ({ kind, label }, to) => apply(asked, [...editsOf(asked), { kind, label, to }]);
  return element("div", { className: "parts", role: "group", ariaLabel: "Parts of the reading" }, ...parts.map((part) => chip(part, edit)), undoing(asked));
}

function apply(asked, edits) {
  go({ ...asked, bar: "", edits: edits.length && JSON.stringify(edits) });
}

function chip(part, edit) {
  const { label, words, removable, checked } = part;
  const name = words === null ? element("span", {}, label) : element("button", { ariaLabel: `Change ${label}`, onclick: change }, label);
  const remove = removable && element("button", { ariaLabel: `Remove ${label}`, onclick: () => edit(part) }, "×");
  const whole = element("span", { className: checked ? "part" : "part doubtful" }, name, remove);

  function change() {
    const input = element("input", { value: words, required: true, maxLength: 500, ariaLabel: `In place of ${label}` });
    const back = () => (form.replaceWith(whole), name.focus());
    const onsubmit = (event) => {
      event.preventDefault();
      const to = input.value.trim();
      if (to && to !== words) edit(part, to);
      else back();
    };
    const form = element("form", { className: "part", onsubmit }, input, element("button", {}, "Change"));
    input.addEventListener("keydown", (event) => event.key === "Escape" && back());
    whole.replaceWith(form);
    input.select();
    input.focus();
  }
  return whole;
}

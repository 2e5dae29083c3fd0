// The view of a table: a row for each photo, and a column for each phrase or question.

import { FILTERS, address, go, only } from "./address.js";
import { $, count, element, noted, percent, picture } from "./parts.js";
import { saving, slowly } from "./working.js";

export const TABLE = ["table", "columns", "where"];

const MOST_COLUMNS = 8;
const ROWS = 16; // to a page, since a question may take seconds for each
const fields = $("tabling").elements;

export function fillTable(asked) {
  $("tabling").hidden = !asked.table;
  for (const name of ["columns", "where"]) fields[name].value = asked[name] ?? "";
}

export async function table(view) {
  const columns = [...new Set((view.asked.columns ?? "").split("\n").map((line) => line.trim()).filter(Boolean))];
  if (!columns.length) return view.tell("", "Make a table", "A phrase is quick. A question takes seconds for each row.");
  if (columns.length > MOST_COLUMNS) return view.tell("failed", "Too many columns", `Keep ${MOST_COLUMNS}, or use mirage table.`);
  view.tell("waiting", "Filling the table…");
  const asked = { columns, ...only(["where", ...FILTERS], view.asked) };
  const written = (cells) => Object.fromEntries(columns.map((name) => [name, spelt(cells, name)])); // whole, for the viewer
  let said; // the notes so far
  const source = async (offset, limit) => {
    const { rows, total, notes } = await (await slowly("table", { ...asked, offset, limit }, view.signal)).json();
    if (!said) view.tell("", `A table of ${count(total, "row")}`, total && saving("table.csv", asked));
    said ??= new Set();
    $("answer").append(...noted(notes.filter((note) => !said.has(note) && said.add(note))));
    return { photos: rows.map(({ photo, cells }) => ({ ...photo, cells, facts: { ...written(cells), ...photo.facts } })), total };
  };
  const heading = element("div", { role: "row" }, ...["File", ...columns].map((name) => element("span", { role: "columnheader" }, name)));
  const into = element("div", { className: "table", role: "table", ariaLabel: "Table" }, heading);
  into.style.setProperty("--columns", columns.length);
  const draw = (photo, onclick) => [
    element("span", { role: "rowheader" }, element("button", { name: photo.id, onclick }, picture(photo, "small"), element("span", {}, photo.name + photo.place))),
    ...columns.map((name) => cell(photo.cells, name)),
  ];
  await view.section("", source, { into, draw, size: ROWS, className: "rows", role: "rowgroup" });
  if (view.total) view.body.append(into);
}

function spelt(cells, name) {
  const value = cells[name] ?? "–";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return `${name} currency` in cells ? value.replace(/0$/, "") : String(value); // an amount has three decimals, for the dinar
}

function cell(cells, name) {
  const [value, probability, currency] = ["", " probability", " currency"].map((suffix) => cells[name + suffix] ?? null);
  const words = spelt(cells, name);
  // A Yes or No has the probability of Yes.
  const doubt = probability !== null && `${percent(value === false ? 1 - probability : probability)} likely`;
  const detail = doubt || currency;
  return element("span", { role: "cell", title: words }, element("span", {}, words), detail && element("small", {}, detail));
}

$("make-table").onclick = () => {
  if (!address().table) go({ table: "1", ...only(FILTERS, address()) });
  fields.columns.focus();
};
$("tabling").onsubmit = (event) => {
  event.preventDefault();
  go({ ...address(), columns: fields.columns.value.trim(), where: fields.where.value.trim() });
};

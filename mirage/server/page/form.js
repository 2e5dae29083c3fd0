// The ways to ask: the box, the filters, and an image that is chosen, dropped or pasted.

import { FILTERS, address, only } from "./address.js";
import { api } from "./api.js";
import { uploads } from "./lists.js";
import { $, element } from "./parts.js";
import { TABLE } from "./table.js";

const fields = $("form").elements;
const options = (values) => values.map((value) => element("option", { value }));

export function fill(asked) {
  for (const name of ["q", ...FILTERS]) fields[name].value = asked[name] ?? "";
  $("filters").open ||= FILTERS.some((name) => asked[name]);
}

export function clearFilters() {
  for (const name of FILTERS) fields[name].value = "";
  $("form").requestSubmit();
}

/** `start` is given what was asked for, with the filters. */
export function onAsking(start) {
  const filters = () => only(FILTERS, Object.fromEntries(FILTERS.map((name) => [name, fields[name].value.trim()])));
  const searchBy = (file) => {
    if (!file) return;
    const upload = String(Date.now());
    uploads.set(upload, file);
    start({ upload, ...filters() });
  };
  $("form").onsubmit = (event) => {
    event.preventDefault();
    const q = fields.q.value.trim();
    start({ ...(q ? { q } : only(["like", "upload", ...TABLE], address())), ...filters() });
    if (document.activeElement === fields.q) fields.q.select(); // ready for a follow-up
  };
  $("file").onchange = () => {
    searchBy($("file").files[0]);
    $("file").value = "";
  };
  ondrop = (event) => {
    event.preventDefault();
    $("drop").hidden = true;
    searchBy(event.dataTransfer.files[0]);
  };
  document.onpaste = (event) => searchBy(event.clipboardData.files[0]);
}

$("clear").onclick = clearFilters;
$("choose").onclick = () => $("file").click();
fields.folder.onfocus = async () => $("folders").replaceChildren(...options(await api("folders").catch(() => [])));
$("filters").ontoggle = async () => {
  const choices = $("filters").open ? await api("choices").catch(() => ({})) : {};
  for (const [name, values] of Object.entries(choices)) $(`${name}-choices`).replaceChildren(...options(values));
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea") || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  fields.q.focus();
  fields.q.select();
});
ondragover = (event) => {
  event.preventDefault();
  $("drop").hidden = !event.dataTransfer.types.includes("Files");
};
ondragleave = (event) => event.relatedTarget || ($("drop").hidden = true);

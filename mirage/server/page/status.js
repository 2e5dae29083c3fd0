// How the server is doing. It is asked again and again, which is how the page follows the folder.

import { api } from "./api.js";
import { $, count, element, measure, number } from "./parts.js";

const BUSY_MS = 1000;
const IDLE_MS = 2000;

export let status = { state: "unknown", images: 0 };

/** What a view rests on. One that was made on another basis is out of date. */
export function basis() {
  if (status.state === "ready") return status.version;
  if (status.state === "failed") return status.error;
  return status.images ? "partial" : status.state;
}

export async function poll(then) {
  let failure;
  try {
    status = await api("status");
  } catch (error) {
    failure = error;
  }
  const busy = !failure && ["loading", "indexing"].includes(status.state);
  const said = failure?.message ?? words();
  if ($("status").textContent !== said) $("status").textContent = said; // or it would be read out again
  $("progress").hidden = !busy;
  measure($("progress"), status.done, status.total);
  $("show-left-out").hidden = !status.notes?.length;
  $("show-left-out").textContent = status.skipped ? `${count(status.skipped, "file")} could not be read` : "What was left out";
  setTimeout(poll, busy ? BUSY_MS : IDLE_MS, then);
  then(failure);
}

function words() {
  return {
    loading: status.doing ? `${status.doing}, once…` : "Loading the model…",
    indexing: status.total ? `Indexing: ${number(status.done)} of ${count(status.total, "file")}` : "Looking for new photos…",
    ready: status.holds,
    failed: status.images ? `Indexing stopped: ${status.error}` : "",
  }[status.state];
}

$("show-left-out").onclick = async () => {
  const lines = await api("left-out").catch((error) => [error.message]);
  $("left-out").querySelector("ul").replaceChildren(...lines.map((line) => element("li", {}, line)));
  $("left-out").showModal();
};

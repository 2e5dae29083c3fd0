// Requests that may take long. Each shows how far it has come, and can be cancelled.

import { api, request } from "./api.js";
import { $, button, element, measure, number } from "./parts.js";

const EVERY_MS = 500;

export async function slowly(path, body, signal) {
  const [name, own] = [crypto.getRandomValues(new Uint32Array(2)).join("-"), new AbortController()];
  const [words, bar] = [element("span", { role: "status" }), element("progress", { ariaLabel: "Progress" })];
  const cancel = () => own.abort(Object.assign(new Error("Cancelled."), { code: "cancelled" }));
  const notice = element("div", { className: "notice" }, words, button("Cancel", cancel), bar);
  const show = ({ begun, doing, done, total }) => {
    const said = begun ? (total ? `${doing}: ${number(done)} of ${number(total)}` : `${doing ?? "Working"}…`) : "Waiting for its turn…";
    if (words.textContent !== said) words.textContent = said; // or it would be read out again
    measure(bar, done, total);
  };
  show({ begun: true });
  const watching = setInterval(() => {
    if (!notice.isConnected) $("notices").append(notice);
    api(`progress/${name}`).then(show, () => {}); // the request itself will say what is wrong
  }, EVERY_MS);
  try {
    return await request(path, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Request-Id": name },
      body: JSON.stringify(body),
      signal: AbortSignal.any([own.signal, signal ?? own.signal]),
    });
  } finally {
    clearInterval(watching);
    notice.remove();
  }
}

/** Gives the notice, which stays until it is pressed or removed. */
export function trouble(error, retry) {
  const dismissing = (then) => () => (notice.remove(), then?.());
  const parts = [element("span", {}, error.message), button("Try again", dismissing(retry)), button("Dismiss", dismissing())];
  const notice = element("div", { className: "notice trouble", role: "alert" }, ...parts);
  $("notices").append(notice);
  return notice;
}

/** A button that saves what `path` gives. That goes on while other things are looked at. */
export function saving(path, body) {
  const save = async () => {
    try {
      const href = URL.createObjectURL(await (await slowly(path, body)).blob());
      element("a", { href, download: `mirage-${path}` }).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      if (error.code !== "cancelled") trouble(error, save);
    }
  };
  return button("Save as CSV", save, "link");
}

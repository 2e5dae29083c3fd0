// What one address shows: some words, and a list of photos that grows a page at a time.

import { address, go, query } from "./address.js";
import { $, button, card, element, percent } from "./parts.js";

export const PAGE = 48;

export class View {
  photos = [];
  /** Adds a page of photos, and gives whether there are more. Null at the end. */
  next = null;
  /** Resolves once the first photos are there, or the view has failed. */
  ready = Promise.resolve();
  #stop = new AbortController();
  #body = element("div", {});
  #foot = element("div", { className: "foot" });
  #nearTheEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.more(), { rootMargin: "600px" });
  #ids = new Set();
  #loading = null;

  constructor(asked) {
    this.asked = asked;
    this.signal = this.#stop.signal;
  }

  get key() {
    return query(this.asked);
  }

  mount() {
    if (this.#body.isConnected) return;
    const focused = $("results").contains(document.activeElement) && document.activeElement.name;
    $("results").replaceChildren(this.#body, this.#foot);
    if (focused) this.cardOf(focused)?.focus({ preventScroll: true });
  }

  stop() {
    this.#stop.abort();
    this.#nearTheEnd.disconnect();
  }

  tell(kind, title, ...lines) {
    if (this.signal.aborted) return;
    const parts = lines.filter(Boolean).map((line) => (typeof line === "string" ? element("p", {}, line) : line));
    $("answer").className = kind;
    $("answer").replaceChildren(element("h1", {}, title), ...parts);
  }

  /** Gives a function that adds photos under `title`. `scored` says what their scores mean. */
  section(title, { className = "", scored = "match", draw = card } = {}) {
    const list = element("ul", { className: `grid ${className}` });
    return (photos) => {
      // Pages overlap if the folder changes between them.
      for (const found of photos.filter(({ id }) => !this.#ids.has(id))) {
        const photo = { ...found, fit: found.score === null ? "" : `${percent(found.score)} ${scored}` };
        const open = () => go({ ...address(), photo: photo.id }, "pushState", { ...history.state, opened: true });
        if (!list.parentNode) this.#body.append(element("h2", {}, title), list);
        list.append(element("li", {}, draw(photo, open)));
        this.photos.push(photo);
        this.#ids.add(photo.id);
      }
    };
  }

  cardOf(id) {
    return this.#body.querySelector(`[name="${CSS.escape(id)}"]`);
  }

  /** Gives whether a page was added. */
  more() {
    return (this.#loading ??= this.#load().finally(() => (this.#loading = null)));
  }

  async reach(enough) {
    while (!enough() && (await this.more()));
  }

  async #load() {
    if (!this.next || this.signal.aborted) return false;
    try {
      if (!(await this.next())) this.next = null;
    } catch (error) {
      if (!this.photos.length) throw error;
      this.#nearTheEnd.disconnect();
      this.#foot.replaceChildren(element("p", {}, error.message), button("Try again", () => this.more()));
      return false;
    }
    this.#foot.replaceChildren(this.next ? button("Show more", () => this.more()) : "");
    this.#nearTheEnd.disconnect(); // observing anew fires again if it is still in sight
    if (this.next) this.#nearTheEnd.observe(this.#foot);
    return true;
  }
}

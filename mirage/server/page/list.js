// A list of any length. Only the rows near the window are in the document, and only a few pages of them in memory.

import { element } from "./parts.js";
import { trouble } from "./working.js";

export const MOST_LISTED = 100_000; // more would pass the height that browsers allow an element
const MARGIN = 700; // pixels drawn beyond the window
const KEPT_PAGES = 10;

export class List {
  total = 0;
  /** The places that are drawn: from the first, up to the second. */
  drawn = [0, 0];
  #pages = new Map();
  #loading = new Map();
  #items = new Map();
  #stalled = null;
  #atTheTop = 0; // the place at the top of the window, with its fraction

  /** `source(offset, limit)` gives `{ photos, total }`, and `draw(photo, place)` an item's content. */
  constructor({ source, size, draw, className, signal, role = "list" }) {
    Object.assign(this, { source, size, draw, signal });
    this.element = element("ul", { className: `grid ${className}`, role });
    addEventListener("scroll", () => this.paint(), { signal });
    addEventListener("resize", () => this.#reflow(), { signal });
    signal.addEventListener("abort", () => this.#stalled?.remove());
  }

  async at(place) {
    return (await this.#page(Math.floor(place / this.size)))[place % this.size];
  }

  /** Among the pages in memory. -1 if it is in none. */
  placeOf(id) {
    for (const [number, photos] of this.#pages) {
      const at = photos.findIndex((photo) => photo.id === id);
      if (at >= 0) return number * this.size + at;
    }
    return -1;
  }

  focus(place) {
    if (!this.element.isConnected) return;
    const { columns, pitch, top } = this.#measure();
    if (!this.#items.has(place)) scrollBy(0, top + Math.floor(place / columns) * pitch - innerHeight / 2);
    this.paint();
    this.#items.get(place)?.querySelector("button")?.focus();
  }

  paint() {
    if (!this.element.isConnected || !this.total) return;
    const { columns, pitch, top } = this.#measure();
    const rows = Math.ceil(this.total / columns);
    this.#atTheTop = (-top / pitch) * columns;
    // One row always stays, so that Tab finds a list that is out of sight.
    const first = Math.max(0, Math.min(Math.floor((-top - MARGIN) / pitch), rows - 1));
    const last = Math.max(first + 1, Math.ceil((innerHeight - top + MARGIN) / pitch));
    Object.assign(this.element.style, { height: `${rows * pitch}px`, paddingTop: `${first * pitch}px` });
    this.#keep(first * columns, Math.min(last * columns, this.total));
    const missing = this.#fill();
    // One page at a time, so that those which are scrolled past are never asked for.
    if (missing === undefined || this.#loading.size || this.#stalled?.isConnected) return;
    this.#page(missing).catch((error) => {
      if (!this.signal.aborted) this.#stalled = trouble(error, () => this.paint());
    });
  }

  /** Rows of another length would put other photos in the window, as when a phone is turned. */
  #reflow() {
    const place = this.#atTheTop;
    this.paint();
    if (!this.element.isConnected || place <= 0 || place >= this.total) return;
    const { columns, pitch, top } = this.#measure();
    scrollBy(0, top + (place / columns) * pitch);
  }

  /** The style sheet gives every item of a list the same height, even an empty one. */
  #measure() {
    if (!this.#items.size) this.#keep(0, 1);
    const style = getComputedStyle(this.element);
    const pitch = this.element.firstChild.getBoundingClientRect().height + parseFloat(style.rowGap);
    return { columns: style.gridTemplateColumns.split(" ").length, pitch, top: this.element.getBoundingClientRect().top };
  }

  /** Items that stay are not moved, since that would take the focus from them. */
  #keep(from, to) {
    this.drawn = [from, to];
    for (const [place, item] of this.#items) {
      if (place >= from && place < to) continue;
      item.querySelector("img")?.removeAttribute("src"); // which ends its request
      item.remove();
      this.#items.delete(place);
    }
    for (let place = to - 1; place >= from; place--) {
      if (this.#items.has(place)) continue;
      const order = this.element.role === "list" ? { ariaPosInSet: place + 1, ariaSetSize: this.total } : { role: "row", ariaRowIndex: place + 2 };
      this.#items.set(place, this.element.insertBefore(element("li", order), this.#items.get(place + 1) ?? null));
    }
  }

  /** Gives the first page that is still needed. */
  #fill() {
    let missing;
    for (let place = this.drawn[0]; place < this.drawn[1]; place++) {
      const [item, number] = [this.#items.get(place), Math.floor(place / this.size)];
      if (item.firstChild) continue;
      const photo = this.#pages.get(number)?.[place % this.size];
      if (photo) item.append(...[this.draw(photo, place)].flat());
      else if (!this.#pages.has(number)) missing ??= number;
    }
    return missing;
  }

  #page(number) {
    if (!this.#pages.has(number) && !this.#loading.has(number)) this.#loading.set(number, this.#load(number));
    return this.#pages.get(number) ?? this.#loading.get(number);
  }

  async #load(number) {
    const { photos, total } = await this.source(number * this.size, this.size).finally(() => this.#loading.delete(number));
    this.total = Math.min(total, MOST_LISTED);
    this.#pages.set(number, photos);
    if (this.#pages.size > KEPT_PAGES) this.#pages.delete(this.#pages.keys().next().value);
    this.paint();
    return photos;
  }
}

// What one address shows: some words, and lists of photos. A place counts through all of its lists.

import { address, go, query } from "./address.js";
import { List, MOST_LISTED } from "./list.js";
import { $, card, element, keepingFocus, noted, number, percent } from "./parts.js";

export class View {
  lists = [];
  body = element("div", {});
  /** Resolves once the first photos are there, or the view has failed. */
  ready = Promise.resolve();
  #stop = new AbortController();

  constructor(asked) {
    this.asked = asked;
    this.signal = this.#stop.signal;
  }

  get key() {
    return query(this.asked);
  }

  get total() {
    return this.#start();
  }

  /** Puts its lists in the place of the last view's, scrolled to `top`. */
  mount(top) {
    keepingFocus($("results"), () => {
      $("results").replaceChildren(this.body);
      for (const list of this.lists) list.paint(); // which gives them their heights
      scrollTo(0, top);
      for (const list of this.lists) list.paint();
    });
  }

  stop() {
    this.#stop.abort();
  }

  tell(kind, title, ...lines) {
    if (this.signal.aborted) return;
    const parts = lines.filter(Boolean).map((line) => (typeof line === "string" ? element("p", {}, line) : line));
    $("answer").className = kind;
    keepingFocus($("answer"), () => $("answer").replaceChildren(element("h1", {}, title), ...parts));
  }

  /** Adds a list under `heading`, unless it is empty. `scored` says what its scores mean. Gives its first page. */
  async section(heading, source, { into = this.body, size = 48, scored = "match", draw = card, className = "", role } = {}) {
    let first;
    const fit = ({ score }) => (score === null || score === 1 ? "" : `${percent(score)} ${scored}`); // 1 is for passing a filter
    const opening = (photo, place) => () => {
      const at = String(this.#start(list) + place);
      go({ ...address(), photo: photo.id, at }, "pushState", { ...history.state, opened: true });
    };
    const list = new List({
      source: async (offset, limit) => {
        const page = await source(offset, limit);
        first ??= page;
        return { photos: page.photos.map((one) => ({ ...one, fit: fit(one) })), total: page.total };
      },
      draw: (photo, place) => draw(photo, opening(photo, place)),
      ...{ size, className, role, signal: this.signal },
    });
    await list.at(0);
    if (!list.total) return first;
    this.lists.push(list);
    into.append(...(heading ? [element("h2", {}, heading)] : []), list.element);
    if (first.total > MOST_LISTED) this.body.prepend(...noted([`The first ${number(MOST_LISTED)} are listed. Filters narrow them.`]));
    return first;
  }

  async at(place) {
    const [list, own] = this.#within(place);
    return list?.at(own);
  }

  /** -1 unless it has been loaded. */
  placeOf(id) {
    const list = this.lists.find((one) => one.placeOf(id) >= 0);
    return list ? this.#start(list) + list.placeOf(id) : -1;
  }

  focus(place) {
    const [list, own] = this.#within(place);
    list?.focus(own);
  }

  /** Loads what `other` has drawn, so that this can take its place with nothing missing. */
  async catchUp(other) {
    const each = this.lists.flatMap((list, at) => (other.lists[at]?.drawn ?? []).map((place) => [list, Math.max(0, place - 1)]));
    await Promise.all(each.map(([list, place]) => place < list.total && list.at(place)));
  }

  /** How many photos come before `list`, or with none, how many there are. */
  #start(list) {
    return this.lists.slice(0, list && this.lists.indexOf(list)).reduce((sum, one) => sum + one.total, 0);
  }

  #within(place) {
    const list = this.lists.find((one) => place >= 0 && place < this.#start(one) + one.total);
    return [list, place - this.#start(list)];
  }
}

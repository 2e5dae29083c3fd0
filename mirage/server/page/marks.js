// Photos marked as showing a phrase, or not. The address holds them, as `phrase`, `yes` and `no`.

import { address, amend } from "./address.js";

export const UNMARKED = { phrase: "", yes: "", no: "" };

const content = (id) => id.split("-")[0]; // copies are one picture, and take one mark

export function marks({ yes, no }) {
  const each = (ids, fits) => (ids ? ids.split(".").map((id) => [id, fits]) : []);
  return Object.fromEntries([...each(yes, true), ...each(no, false)]);
}

export const markOf = (id) => marks(address())[content(id)];

/** The same mark again takes it off. */
export function mark(phrase, id, fits) {
  const all = { ...marks(address()), [content(id)]: markOf(id) === fits ? undefined : fits };
  const [yes, no] = [true, false].map((wanted) => Object.keys(all).filter((one) => all[one] === wanted).join("."));
  history.replaceState({ ...history.state, opened: false }, ""); // or closing the viewer would go back, and undo this
  amend(yes || no ? { phrase, yes, no } : UNMARKED);
}

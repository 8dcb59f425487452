// Two rules for a mouse or a finger: the page holds still under a press, and a double click does
// not act on what its first half has put under the pointer.

import { isOn } from "./dom.js";

/** A slower double click counts as two. The browser's own count would drop deliberate clicks. */
const DOUBLE_CLICK_MS = 250;

/** The time of the latest click that has acted, and of the latest that has changed the page. */
let [clickedAt, changedAt] = [-Infinity, -Infinity];

export const pointer = {
  /** Whether it holds a control down. A redraw now could change what the press means. */
  isDown: false,
};

/**
 * Notes that something else may now be under the pointer, as after a move, a new game or a scroll.
 * If a click did that, its second half is ignored wherever it lands.
 */
export function noteChange() {
  changedAt = clickedAt;
}

/** @param {() => void} released Is called when the page may be drawn again. */
export function watchPresses(released) {
  addEventListener("pointerdown", (event) => {
    pointer.isDown = event.button === 0 && isOn(event, "button, #chart");
  });
  for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
    addEventListener(end, () => {
      pointer.isDown = false;
      released();
    });
  }

  /** A key's click has a `detail` of 0. @param {MouseEvent} event */
  const isTooSoon = (event) => event.detail > 0 && event.timeStamp - changedAt < DOUBLE_CLICK_MS;
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    if (isTooSoon(event)) {
      event.preventDefault();
      event.stopPropagation();
    } else clickedAt = event.detail > 0 ? event.timeStamp : -Infinity;
  };
  addEventListener("click", onClick, { capture: true });
  // A list opens, and a field takes the focus, before any click.
  addEventListener("mousedown", (event) => isTooSoon(event) && event.preventDefault());
}

// Two rules for a mouse or a finger: the page holds still under a press, and a double click makes
// one move.

import { isOn } from "./dom.js";

/** A slower double click counts as two. The browser's own count would drop deliberate clicks. */
const DOUBLE_CLICK_MS = 250;

/** The time of the latest click that has acted, and of the latest that made a move. */
let [clickedAt, movedAt] = [-Infinity, -Infinity];

export const pointer = {
  /** Whether it holds a control down. A redraw now could change what the press means. */
  isDown: false,
};

/**
 * Notes that a move was made or a game begun. If a click did that, its second half is ignored
 * wherever it lands, since the page may have changed under the pointer.
 */
export function noteMove() {
  movedAt = clickedAt;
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
  const isTooSoon = (event) => event.detail > 0 && event.timeStamp - movedAt < DOUBLE_CLICK_MS;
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

// Two rules for a mouse or a finger: the page holds still under a press, and a double click makes
// one move.

import { isOn } from "./dom.js";

/** The controls that make a move or begin a game. What they draw may come under a second click. */
const MOVERS = "#takes, #submit, #sides, #invite, #again";

export const pointer = {
  /** Whether it holds a control down. A redraw now could change what the press means. */
  isDown: false,
};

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

  /** @param {MouseEvent} event */
  const dropSecondClick = (event) => {
    // `detail` is the browser's count of clicks in a row, by the user's own settings.
    if (event.detail > 1 && isOn(event, MOVERS)) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", dropSecondClick, { capture: true });
}

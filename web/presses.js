// Two rules for a mouse or a finger: the page holds still under a press, and a double press is one.

/** A press that begins this soon after a click, and this near, is the second half of it. */
const DOUBLE_MS = 400;
const DOUBLE_PIXELS = 30;
/** People press these quickly on purpose. */
const STEPPERS = "#back, #forward, #earlier, #later";

export const pointer = {
  /** Whether it holds a control down. A redraw now could change what the press means. */
  isDown: false,
  /** Whether a press where the last one was would be dropped. */
  isSettling: false,
};

/** @param {() => void} changed Is called when `pointer` has changed. */
export function watchPresses(changed) {
  let [x, y, isSecond] = [0, 0, false];
  /** @param {Event} event @param {string} selector */
  const isOn = ({ target }, selector) => target instanceof Element && !!target.closest(selector);

  addEventListener("pointerdown", (event) => {
    const distance = Math.hypot(event.clientX - x, event.clientY - y);
    isSecond = pointer.isSettling && distance < DOUBLE_PIXELS;
    pointer.isDown = event.button === 0 && isOn(event, "button, #chart");
  });
  for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
    addEventListener(end, () => {
      pointer.isDown = false;
      changed();
    });
  }

  let timer = 0;
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    // A key makes a click too, with a `detail` of 0.
    if (event.detail === 0) return;
    if (isSecond || isOn(event, '[aria-disabled="true"]')) {
      event.preventDefault();
      event.stopPropagation();
    } else if (isOn(event, "button") && !isOn(event, STEPPERS)) {
      [x, y, pointer.isSettling] = [event.clientX, event.clientY, true];
      clearTimeout(timer);
      timer = setTimeout(() => {
        pointer.isSettling = false;
        changed();
      }, DOUBLE_MS);
    }
  };
  addEventListener("click", onClick, { capture: true });
}

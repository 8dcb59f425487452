// The keyboard. Each key stands for a button, or walks the takes.

import { byId, focusBoard, isOn } from "./dom.js";
import { pointer } from "./presses.js";

/** @type {Record<string, string>} */
const BUTTON_OF = {
  Home: "first",
  ArrowLeft: "back",
  " ": "play",
  ArrowRight: "forward",
  End: "last",
};
/** An empty field has no use for these keys, and a list of choices also takes ↑ and ↓. */
const TYPING = "#n, #seed, [placeholder]:not(:placeholder-shown)";
/** Space does on these what it does in any page. */
const TAKES_SPACE = "select, textarea, #hints, form button, #takes, #sides, #invite, #again, #play";

export function watchKeys() {
  addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const isSpace = event.key === " ";
    // A key that is held down would play every take that comes under the focus.
    if (event.repeat && (isSpace || event.key === "Enter") && !isOn(event, "textarea")) {
      return event.preventDefault();
    }
    if (event.key === "ArrowDown" || event.key === "ArrowUp") return walkTakes(event);
    const id = BUTTON_OF[event.key];
    if (!id || isOn(event, TYPING) || (isSpace && isOn(event, TAKES_SPACE))) return;
    event.preventDefault();
    // Nothing is drawn under a press, so that press would end on a board that was never shown.
    if (pointer.isDown) return;
    // From there the focus would come to a take of another board, and the next Space take that.
    if (isOn(event, "#takes, #prompt")) focusBoard();
    byId(id).click();
  });
}

/** @param {KeyboardEvent} event */
function walkTakes(event) {
  const buttons = [...byId("takes").querySelectorAll("button")];
  const index = buttons.indexOf(/** @type {HTMLButtonElement} */ (event.target));
  const isAbove = isOn(event, "#board, #prompt") || (event.target === document.body && !scrollY);
  if (buttons.length === 0 || (index < 0 && !isAbove)) return;
  event.preventDefault();
  buttons[index + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
}

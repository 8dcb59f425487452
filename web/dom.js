// Small helpers for the views. Text goes in as text, never as markup.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** The keys then work the game, and neither Enter nor Space presses anything by accident. */
export function focusBoard() {
  byId("board").focus({ preventScroll: true });
}

/** @param {Event} event @param {string} selector */
export function isOn({ target }, selector) {
  return target instanceof Element && target.closest(selector) !== null;
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, so that it stays selected and is not announced again.
 * @param {string} id @param {string} text
 */
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * Unlike `disabled`, this leaves the keyboard's focus where it is.
 * @param {Element} control @param {boolean} isEnabled
 */
export function enable(control, isEnabled) {
  control.ariaDisabled = `${!isEnabled}`;
}

/**
 * Shows a button for each item. Buttons are reused, so that a redraw loses no click or focus.
 * @param {HTMLElement} list @param {{ value: string, parts: HTMLElement[] }[]} items
 */
export function fill(list, items) {
  while (list.children.length > items.length) list.lastElementChild?.remove();
  return items.map(({ value, parts }, index) => {
    const button = list.children[index] ?? list.appendChild(html("button", ""));
    button.setAttribute("value", value);
    if (button.textContent !== parts.map((part) => part.textContent).join(" ")) {
      button.replaceChildren(...parts.flatMap((part) => [" ", part]).slice(1));
    }
    return button;
  });
}

/**
 * The class that gives a player's colour.
 * @param {string} player As the service or the page spells it.
 */
export function colourOf(player) {
  return /alice/i.test(player) ? "alice" : "bob";
}

/** @param {string} player */
export function nameOf(player) {
  return colourOf(player) === "alice" ? "Alice" : "Bob";
}

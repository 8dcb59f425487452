// Wires the forms, the buttons, the keys and the address to a game.

import { addressOf, pushAddress, readAddress, replaceAddress } from "./address.js";
import { moveUnder } from "./chart.js";
import { byId, field, write } from "./dom.js";
import { Game } from "./game.js";
import { BadInput, integer } from "./numbers.js";
import { lineOf, PACES, readRecord, SIDES, setupFrom } from "./setup.js";
import { show } from "./view.js";

/** @import { Line } from "./line.js" */
/** @import { Setup } from "./setup.js" */

/** @type {Record<string, (game: Game) => void>} */
const BUTTONS = {
  first: (game) => game.goTo(0),
  back: (game) => game.goTo(game.at - 1),
  play: (game) => (game.isRunning ? game.goTo(game.at) : game.play()),
  forward: (game) => game.forward(),
  last: (game) => game.goTo(Infinity),
  earlier: (game) => game.goTo(Math.min(...game.rows) - 1),
  later: (game) => game.goTo(Math.max(...game.rows) + 1),
  "as-alice": (game) => steer(game, () => game.takeOver("alice")),
  "as-bob": (game) => steer(game, () => game.takeOver("bob")),
};
/** @type {Record<string, string>} */
const KEYS = { Home: "first", ArrowLeft: "back", ArrowRight: "forward", End: "last" };

const hints = field("hints");
/** Absent only while the address is no game. @type {Game | undefined} */
let game;
let frame = 0;

function changed(isBranch = false) {
  if (!game) return;
  (isBranch ? pushAddress : replaceAddress)(addressOf(game, hints.checked));
  // However many moves arrive, the page is drawn once a frame.
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => game && show(game, hints.checked));
}

/** @param {Setup} setup @param {Line} line @param {number} [pausedAt] */
function start(setup, line, pausedAt, isBranch = true) {
  game?.stop();
  game = new Game(setup, line, pausedAt, changed);
  fillForm(setup);
  for (const problem of document.querySelectorAll(".problem")) problem.textContent = "";
  byId("analysis").hidden = false;
  changed(isBranch);
  game.resume();
}

function startFromAddress() {
  const query = readAddress();
  const setup = setupFrom(query);
  game?.stop();
  game = undefined;
  byId("analysis").hidden = true;
  hints.checked = query.get("hints") !== "off";
  fillForm(setup);
  reporting("setup", () => {
    const line = lineOf(setup);
    const problem = line.read(query.get("takes") ?? "");
    const move = query.get("move");
    start(setup, line, move ? Number(integer("move", move, 0n)) : undefined, false);
    write("setup-problem", problem);
  });
}

/** @param {Partial<Setup>} setup */
function fillForm(setup) {
  for (const [id, value] of Object.entries(setup)) field(id).value = value;
  // A link may name a choice that the list lacks, which would leave it blank.
  for (const select of document.querySelectorAll("select")) {
    select.selectedIndex = Math.max(0, select.selectedIndex);
  }
}

function readForm() {
  return setupFrom(new FormData(/** @type {HTMLFormElement} */ (byId("setup"))));
}

/**
 * Runs an action that may hand a side to the user, and has the form follow.
 * @param {Game} game @param {() => void} action
 */
function steer({ setup }, action) {
  const { alice, bob } = setup;
  reporting("turn", action);
  if (setup.alice !== alice || setup.bob !== bob) fillForm({ alice: setup.alice, bob: setup.bob });
}

/**
 * Shows bad input beside its form, until that form is next used.
 * @param {string} form @param {() => void} action
 */
function reporting(form, action) {
  try {
    write(`${form}-problem`, "");
    action();
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    write(`${form}-problem`, error.message);
  }
}

/** @param {string} form @param {() => void} action */
function onSubmit(form, action) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/** @param {string} id @param {(game: Game, value: string, event: MouseEvent) => void} action */
function onPress(id, action) {
  byId(id).addEventListener("click", (event) => {
    const button = event.target instanceof Element && event.target.closest("button");
    if (game && button && button.ariaDisabled !== "true") action(game, button.value, event);
  });
}

for (const select of document.querySelectorAll("select")) {
  for (const [value, label] of select.id === "pace" ? PACES : SIDES) {
    select.add(new Option(label, value));
  }
}
for (const [id, action] of Object.entries(BUTTONS)) onPress(id, action);
onPress("moves", (game, number) => game.goTo(Number(number)));
onPress("takes", (game, take, { detail: clicks }) => {
  // The button is about to stand for another take, so no second click or key may reach it.
  byId("prompt").focus({ preventScroll: true });
  if (clicks <= 1 && game.canTake) steer(game, () => game.take(take));
});
onSubmit("turn", () => {
  const text = field("take").value.trim();
  if (!game?.canTake || !text) return;
  steer(game, () => {
    game?.take(text);
    field("take").value = "";
  });
});
onSubmit("setup", () => reporting("setup", () => start(readForm(), lineOf(readForm()))));
onSubmit("jump", () =>
  reporting("jump", () => {
    const text = field("move").value.trim();
    game?.goTo(Number(integer("move", text, 0n, BigInt(game.line.length))));
  }),
);
onSubmit("paste", () =>
  reporting("paste", () => {
    const { setup, line, problem } = readRecord(field("record").value.trim(), readForm());
    start(setup, line, 0);
    write("setup-problem", problem);
    byId("chart").focus({ preventScroll: true });
    scrollTo(0, 0);
  }),
);
// No click comes if a redraw replaces the shape under the pressed button.
byId("chart").addEventListener("mousedown", (press) => {
  if (press.button === 0) game?.goTo(moveUnder(press, game, hints.checked));
});
byId("pace").addEventListener("change", () => game?.setPace(field("pace").value));
hints.addEventListener("change", () => changed());
addEventListener("keydown", (event) => {
  const action = BUTTONS[KEYS[event.key] ?? ""];
  const isChord = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  const isTyping = document.activeElement?.matches("input:not(#hints), select, textarea");
  if (!game || !action || isChord || isTyping) return;
  event.preventDefault();
  action(game);
});
addEventListener("resize", () => changed());
addEventListener("popstate", startFromAddress);
startFromAddress();

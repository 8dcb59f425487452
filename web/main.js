// Wires the forms, the buttons, the keys and the address to a game.

import { addressOf, pushAddress, readAddress, replaceAddress } from "./address.js";
import { moveUnder } from "./chart.js";
import { byId, field, nameOf, write } from "./dom.js";
import { Game } from "./game.js";
import { BadInput, integer } from "./numbers.js";
import { pointer, watchPresses } from "./presses.js";
import { readRecord } from "./record.js";
import { againstComputer, lineOf, PACES, SIDES, setupFrom } from "./setup.js";
import { show } from "./view.js";

/** @import { Line } from "./line.js" */
/** @import { Setup } from "./setup.js" */

/** @type {Record<string, (game: Game) => void>} */
const BUTTONS = {
  first: (game) => game.goTo(0),
  back: (game) => game.goTo(game.at - 1),
  play: (game) => (game.isMoving ? game.goTo(game.at) : game.play()),
  forward: (game) => game.stepForward(),
  last: (game) => game.goTo(Infinity),
  earlier: (game) => game.goTo(Math.min(...game.rows) - 1),
  later: (game) => game.goTo(Math.max(...game.rows) + 1),
  "as-alice": (game) => game.takeOver("alice"),
  "as-bob": (game) => game.takeOver("bob"),
  invite: (game) => begin(againstComputer(game.setup)),
  again: (game) => begin(game.hasOneUser ? { ...game.setup } : againstComputer(game.setup)),
};
/** @type {Record<string, string>} */
const KEYS = { Home: "first", ArrowLeft: "back", ArrowRight: "forward", End: "last" };

const hints = field("hints");
/** Absent only while the address is no game. @type {Game | undefined} */
let game;
let frame = 0;
/** Whether the message on screen still holds. The user's next press or edit ends it in any case. */
let messageHolds = () => true;

function changed(isBranch = false) {
  if (game && isBranch) pushAddress(addressOf(game));
  // However many moves arrive, the page is drawn once a frame.
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    if (!game || pointer.isDown) return;
    if (!messageHolds()) say("");
    replaceAddress(addressOf(game));
    show(game);
  });
}

/** @param {string} message */
function say(message, holds = () => true) {
  write("problem", message);
  messageHolds = holds;
}

/** Runs what the user has asked for, and shows bad input as a message. @param {() => void} action */
function act(action) {
  try {
    say("");
    action();
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    say(error.message);
  }
}

/** The same, for an action on the game. @param {(game: Game) => void} action */
function press(action) {
  const current = game;
  if (!current) return;
  const { alice, bob } = current.setup;
  act(() => action(current));
  const { setup } = current;
  if (setup.alice !== alice || setup.bob !== bob) fillForm({ alice: setup.alice, bob: setup.bob });
}

/** @param {Game | undefined} next */
function replaceGame(next) {
  game?.stop();
  game = next;
  for (const id of ["game", "history"]) byId(id).hidden = !game;
  write("status", "");
  game?.setHints(hints.checked);
}

/** @param {Setup} setup @param {Line} line @param {number} [pausedAt] */
function begin(setup, line = lineOf(setup), pausedAt = undefined) {
  replaceGame(new Game(setup, line, pausedAt, changed));
  fillForm(setup);
  changed(true);
  // The keys now work the game, and no longer the field that began it.
  byId("prompt").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function beginFromAddress() {
  const query = readAddress();
  const setup = setupFrom(query);
  replaceGame(undefined);
  // Neither Back nor a value that is not understood may give away what someone has hidden.
  hints.checked &&= /^(on|1|true|yes)$/i.test(query.get("hints") ?? "on");
  fillForm(setup);
  act(() => {
    const [line, move] = [lineOf(setup), query.get("move")];
    say(line.read(query.get("takes") ?? ""));
    const pausedAt = move ? Number(integer("move", move, 0n)) : undefined;
    replaceGame(new Game(setup, line, pausedAt, changed));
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

/** @param {string} form @param {() => void} action */
function onSubmit(form, action) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    act(action);
  });
}

/** @param {string} id @param {(game: Game, value: string) => void} action */
function onPress(id, action) {
  byId(id).addEventListener("click", (event) => {
    const button = event.target instanceof Element && event.target.closest("button");
    if (button && button.ariaDisabled !== "true") press((game) => action(game, button.value));
  });
}

/** @param {Game} game */
function takeWhatIsTyped(game) {
  if (game.isMoving) {
    return say(`${nameOf(game.onTurn)} is moving. Wait, or press Pause.`, () => game.isMoving);
  }
  const text = field("take").value.trim();
  if (text) game.take(text);
  field("take").value = "";
}

for (const select of document.querySelectorAll("select")) {
  for (const [value, label] of select.id === "pace" ? PACES : SIDES) {
    select.add(new Option(label, value));
  }
}
for (const [id, action] of Object.entries(BUTTONS)) onPress(id, action);
onPress("moves", (game, number) => game.review(Number(number)));
// Without choices, the game has left the board that this button was drawn for.
onPress("takes", (game, take) => {
  if (game.choices) game.take(take);
  field("take").value = "";
});
onSubmit("turn", () => press(takeWhatIsTyped));
onSubmit("setup", () => begin(readForm()));
onSubmit("jump", () => {
  const text = field("move").value.trim();
  game?.goTo(Number(integer("move", text, 0n, BigInt(game.reach))));
  field("move").value = "";
});
onSubmit("paste", () => {
  const { setup, line, note } = readRecord(field("record").value.trim(), readForm());
  begin(setup, line, 0);
  say(note);
});
byId("chart").addEventListener("click", (event) => {
  const mark = event.target instanceof SVGElement && event.target.dataset.move;
  press((game) => (mark ? game.review(Number(mark)) : game.goTo(moveUnder(event, game))));
});
byId("pace").addEventListener("change", () => game?.setPace(field("pace").value));
hints.addEventListener("change", () => game?.setHints(hints.checked));
addEventListener("input", () => say(""));
addEventListener("keydown", (event) => {
  // A key that is held down would play every take that comes under the focus.
  if (event.repeat && event.key === "Enter" && event.target !== byId("record")) {
    event.preventDefault();
  }
  const action = BUTTONS[KEYS[event.key] ?? ""];
  const isChord = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  // An empty field has no use for these keys, and a list of choices also takes ↑ and ↓.
  const isTyping = document.activeElement?.matches(
    "#n, #seed, [placeholder]:not(:placeholder-shown)",
  );
  if (!game || !action || isChord || isTyping) return;
  event.preventDefault();
  press(action);
});
addEventListener("resize", () => changed());
addEventListener("popstate", beginFromAddress);
watchPresses(changed);
hints.checked = true;
beginFromAddress();

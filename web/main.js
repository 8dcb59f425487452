// Wires the forms, the buttons, the keys and the address to a game.

import { addressOf, pushAddress, readAddress, readGiven, replaceAddress } from "./address.js";
import { markUnder, moveUnder } from "./chart.js";
import { byId, field, focusBoard, html, isOn, nameOf, write } from "./dom.js";
import { Game } from "./game.js";
import { watchKeys } from "./keys.js";
import { BadInput, integer } from "./numbers.js";
import { noteChange, pointer, watchPresses } from "./presses.js";
import { readRecord } from "./record.js";
import {
  againstComputer,
  chanceIn,
  DEFAULTS,
  freshSeed,
  LEVELS,
  levelOf,
  lineOf,
  PACES,
  SIDES,
  setupFrom,
} from "./setup.js";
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
  "as-alice": (game) => takeOver(game, "alice"),
  "as-bob": (game) => takeOver(game, "bob"),
  again: playAgain,
};
/** @type {Record<string, Map<string, string>>} */
const OPTIONS = { alice: SIDES, bob: SIDES, random_percent: LEVELS, pace: PACES };

const hints = field("hints");
/** Absent only while the address is no game. @type {Game | undefined} */
let game;
let frame = 0;
/** What the user last typed into the fields Board and Seed. The page also fills those in itself. */
const typed = { n: "", seed: "" };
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
  write("note", "");
  byId("messages").classList.remove("of-paste");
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
  field("take").value = "";
  if (game) offerLevel(game.setup);
  game?.setHints(hints.checked);
}

/** A link may have a level between those of the list. @param {Setup} setup */
function offerLevel(setup) {
  const list = /** @type {HTMLSelectElement} */ (byId("random_percent"));
  const value = setup.random_percent;
  list.length = LEVELS.size;
  if (!LEVELS.has(value)) list.add(new Option(`${levelOf(setup)}% random`, value));
  list.value = value;
}

/** @param {Setup} setup @param {Line} line @param {number} [pausedAt] */
function begin(setup, line = lineOf(setup), pausedAt = undefined) {
  replaceGame(new Game(setup, line, line.copy(pausedAt), pausedAt, changed));
  noteChange();
  fillForm(setup);
  changed(true);
  focusBoard();
  scrollTo(0, 0);
}

/** @param {Game} game @param {"alice" | "bob"} side */
function takeOver(game, side) {
  game.takeOver(side);
  focusBoard();
}

/** Begins a game from its first board. @param {Setup} setup */
function beginAfresh(setup) {
  begin(chanceIn(setup) ? { ...setup, seed: seedAfter(setup) } : setup);
}

/** The seed of the next game: a new one, unless the user has typed this one. @param {Setup} setup */
function seedAfter({ seed }) {
  return seed && seed === typed.seed.trim() ? seed : freshSeed();
}

/** An exercise keeps its seed, so that the computer answers alike each time. @param {Game} game */
function playAgain({ setup, given }) {
  if (given.length > 0) begin({ ...setup }, given.copy());
  else beginAfresh({ ...setup });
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
    const given = givenIn(query, line, pausedAt ?? line.length);
    replaceGame(new Game(setup, line, given, pausedAt, changed));
  });
}

/**
 * The takes that Play again keeps. A link is an exercise from the position that it shows, unless
 * it says otherwise, or shows the end.
 * @param {URLSearchParams} query @param {Line} line @param {number} shown
 */
function givenIn(query, line, shown) {
  const [known, from] = [readGiven(), query.get("from")];
  if (known !== undefined) {
    const given = line.copy(0);
    given.read(known);
    return given;
  }
  if (from !== null) return line.copy(Number(integer("from", from, 0n)));
  const given = line.copy(shown);
  return given.board === 1n ? line.copy(0) : given;
}

/** @param {Partial<Setup>} setup */
function fillForm(setup) {
  for (const [id, value] of Object.entries(setup)) field(id).value = value;
  // A link may name a choice that the list lacks, which would leave it blank.
  for (const select of document.querySelectorAll("select")) {
    if (select.selectedIndex < 0) select.value = DEFAULTS[/** @type {keyof Setup} */ (select.id)];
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
    if (button && game?.enabled[id] !== false) press((game) => action(game, button.value));
  });
}

/** @param {Game} game */
function takeWhatIsTyped(game) {
  const text = field("take").value.trim();
  if (!text) return;
  if (game.isMoving) {
    return say(`${nameOf(game.onTurn)} is moving. Wait, or press Pause.`, () => game.isMoving);
  }
  makeMove(game, text);
}

/** @param {Game} game @param {string} take */
function makeMove(game, take) {
  game.take(take);
  noteChange();
  field("take").value = "";
}

function reviewPaste() {
  const [pasted, board] = [field("record").value, field("n").value];
  const { setup, line, note, isWhole } = readRecord(pasted, readForm(), board === typed.n);
  begin(setup, line, 0);
  // The field keeps its board, so that a corrected paste is read as this one was.
  field("n").value = board;
  write(isWhole ? "note" : "problem", note);
  byId("messages").classList.add("of-paste");
}

function revealBoard() {
  const before = scrollY;
  byId("position").scrollIntoView({ block: "nearest" });
  if (scrollY !== before) noteChange();
}

for (const select of document.querySelectorAll("select")) {
  for (const [value, label] of OPTIONS[select.id] ?? []) select.add(new Option(label, value));
}
for (const [value, label] of LEVELS) {
  byId("invite").append(Object.assign(html("button", "", label), { value }));
}
for (const [id, action] of Object.entries(BUTTONS)) onPress(id, action);
onPress("invite", (game, random_percent) => {
  begin({ ...againstComputer(game.setup), random_percent, seed: seedAfter(readForm()) });
});
onPress("moves", (game, number) => {
  game.review(Number(number));
  revealBoard();
});
// The game may have left the board that this button was drawn for.
onPress("takes", (game, take) => {
  if (byId("takes").dataset.board === `${game.board}`) makeMove(game, take);
});
// Only the keys give a take the focus. After a click it would have no ring, and Space would take it.
byId("choices").addEventListener("mousedown", (event) => {
  if (!isOn(event, "#takes, #prompt")) return;
  event.preventDefault();
  focusBoard();
});
// A message may cover a control, so a click puts it away, unless it is selecting text to copy.
byId("messages").addEventListener("click", () => {
  if (!getSelection()?.isCollapsed) return;
  say("");
  noteChange();
});
onSubmit("turn", () => {
  press(takeWhatIsTyped);
  // What is left in the field was refused. Typing must replace it, and not add digits to it.
  if (!field("take").value) return;
  field("take").focus();
  field("take").select();
});
onSubmit("setup", () => beginAfresh(readForm()));
onSubmit("jump", () => {
  const text = field("move").value.trim();
  game?.goTo(Number(integer("move", text, 0n, BigInt(game.reach))));
  field("move").value = "";
  revealBoard();
});
onSubmit("paste", reviewPaste);
byId("chart").addEventListener("click", (event) => {
  const mark = markUnder(event);
  press((game) => (mark ? game.review(mark) : game.goTo(moveUnder(event, game))));
});
for (const id of /** @type {const} */ (["n", "seed"])) {
  byId(id).addEventListener("input", () => {
    typed[id] = field(id).value;
  });
}
byId("pace").addEventListener("change", () => game?.setPace(field("pace").value));
hints.addEventListener("change", () => game?.setHints(hints.checked));
addEventListener("input", () => say(""));
watchKeys();
addEventListener("resize", () => changed());
addEventListener("popstate", beginFromAddress);
watchPresses(changed);
hints.checked = true;
beginFromAddress();

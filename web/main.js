// Wires the forms, the buttons, the keys and the address to a game.

import { addressOf, pushAddress, readAddress, replaceAddress } from "./address.js";
import { moveUnder } from "./chart.js";
import { byId, field, write } from "./dom.js";
import { Game } from "./game.js";
import { BadInput, integer } from "./numbers.js";
import { readRecord } from "./record.js";
import { lineOf, PACES, SIDES, setupFrom } from "./setup.js";
import { shown } from "./takes.js";
import { show } from "./view.js";

/** @import { Line } from "./line.js" */
/** @import { Setup } from "./setup.js" */

/** @type {Record<string, (game: Game) => void>} */
const BUTTONS = {
  first: (game) => game.goTo(0),
  back: (game) => game.step(-1),
  play: (game) => (game.isRunning ? game.goTo(game.at) : game.play()),
  forward: (game) => game.step(1),
  last: (game) => game.goTo(Infinity),
  earlier: (game) => game.goTo(Math.min(...game.rows) - 1),
  later: (game) => game.goTo(Math.max(...game.rows) + 1),
  "as-alice": (game) => game.takeOver("alice"),
  "as-bob": (game) => game.takeOver("bob"),
};
/** @type {Record<string, string>} */
const KEYS = { Home: "first", ArrowLeft: "back", ArrowRight: "forward", End: "last" };
/** About the time in which a person can see that the takes have changed. */
const GLANCE_MS = 250;

const hints = field("hints");
/** Absent only while the address is no game. @type {Game | undefined} */
let game;
let frame = 0;
let lastClicked = "";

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
  // Back returns to an earlier position, but must not give away what the user has hidden.
  hints.checked &&= !/^(off|0|false|no)$/i.test(query.get("hints") ?? "");
  fillForm(setup);
  reporting("setup", () => {
    const line = lineOf(setup);
    const problem = line.read(query.get("takes") ?? "");
    const move = query.get("move");
    start(setup, line, move ? Number(integer("move", move, 0n)) : undefined, false);
    warnOfTakes(problem);
  });
}

/** On a phone this message lies below the game, where it would be missed. @param {string} problem */
function warnOfTakes(problem) {
  write("setup-problem", problem);
  if (problem) byId("setup-problem").scrollIntoView({ block: "nearest" });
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
 * Runs a press on the game. That ends an error about a take, and the form follows a change of sides.
 * @param {(game: Game) => void} action
 */
function press(action) {
  if (!game) return;
  const [current, { setup }, { alice, bob }] = [game, game, game.setup];
  reporting("turn", () => action(current));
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

/** @param {string} id @param {(game: Game, value: string) => void} action */
function onPress(id, action) {
  byId(id).addEventListener("click", (event) => {
    const button = event.target instanceof Element && event.target.closest("button");
    if (button && button.ariaDisabled !== "true") press((game) => action(game, button.value));
  });
}

for (const select of document.querySelectorAll("select")) {
  for (const [value, label] of select.id === "pace" ? PACES : SIDES) {
    select.add(new Option(label, value));
  }
}
for (const [id, action] of Object.entries(BUTTONS)) onPress(id, action);
onPress("moves", (game, number) => (hints.checked ? game.review(+number) : game.goTo(+number)));
byId("takes").addEventListener("click", ({ target, detail: clicks }) =>
  press((game) => {
    const take = target instanceof HTMLButtonElement ? target.value : undefined;
    if (!take && !game.choices) throw new BadInput("The takes had not arrived. You can type one.");
    if (!take) return;
    // The button is about to stand for another take, so no key may reach it.
    byId("prompt").focus({ preventScroll: true });
    const isUnseen = clicks > 1 && take !== lastClicked && performance.now() < shown.at + GLANCE_MS;
    if (isUnseen) throw new BadInput("The takes had changed under that click. Choose again.");
    lastClicked = take;
    game.take(take, shown.board);
  }),
);
onSubmit("turn", () =>
  press((game) => {
    const text = field("take").value.trim();
    if (text) game.take(text, shown.board);
    field("take").value = "";
  }),
);
onSubmit("setup", () =>
  reporting("setup", () => {
    start(readForm(), lineOf(readForm()));
    scrollTo(0, 0);
  }),
);
onSubmit("jump", () =>
  reporting("jump", () => {
    const text = field("move").value.trim();
    const number = Number(integer("move", text, 0n, BigInt(game?.line.length ?? 0)));
    press((game) => game.goTo(number));
    field("move").value = "";
  }),
);
onSubmit("paste", () =>
  reporting("paste", () => {
    const { setup, line, problem } = readRecord(field("record").value.trim(), readForm());
    start(setup, line, 0);
    byId("chart").focus({ preventScroll: true });
    scrollTo(0, 0);
    warnOfTakes(problem);
  }),
);
// No click comes if a redraw replaces the shape under the pressed button.
byId("chart").addEventListener("mousedown", (event) => {
  const mark = event.target instanceof SVGElement && event.target.dataset.move;
  if (event.button !== 0) return;
  press((game) => (mark ? game.review(+mark) : game.goTo(moveUnder(event, game, hints.checked))));
});
byId("pace").addEventListener("change", () => game?.setPace(field("pace").value));
hints.addEventListener("change", () => changed());
addEventListener("keydown", (event) => {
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
addEventListener("popstate", startFromAddress);
byId("unsupported").remove();
hints.checked = true;
startFromAddress();

// Shows whose move it is, and the takes from the board on screen.

import { byId, enable, fill, html, nameOf, write } from "./dom.js";
import { grouped } from "./numbers.js";
import { pointer } from "./presses.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

const SMALL_TAKES = Array.from({ length: 1000 }, (_, index) => BigInt(index + 1));

/** @param {Game} game */
export function showTakes(game) {
  const { choices, isMoving, isOver, hasHints } = game;
  const [list, prompt] = [byId("takes"), byId("prompt")];
  const hadFocus = list.contains(document.activeElement) || document.activeElement === prompt;
  const takes = isMoving ? [] : hasHints ? ranked(game) : plain(game);
  if (list.dataset.board !== `${game.board}`) list.replaceChildren();
  list.dataset.board = `${game.board}`;
  const buttons = /** @type {HTMLElement[]} */ (fill(list, takes));
  for (const [index, button] of buttons.entries()) {
    enable(button, !pointer.isSettling);
    // One stop for Tab, since ↑ and ↓ walk the list.
    button.tabIndex = index === 0 ? 0 : -1;
  }
  // The focus waits on the heading while there are no takes, so that a move needs no Tab.
  if (hadFocus && !list.contains(document.activeElement)) {
    (buttons[0] ?? prompt).focus({ preventScroll: true });
  }
  byId("again").hidden = !isOver;
  write("again", game.hasOneUser ? "Play again" : "Play the computer");
  write("prompt", whoseMove(game));

  const total = choices?.totalSize ?? 0;
  const part = `Only the ${hasHints ? "best" : "smallest"} ${takes.length} of ${grouped(total)}`;
  const order = takes.length < total ? part : `${hasHints ? "Best" : "Smallest"} first`;
  write("order", takes.length > 0 ? order : "");
}

/** @param {Game} game */
function whoseMove({ setup, onTurn, isOver, isMoving, hasOneUser }) {
  const isYours = setup[onTurn] === "you";
  if (isOver) return hasOneUser ? `You ${isYours ? "lost" : "won"}` : "The game is over";
  if (isMoving) return `${nameOf(onTurn)} is moving…`;
  if (isYours && hasOneUser) return "Your move";
  return `${nameOf(onTurn)}’s move${isYours ? "" : ", paused"}`;
}

/** Past the table the first take is a search's choice, and so only a suggestion. @param {Game} game */
function ranked({ choices: { moves = [] } = {}, outlook }) {
  const isPastTable = outlook?.movesLeft === undefined;
  return moves.map((move, index) => button(move.take, worth(move, isPastTable && index === 0)));
}

/** Both the server's order and its pick of the best would give the answer away. @param {Game} game */
function plain({ board, choices: { moves = [], totalSize = 0 } = {} }) {
  const takes =
    moves.length < totalSize
      ? SMALL_TAKES.filter((take) => board % take === 0n)
      : moves.map(({ take }) => BigInt(take)).sort((a, b) => (a < b ? -1 : 1));
  return takes.map((take) => button(`${take}`));
}

/** @param {string} take @param {HTMLElement[]} notes */
function button(take, ...notes) {
  return { value: take, parts: [html("b", "", grouped(take)), ...notes] };
}

/** @param {Move} move @param {boolean} isSuggested */
function worth({ player, expectedWinner, movesLeft, betterTake }, isSuggested) {
  const wins = expectedWinner === player;
  const length = movesLeft === undefined ? "" : ` in ${movesLeft + 1}`;
  const style = betterTake ? "slip" : wins ? "wins" : "blunder";
  const text = `${wins ? "wins" : "loses"}${length}${isSuggested ? ", suggested" : ""}`;
  return html("small", style, text);
}

addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const buttons = [...byId("takes").querySelectorAll("button")];
  const index = buttons.indexOf(/** @type {HTMLButtonElement} */ (event.target));
  const isFresh = event.target === document.body && scrollY === 0 && buttons.length > 0;
  if (!step || (index < 0 && !isFresh)) return;
  event.preventDefault();
  buttons[index + step]?.focus();
});

// Shows whose move it is, and the takes from the board on screen.

import { byId, fill, html, nameOf, write } from "./dom.js";
import { grouped } from "./numbers.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

const SMALL_TAKES = Array.from({ length: 1000 }, (_, index) => BigInt(index + 1));

/** @param {Game} game */
export function showTakes(game) {
  const { choices, isMoving, isOver, hasHints, given } = game;
  const [list, prompt] = [byId("takes"), byId("prompt")];
  const hadFocus = list.contains(document.activeElement) || document.activeElement === prompt;
  const takes = isMoving ? [] : hasHints ? ranked(game) : plain(game);
  if (list.dataset.board !== `${game.board}`) list.replaceChildren();
  list.dataset.board = `${game.board}`;
  const buttons = /** @type {HTMLElement[]} */ (fill(list, takes));
  for (const [index, button] of buttons.entries()) {
    // One stop for Tab, since ↑ and ↓ walk the list.
    button.tabIndex = index === 0 ? 0 : -1;
  }
  // The focus waits on the heading until the user's next turn, so that a move needs no Tab.
  if (hadFocus && !list.contains(document.activeElement)) {
    ((isUsersTurn(game) && buttons[0]) || prompt).focus({ preventScroll: true });
  }
  byId("again").hidden = !(isOver && game.hasOneUser);
  write("again", `Play again${given.length > 0 ? ` from ${grouped(given.board)}` : ""}`);
  write("prompt", whoseMove(game));

  const total = choices?.totalSize ?? 0;
  const first = hasHints ? (isPastTable(game) ? "likely best" : "best") : "smallest";
  const order = takes.length < total ? `${takes.length} of ${grouped(total)}, ` : "";
  write("order", takes.length > 0 ? `${order}${first} first` : "");
  showMoreCue();
}

/** A phone draws no scroll bar until the list is scrolled. */
function showMoreCue() {
  const { scrollHeight, scrollTop, clientHeight } = byId("takes");
  byId("more").classList.toggle("shown", scrollHeight - scrollTop > clientHeight + 4);
}

/** Someone who steps through a record plays neither side until its end. @param {Game} game */
function isUsersTurn({ setup, onTurn, hasOneUser, at, line }) {
  return setup[onTurn] === "you" && (hasOneUser || at === line.length);
}

/** @param {Game} game */
function isPastTable({ outlook }) {
  return outlook?.movesLeft === undefined;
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
function ranked(game) {
  const moves = game.choices?.moves ?? [];
  return moves.map((move, index) => button(move.take, worth(move, isPastTable(game) && !index)));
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
function worth({ player, expectedWinner, movesLeft, missedTake, betterTake }, isSuggested) {
  const wins = expectedWinner === player;
  const length = movesLeft === undefined ? ", length unknown" : ` in ${movesLeft + 1}`;
  const style = missedTake ? "blunder" : betterTake ? "slip" : wins ? "wins" : "faint";
  const text = `${wins ? "wins" : "loses"}${length}${isSuggested ? ", suggested" : ""}`;
  return html("small", style, text);
}

byId("takes").addEventListener("scroll", showMoreCue);

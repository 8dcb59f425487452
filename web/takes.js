// Shows the takes from the board on screen.

import { byId, enable, fill, html, nameOf, write } from "./dom.js";
import { grouped } from "./numbers.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

const SMALL_TAKES = Array.from({ length: 1000 }, (_, index) => BigInt(index + 1));

/** The board that the user sees, and when its takes appeared. */
export const shown = { board: 0n, at: 0 };

/** @param {Game} game @param {boolean} hasHints */
export function showTakes(game, hasHints) {
  const { board, choices, onTurn, isOver, canTake } = game;
  const { moves = [], totalSize = 0 } = choices ?? {};
  const isSplit = hasHints && choices?.suggestion !== undefined;
  const ranked = () => moves.map((move) => button(move.take, worth(move)));
  const [upper = [], lower = []] = isSplit ? split(game) : [hasHints ? ranked() : plain(game)];

  if (shown.board !== board || !byId("takes").querySelector("button")) {
    Object.assign(shown, { board, at: performance.now() });
    byId("takes").scrollTop = 0;
  }
  const buttons = [...fill(byId("upper"), upper), ...fill(byId("lower"), lower)];
  for (const [index, button] of buttons.entries()) {
    enable(button, canTake);
    // One stop for Tab, since ↑ and ↓ walk the list.
    button.setAttribute("tabindex", index === 0 ? "0" : "-1");
  }
  write("upper-title", isSplit && upper.length > 0 ? "These win, but may not be the fastest" : "");
  write("lower-title", isSplit && lower.length > 0 ? "These lose" : "");
  write("prompt", isOver ? "No take is left" : `${nameOf(onTurn)}’s takes`);
  const part = buttons.length < totalSize ? `${buttons.length} of ${grouped(totalSize)}` : "";
  write("rest", isSplit && part ? `Only ${part} are listed. Any can be typed.` : "");
  const order = part
    ? `The ${hasHints ? "best" : "smallest"} ${part}`
    : `${hasHints ? "Best" : "Smallest"} first`;
  write("order", isSplit ? "Lengths unknown" : moves.length > 0 ? order : "");
}

/** Both the server's order and its pick of the best would give the answer away. @param {Game} game */
function plain({ board, choices: { moves = [], totalSize = 0 } = {} }) {
  const takes =
    moves.length < totalSize
      ? SMALL_TAKES.filter((take) => board % take === 0n)
      : moves.map(({ take }) => BigInt(take)).sort((a, b) => (a < b ? -1 : 1));
  return takes.map((take) => button(`${take}`));
}

/** Past the table the server's order is no ranking, so only winning and losing count. @param {Game} game */
function split({ choices: { moves = [], suggestion = "" } = {} }) {
  const others = moves
    .filter(({ take }) => take !== suggestion)
    .sort((a, b) => (BigInt(a.take) < BigInt(b.take) ? -1 : 1));
  const canWin = moves.some(wins);
  return [true, false].map((isWin) => [
    ...(isWin === canWin ? [button(suggestion, html("small", "suggested", "suggested"))] : []),
    ...others.filter((move) => wins(move) === isWin).map((move) => button(move.take, worth(move))),
  ]);
}

/** @param {string} take @param {HTMLElement[]} notes */
function button(take, ...notes) {
  return { value: take, parts: [html("b", "", grouped(take)), ...notes] };
}

/** @param {Move} move */
function wins({ player, expectedWinner }) {
  return expectedWinner === player;
}

/** @param {Move} move */
function worth(move) {
  const length = move.movesLeft === undefined ? "" : ` in ${move.movesLeft + 1}`;
  const style = move.betterTake ? "slip" : wins(move) ? "wins" : "blunder";
  return html("small", style, `${wins(move) ? "wins" : "loses"}${length}`);
}

byId("takes").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...byId("takes").querySelectorAll("button")];
  buttons[buttons.indexOf(/** @type {HTMLButtonElement} */ (event.target)) + step]?.focus();
});

// Shows the position, the moves from it and the moves that led to it.

import { drawChart } from "./chart.js";
import { byId, colourOf, enable, fill, html, nameOf, write } from "./dom.js";
import { moverOf } from "./line.js";
import { grouped } from "./numbers.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

const SMALL_TAKES = Array.from({ length: 1000 }, (_, index) => BigInt(index + 1));

/** @param {Game} game @param {boolean} hasHints */
export function show(game, hasHints) {
  byId("legend").classList.toggle("plain", !hasHints);
  showPosition(game, hasHints);
  showControls(game);
  showChoices(game, hasHints);
  showMoves(game, hasHints);
  drawChart(game, hasHints);
}

/** @param {Game} game @param {boolean} hasHints */
function showPosition(game, hasHints) {
  const { at, line, board } = game;
  const news = at > 0 ? `${nameOf(moverOf(at))} took ${grouped(line.takeOf(at))}. ` : "";
  const [player, prospect] = outlook(game, hasHints);
  const side = colourOf(player);
  const name = nameOf(side) + (game.setup[side] === "you" ? " (you)" : "");
  write("caption", `${news}The board shows`);
  write("board", grouped(board));
  byId("outlook").replaceChildren(html("b", side, name), ` ${prospect}.`);
  write("status", game.connection.status);
  // A screen reader hears where the game rests, and not every move of a running one.
  if (game.isOver || (game.canTake && game.choices)) {
    write("announcer", `${news}The board shows ${board}. ${name} ${prospect}.`);
  }
}

/** @param {Game} game @param {boolean} hasHints @returns {[string, string]} */
function outlook({ at, isOver, onTurn, outlook }, hasHints) {
  if (isOver) return [moverOf(at), `won after ${countMoves(at)}`];
  if (!hasHints || !outlook) return [onTurn, "is to move"];
  const { expectedWinner, movesLeft } = outlook;
  const length = movesLeft ? `, in ${countMoves(movesLeft)} with perfect play` : "";
  return [expectedWinner, `is winning${length}`];
}

/** @param {Game} game */
function showControls({ at, line, rows, isOver, isRunning, canAdvance, canTake }) {
  const enabled = {
    first: at > 0,
    back: at > 0,
    play: !isOver,
    forward: canAdvance,
    last: at < line.length,
    "as-alice": !isOver,
    "as-bob": !isOver,
    submit: canTake,
    earlier: (rows[0] ?? 1) > 1,
    later: (rows.at(-1) ?? 0) < line.length,
  };
  for (const [id, isEnabled] of Object.entries(enabled)) enable(byId(id), isEnabled);
  write("play", isRunning && !isOver ? "Pause" : "Play");
}

/** @param {Game} game @param {boolean} hasHints */
function showChoices({ board, choices, onTurn, isOver, canTake }, hasHints) {
  const { moves = [], totalSize = 0 } = choices ?? {};
  const isPart = moves.length < totalSize;
  // Both the server's order and its pick of the best would give the answer away.
  const plain = isPart
    ? SMALL_TAKES.filter((take) => board % take === 0n)
    : moves.map(({ take }) => BigInt(take)).sort((a, b) => (a < b ? -1 : 1));
  const items = hasHints
    ? moves.map((move) => choice(move.take, worth(move)))
    : plain.map((take) => choice(`${take}`));
  const list = byId("takes");
  for (const button of fill(list, items)) enable(button, canTake);
  if (list.dataset.board !== `${board}`) list.scrollTop = 0;
  list.dataset.board = `${board}`;
  write("prompt", isOver ? "No take is left" : `${nameOf(onTurn)}’s takes`);
  const part = `The ${hasHints ? "best" : "smallest"} ${items.length} of ${grouped(totalSize)}`;
  write("order", isPart ? part : `${hasHints ? "Best" : "Smallest"} first`);
}

/** @param {string} take @param {HTMLElement[]} notes */
function choice(take, ...notes) {
  return { value: take, parts: [html("b", "", grouped(take)), ...notes] };
}

/** @param {Move} move */
function worth({ player, expectedWinner, movesLeft }) {
  const length = movesLeft === undefined ? "" : ` in ${movesLeft + 1}`;
  return expectedWinner === player
    ? html("small", "wins", `wins${length}`)
    : html("small", "blunder", `loses${length}`);
}

/** @param {Game} game @param {boolean} hasHints */
function showMoves({ at, line, rows, verdicts }, hasHints) {
  const list = byId("moves");
  const items = rows.map((number) => ({
    value: `${number}`,
    parts: [
      html("span", "faint", grouped(number)),
      html("span", moverOf(number), nameOf(moverOf(number))),
      html("span", "", `takes ${grouped(line.takeOf(number))}`),
      html("span", "", `leaves ${grouped(line.boardAfter(number))}`),
      verdict(hasHints ? verdicts.get(number) : undefined),
    ],
  }));
  for (const [index, row] of fill(list, items).entries()) {
    row.ariaCurrent = rows[index] === at ? "step" : null;
    // One stop for Tab, since the arrow keys walk the list.
    const isStop = rows[index] === Math.max(at, 1);
    row.setAttribute("tabindex", isStop ? "0" : "-1");
    if (isStop && list.dataset.at !== `${at}`) {
      // `scrollIntoView` would move the page as well.
      const offset = row.getBoundingClientRect().top - list.getBoundingClientRect().top;
      const room = list.clientHeight - row.clientHeight;
      list.scrollTop += offset - Math.max(0, Math.min(offset, room - row.clientHeight));
    }
  }
  list.dataset.at = `${at}`;
  write("count", `Move ${grouped(at)} of ${grouped(line.length)}`);
}

/** @param {Move | undefined} move */
function verdict(move) {
  if (!move) return html("span", "");
  const { missedTake, movesLeft, expectedWinner } = move;
  if (missedTake) return html("span", "blunder", `Blunder: ${grouped(missedTake)} wins`);
  const prospect = movesLeft ? `wins in ${movesLeft}` : movesLeft === 0 ? "won" : "is winning";
  return html("span", "faint", `${nameOf(expectedWinner)} ${prospect}`);
}

/** @param {number} count */
function countMoves(count) {
  return `${grouped(count)} ${count === 1 ? "move" : "moves"}`;
}

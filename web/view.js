// Shows the position and the moves that led to it.

import { drawChart } from "./chart.js";
import { byId, colourOf, enable, fill, html, nameOf, write } from "./dom.js";
import { moverOf } from "./line.js";
import { countMoves, grouped } from "./numbers.js";
import { showTakes } from "./takes.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

/** @param {Game} game @param {boolean} hasHints */
export function show(game, hasHints) {
  byId("legend").classList.toggle("plain", !hasHints);
  showPosition(game, hasHints);
  showControls(game);
  showTakes(game, hasHints);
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
  write("caption", news || "The board shows");
  write("board", grouped(board));
  byId("outlook").replaceChildren(html("b", side, name), ` ${prospect}.`);
  byId("verdict").replaceChildren(...(hasHints ? lesson(game) : []));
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

/** What was wrong with the chosen move, or else with the last one. @param {Game} game */
function lesson({ at, chosen, verdicts }) {
  const move = verdicts.get(chosen || at);
  if (!move?.missedTake && !move?.betterTake) return [];
  return [
    chosen ? `${nameOf(moverOf(chosen))} took ${grouped(move.take)} here. ` : "",
    verdict(move),
  ];
}

/** @param {Game} game */
function showControls({ at, line, rows, isOver, isRunning, canAdvance }) {
  const enabled = {
    first: at > 0,
    back: at > 0,
    play: canAdvance,
    forward: canAdvance,
    last: at < line.length,
    "as-alice": !isOver,
    "as-bob": !isOver,
    submit: !isOver,
    earlier: (rows[0] ?? 1) > 1,
    later: (rows.at(-1) ?? 0) < line.length,
  };
  for (const [id, isEnabled] of Object.entries(enabled)) enable(byId(id), isEnabled);
  const action = isRunning && !isOver ? "Pause" : "Play";
  write("play", canAdvance || isOver ? action : "Your move");
}

/** @param {Game} game @param {boolean} hasHints */
function showMoves({ at, line, rows: page, verdicts }, hasHints) {
  // The later moves, and even their number, would tell how the game ends.
  const rows = hasHints ? page : page.filter((number) => number <= at);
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
  write("count", `Move ${grouped(at)}${hasHints ? ` of ${grouped(line.length)}` : ""}`);
}

/** @param {Move | undefined} move */
function verdict(move) {
  if (!move) return html("span", "");
  const { player, missedTake, betterTake, movesLost = 0, movesLeft, expectedWinner } = move;
  if (missedTake) return html("span", "blunder", `Blunder: ${grouped(missedTake)} wins`);
  if (betterTake) {
    const lost = countMoves(movesLost);
    const gain = expectedWinner === player ? `wins ${lost} sooner` : `lasts ${lost} longer`;
    return html("span", "slip", `Slip: ${grouped(betterTake)} ${gain}`);
  }
  const prospect = movesLeft ? `wins in ${movesLeft}` : movesLeft === 0 ? "won" : "is winning";
  return html("span", "faint", `${nameOf(expectedWinner)} ${prospect}`);
}

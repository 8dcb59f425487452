// Shows the position and the moves that led to it.

import { drawChart } from "./chart.js";
import { byId, colourOf, enable, fill, html, nameOf, write } from "./dom.js";
import { moverOf } from "./line.js";
import { countMoves, grouped } from "./numbers.js";
import { showTakes } from "./takes.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

/** @param {Game} game */
export function show(game) {
  byId("legend").classList.toggle("plain", !game.hasHints);
  showPosition(game);
  showControls(game);
  showTakes(game);
  showMoves(game);
  drawChart(game);
}

/** @param {Game} game */
function showPosition(game) {
  const { at, line, board } = game;
  const news = at > 0 ? `${nameOf(moverOf(at))} took ${grouped(line.takeOf(at))}. ` : "";
  const [player, prospect] = outlook(game);
  const name = playerName(game, player);
  write("caption", news || "The board shows");
  write("board", grouped(board));
  byId("outlook").replaceChildren(name, ` ${prospect}.`);
  byId("verdict").replaceChildren(...(game.hasHints ? lessons(game) : []));
  write("status", game.connection.status);
  // A screen reader hears where the game rests, and not every move of a running one.
  if (!game.isMoving && game.choices) {
    write("announcer", `${news}The board shows ${board}. ${name.textContent} ${prospect}.`);
  }
}

/** @param {Game} game @param {string} player */
function playerName({ setup, hasOneUser }, player) {
  const side = colourOf(player);
  return html("b", side, nameOf(side) + (hasOneUser && setup[side] === "you" ? " (you)" : ""));
}

/** @param {Game} game @returns {[string, string]} */
function outlook({ at, isOver, onTurn, outlook, hasHints }) {
  if (isOver) return [moverOf(at), `won after ${countMoves(at)}`];
  if (!hasHints || !outlook) return [onTurn, "is to move"];
  const { expectedWinner, movesLeft } = outlook;
  const length = movesLeft ? `, in ${countMoves(movesLeft)} with perfect play` : "";
  return [expectedWinner, `is winning${length}`];
}

/** What was wrong with the chosen move, or else with each player's last one. @param {Game} game */
function lessons(game) {
  const { at, chosen, verdicts } = game;
  return (chosen ? [chosen] : [at - 1, at]).flatMap((number) => {
    const move = verdicts.get(number);
    if (!move?.missedTake && !move?.betterTake) return [];
    const where = chosen ? " here" : "";
    const deed = ` took ${grouped(move.take)}${where}. `;
    // With takes of 19 digits, both numbers would not fit on a phone.
    const isShort = chosen || move.take.length < 10;
    return [html("p", "", playerName(game, move.player), isShort ? deed : ". ", verdict(move))];
  });
}

/** @param {Game} game */
function showControls({ at, reach, rows, isOver, isMoving, canAdvance, hasOneUser }) {
  const enabled = {
    first: at > 0,
    back: at > 0,
    play: canAdvance,
    forward: canAdvance,
    last: at < reach,
    "as-alice": !isOver,
    "as-bob": !isOver,
    submit: !isOver && !isMoving,
    earlier: (rows[0] ?? 1) > 1,
    later: (rows.at(-1) ?? 0) < reach,
  };
  for (const [id, isEnabled] of Object.entries(enabled)) enable(byId(id), isEnabled);
  // To someone who is playing, it must not look like the way to go on.
  byId("invite").classList.toggle("primary", !hasOneUser);
  write("play", isMoving ? "Pause" : "Play");
}

/** @param {Game} game */
function showMoves({ at, line, rows, verdicts, hasHints }) {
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
  if (missedTake) return html("span", "blunder", `Blunder: taking ${grouped(missedTake)} wins`);
  if (betterTake) {
    const lost = countMoves(movesLost);
    const gain = expectedWinner === player ? `wins ${lost} sooner` : `lasts ${lost} longer`;
    return html("span", "slip", `Slip: taking ${grouped(betterTake)} ${gain}`);
  }
  const prospect = movesLeft ? `wins in ${movesLeft}` : movesLeft === 0 ? "won" : "is winning";
  return html("span", "faint", `${nameOf(expectedWinner)} ${prospect}`);
}

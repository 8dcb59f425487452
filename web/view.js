// Shows the position and the moves that led to it.

import { drawChart } from "./chart.js";
import { byId, colourOf, enable, fill, focusBoard, html, nameOf, write } from "./dom.js";
import { moverOf } from "./line.js";
import { countMoves, grouped, ungrouped } from "./numbers.js";
import { chanceIn, levelOf } from "./setup.js";
import { showTakes } from "./takes.js";

/** @import { Game } from "./game.js" */
/** @import { Move } from "./service.js" */

const UNKNOWN_LENGTH = "an unknown number of moves";
const STRONG = ["optimal", "lookahead"];

/** @param {Game} game */
export function show(game) {
  byId("legend").classList.toggle("plain", !game.hasHints);
  showPosition(game);
  showControls(game);
  showLevel(game);
  showTakes(game);
  showMoves(game);
  drawChart(game);
}

/** @param {Game} game */
function showPosition(game) {
  const { at, line, board } = game;
  const news = at > 0 ? `${nameOf(moverOf(at))} took ${grouped(line.takeOf(at))}. ` : "";
  const [player, prospect] = outlook(game);
  const name = playerName(player, game.hasOneUser && game.setup[colourOf(player)] === "you");
  write("caption", news || "The board shows");
  write("board", grouped(board));
  byId("outlook").replaceChildren(name, ` ${prospect}.`);
  const mistakes = lessons(game);
  byId("verdict").replaceChildren(...mistakes.values());
  write("status", game.connection.status);
  // A screen reader hears where the game rests, and not every move of a running one.
  if (!game.isMoving && game.choices) {
    /** @param {number} number */
    const lesson = (number) => mistakes.has(number) && `${mistakes.get(number)?.textContent}. `;
    const position = `The board shows ${board}. ${name.textContent} ${prospect}. `;
    const parts = [lesson(at - 1), lesson(at) || news, position, lesson(at + 1)];
    // It would read each group of digits as a number of its own.
    write("announcer", ungrouped(parts.filter(Boolean).join("").trim()));
  }
}

/** @param {string} player */
function playerName(player, isYou = false) {
  return html("b", colourOf(player), nameOf(player) + (isYou ? " (you)" : ""));
}

/** @param {Game} game @returns {[string, string]} */
function outlook({ at, isOver, onTurn, outlook, hasHints }) {
  if (isOver) return [moverOf(at), `won after ${countMoves(at)}`];
  if (!hasHints || !outlook) return [onTurn, "is to move"];
  const { expectedWinner, movesLeft } = outlook;
  const length = movesLeft ? `${countMoves(movesLeft)} with perfect play` : UNKNOWN_LENGTH;
  return [expectedWinner, `is winning, in ${length}`];
}

/**
 * What was wrong with the chosen move, or else with each player's last one, by the move's number.
 * @param {Game} game
 */
function lessons(game) {
  const { at, chosen, verdicts, hasHints } = game;
  /** @type {Map<number, HTMLElement>} */
  const found = new Map();
  for (const number of chosen ? [chosen] : [at - 1, at]) {
    const move = verdicts.get(number);
    if (!hasHints || !(move?.missedTake || move?.betterTake)) continue;
    // With takes of 19 digits, three numbers would not fit on a phone.
    const isShort = chosen || move.take.length < 10;
    const deed = isShort ? ` took ${grouped(move.take)}${chosen ? " here" : ""}. ` : ". ";
    // It never says "you", since the user may have taken this side over after the move.
    found.set(number, html("p", "", playerName(move.player), deed, verdict(move)));
  }
  return found;
}

/** @param {Game} game */
function showControls({ enabled, isMoving, isOver }) {
  for (const [id, isEnabled] of Object.entries(enabled)) enable(byId(id), isEnabled);
  // These two lose the focus too. Otherwise Home would enable one, and Space then press it.
  if (isOver && byId("sides").contains(document.activeElement)) focusBoard();
  for (const side of byId("sides").querySelectorAll("button")) side.disabled = isOver;
  write("play", isMoving ? "Pause" : "Play");
}

/** @param {Game} game */
function showLevel({ setup, hasOneUser }) {
  // The buttons stand for strong play with some chance in it, and so for no weaker strategy.
  const computers = [setup.alice, setup.bob].filter((side) => side !== "you");
  const isLevel = computers.length > 0 && computers.every((side) => STRONG.includes(side));
  for (const level of byId("invite").querySelectorAll("button")) {
    // To someone who is playing, they must not look like the way to go on.
    level.classList.toggle("primary", !hasOneUser);
    level.ariaPressed = `${isLevel && BigInt(level.value) === levelOf(setup)}`;
  }
  write("chance", chanceIn(setup));
}

/** @param {Game} game */
function showMoves({ at, line, rows, verdicts, hasHints, isMoving }) {
  const list = byId("moves");
  const hadFocus = list.contains(document.activeElement);
  // Someone who has scrolled away from a running game is left there. A new width moves the rows
  // too, and that must not pass for a scroll.
  const isResized = list.dataset.width !== `${list.offsetWidth}`;
  list.dataset.width = `${list.offsetWidth}`;
  const follows = !isMoving || isResized || isInView(list.querySelector('[tabindex="0"]'), list);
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
    if (isStop && hadFocus) /** @type {HTMLElement} */ (row).focus({ preventScroll: true });
    if (isStop && follows && (isResized || list.dataset.at !== `${at}`)) {
      // `scrollIntoView` would move the page as well.
      const offset = row.getBoundingClientRect().top - list.getBoundingClientRect().top;
      const room = list.clientHeight - row.clientHeight;
      list.scrollTop += offset - Math.max(0, Math.min(offset, room - row.clientHeight));
    }
  }
  if (follows) list.dataset.at = `${at}`;
  write("count", `Move ${grouped(at)}${hasHints ? ` of ${grouped(line.length)}` : ""}`);
}

/** @param {Element | null} row @param {Element} list */
function isInView(row, list) {
  const [inner, outer] = [(row ?? list).getBoundingClientRect(), list.getBoundingClientRect()];
  return inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
}

/** @param {Move | undefined} move */
function verdict(move) {
  if (!move) return html("span", "");
  const { player, before, missedTake, betterTake, movesLost = 0, movesLeft, expectedWinner } = move;
  // The board on screen may be a later one, from which that take would be bad advice.
  const instead = `from ${grouped(before)}, taking ${grouped(missedTake ?? betterTake ?? "")}`;
  if (missedTake) return html("span", "blunder", `Blunder: ${instead} would have won`);
  if (betterTake) {
    const lost = countMoves(movesLost);
    const gain = expectedWinner === player ? `won ${lost} sooner` : `lasted ${lost} longer`;
    return html("span", "slip", `Slip: ${instead} would have ${gain}`);
  }
  const length = movesLeft === undefined ? ", length unknown" : ` in ${movesLeft}`;
  return html(
    "span",
    "faint",
    `${nameOf(expectedWinner)} ${movesLeft === 0 ? "won" : `wins${length}`}`,
  );
}

// The board after each move, on a log scale.

import { byId, colourOf } from "./dom.js";
import { moverOf } from "./line.js";
import { grouped } from "./numbers.js";

/** @import { Game } from "./game.js" */
/** @typedef {ReturnType<typeof scalesOf>} Scales */

const MARGIN = { top: 26, right: 14, bottom: 46, left: 44 };
/** The rough width of one character of a label. */
const LETTER = 7;
/** A click this near to the centre of a mark is meant for it. */
const MARK_PIXELS = 10;
/** Roughly what good play takes to halve the board. It sizes the chart, and is never shown. */
const MOVES_PER_OCTAVE = 8;

/** @param {Game} game */
export function drawChart(game) {
  const chart = byId("chart");
  const scales = scalesOf(game);
  const x = scales.x(game.at);
  const marks = game.hasHints ? [...mistakes(scales, game)] : [];
  byId("drawing").replaceChildren(
    ...axes(scales),
    shape("line", "cursor", { x1: x, x2: x, y1: MARGIN.top - 8, y2: scales.floor + 24 }),
    ...fall(scales, game),
    ...(game.hasHints ? band(scales, game) : []),
    ...marks,
  );
  const slips = [...game.verdicts.values()].filter((move) => move.betterTake).length;
  const rings = marks.filter((mark) => mark.matches(".ring")).length;
  byId("unmarked").classList.toggle(
    "shown",
    game.hasHints && (game.hasUncheckedMoves || rings < slips),
  );
  chart.ariaValueMax = `${scales.played}`;
  chart.ariaValueNow = `${game.at}`;
  chart.ariaValueText = `Move ${game.at}, board ${game.board}`;
}

/**
 * The number of the move whose mark is nearest to a press, or whose label is under it, or else 0.
 * @param {MouseEvent} press
 */
export function markUnder({ clientX, clientY, target }) {
  const { left, top } = byId("drawing").getBoundingClientRect();
  let [nearest, least] = [target, MARK_PIXELS];
  for (const mark of byId("drawing").querySelectorAll("circle")) {
    const [x, y] = [left + mark.cx.baseVal.value, top + mark.cy.baseVal.value];
    const distance = Math.hypot(clientX - x, clientY - y);
    if (mark.dataset.move && distance < least) [nearest, least] = [mark, distance];
  }
  return nearest instanceof SVGElement ? Number(nearest.dataset.move ?? 0) : 0;
}

/** @param {MouseEvent} press @param {Game} game */
export function moveUnder({ clientX }, game) {
  const { moves, right } = scalesOf(game);
  const x = clientX - byId("chart").getBoundingClientRect().left;
  return Math.round(((x - MARGIN.left) * moves) / (right - MARGIN.left));
}

/** @param {Game} game */
function scalesOf({ line, verdicts, start, reach: played, hasHints }) {
  const { width, height } = byId("chart").getBoundingClientRect();
  // The plot keeps a pixel each way. With less, its steps would run backwards, and loops never end.
  const right = Math.max(width - MARGIN.right, MARGIN.left + 1);
  const floor = Math.max(height - MARGIN.bottom, MARGIN.top + 1);
  const length = played > 0 ? verdicts.get(played)?.movesLeft : start?.gameLength;
  // Without hints, the length of a perfect game would tell who wins.
  const rest = hasHints ? length : undefined;
  const guess = MOVES_PER_OCTAVE * Math.log2(Number(line.boardAfter(played)));
  const moves = Math.max(1, played + (rest ?? Math.min(guess, 10 + played)));
  const known = played + (rest ?? 0);
  const isOpenEnded = hasHints && length === undefined;
  const decades = Math.log10(Math.max(2, Number(line.start)));
  const step = (right - MARGIN.left) / moves;
  /** @param {number} move */
  const x = (move) => MARGIN.left + step * move;
  /** @param {number | bigint} board */
  const y = (board) => floor - ((floor - MARGIN.top) * Math.log10(Number(board))) / decades;
  return { x, y, step, moves, played, known, decades, right, floor, isOpenEnded };
}

/** @param {Scales} scales */
function* axes({ x, y, step, known, decades, right, floor, isOpenEnded }) {
  const stride = Math.ceil((decades * 18) / Math.min(126, floor - MARGIN.top));
  for (let power = 0; power <= decades; power += stride) {
    const level = y(10 ** power);
    const raised = [...`${power}`].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[Number(digit)]).join("");
    const label = power < 4 ? `${10 ** power}` : `10${raised}`;
    yield shape("line", "grid", { x1: MARGIN.left, x2: right, y1: level, y2: level });
    yield shape("text", "axis", { x: MARGIN.left - 10, y: level + 4, "text-anchor": "end" }, label);
  }
  const rough = Math.max(1, Math.max(80, grouped(known).length * LETTER * 1.6) / step);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * ([1, 2, 5].find((factor) => unit * factor >= rough) ?? 10);
  for (let move = 0; move <= known; move += gap) {
    const label = move === 0 ? "move 0" : grouped(move);
    const anchor = x(move) + (label.length * LETTER) / 2 > right + MARGIN.right ? "end" : "middle";
    yield shape("text", "axis", { x: x(move), y: floor + 38, "text-anchor": anchor }, label);
  }
  if (isOpenEnded && right - x(known) > 19 * LETTER) {
    yield shape(
      "text",
      "axis",
      { x: right, y: floor + 38, "text-anchor": "end" },
      "length unknown",
    );
  }
}

/** @param {Scales} scales @param {Game} game */
function* fall({ x, y, step, played }, { line }) {
  // Moves closer than a pixel are thinned out, and an odd stride keeps moves of both players.
  const stride = step >= 1 ? 1 : 2 * Math.ceil(1 / step) + 1;
  let from = { cx: x(0), cy: y(line.start) };
  const dots = [shape("circle", "axis", { ...from, r: 3 })];
  for (let move = played % stride || stride; move <= played; move += stride) {
    const to = { cx: x(move), cy: y(line.boardAfter(move)) };
    const colour = moverOf(move);
    yield shape("line", `fall ${colour}`, { x1: from.cx, y1: from.cy, x2: to.cx, y2: to.cy });
    if (step >= 6) dots.push(shape("circle", `solid ${colour}`, { ...to, r: step > 14 ? 4 : 2.5 }));
    from = to;
  }
  yield* dots;
}

/** @param {Scales} scales @param {Game} game */
function* band({ x, floor, moves }, { line, verdicts, start }) {
  // A move's verdict holds from the board that it leaves. Each stretch is a pixel wide at least.
  const stretches = [{ left: x(0), winner: start?.winner }];
  for (const { first } of line.runs) {
    const [left, winner, last] = [x(first), verdicts.get(first)?.expectedWinner, stretches.at(-1)];
    if (!last || winner === last.winner) continue;
    if (left - last.left < 1) last.winner = winner;
    else stretches.push({ left, winner });
  }
  for (const [index, { left, winner }] of stretches.entries()) {
    const right = stretches[index + 1]?.left ?? x(Math.min(line.length + 1, moves));
    const box = { x: left, y: floor + 13, width: right - left, height: 7 };
    if (winner) yield shape("rect", `solid band ${colourOf(winner)}`, box);
  }
}

/**
 * Rings one mistake in each column of pixels, and names the better take wherever a label has room.
 * Blunders go first.
 * @param {Scales} scales @param {Game} game
 */
function* mistakes({ x, y, step, right }, { line, verdicts }) {
  const all = [...verdicts].filter(([, move]) => move.missedTake || move.betterTake);
  all.sort(([a, one], [b, other]) => +!one.missedTake - +!other.missedTake || a - b);
  /** @type {{ from: number, until: number, level: number }[]} */
  const labels = [];
  const columns = new Set();
  for (const [number, { missedTake, betterTake = "", movesLost }] of all) {
    if (columns.has(Math.round(x(number)))) continue;
    columns.add(Math.round(x(number)));
    const [cx, cy] = [x(number), y(line.boardAfter(number))];
    const [ringStyle, labelStyle, label] = missedTake
      ? ["halo blunder", "note blunder", `missed take ${grouped(missedTake)}`]
      : ["ring slip", "aside slip", `${grouped(betterTake)} was ${movesLost} moves better`];
    const link = { "data-move": number };
    const ring = shape("circle", ringStyle, {
      ...link,
      cx,
      cy,
      r: step < 6 ? 3.5 : missedTake ? 7.5 : 5.5,
    });
    ring.append(shape("title", "", {}, `Move ${grouped(number)}${missedTake ? "" : ":"} ${label}`));
    yield ring;
    const level = Math.min(cy - 8, y(line.boardAfter(number - 1))) - 5;
    const until = cx + (label.length + 2) * LETTER;
    const isFree = labels.every(
      (other) => cx > other.until || until < other.from || Math.abs(level - other.level) > 24,
    );
    if (until < right && isFree) {
      yield shape("text", labelStyle, { ...link, x: cx + 5, y: level }, label);
      labels.push({ from: cx, until, level });
    }
  }
}

/** @param {string} tag @param {string} className @param {object} attributes */
function shape(tag, className, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) {
    element.setAttribute(name, `${value}`);
  }
  element.textContent = text;
  return element;
}

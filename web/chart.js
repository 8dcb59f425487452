// The board after each move, on a log scale.

import { byId, colourOf } from "./dom.js";
import { moverOf } from "./line.js";
import { grouped } from "./numbers.js";

/** @import { Game } from "./game.js" */
/** @typedef {ReturnType<typeof scalesOf>} Scales */

const MARGIN = { top: 26, right: 14, bottom: 46, left: 44 };
/** The rough width of one character of a label. */
const LETTER = 7;
const SAMPLES = 300;

/** @param {Game} game @param {boolean} hasHints */
export function drawChart(game, hasHints) {
  const chart = byId("chart");
  const scales = scalesOf(game, hasHints);
  const x = scales.x(game.at);
  byId("drawing").replaceChildren(
    ...axes(scales),
    shape("line", "cursor", { x1: x, x2: x, y1: MARGIN.top - 8, y2: scales.floor + 24 }),
    ...fall(scales, game),
    ...(hasHints ? [...band(scales, game), ...blunders(scales, game)] : []),
  );
  chart.ariaValueMax = `${game.line.length}`;
  chart.ariaValueNow = `${game.at}`;
  chart.ariaValueText = `Move ${game.at}, board ${game.board}`;
}

/** @param {MouseEvent} press @param {Game} game @param {boolean} hasHints */
export function moveUnder({ target, clientX }, game, hasHints) {
  if (target instanceof SVGElement && target.dataset.move) return Number(target.dataset.move);
  const { moves, right } = scalesOf(game, hasHints);
  const x = clientX - byId("chart").getBoundingClientRect().left;
  return Math.round(((x - MARGIN.left) * moves) / (right - MARGIN.left));
}

/** @param {Game} game @param {boolean} hasHints */
function scalesOf({ line, verdicts, start }, hasHints) {
  const { width, height } = byId("chart").getBoundingClientRect();
  const [right, floor] = [width - MARGIN.right, height - MARGIN.bottom];
  // Room for the rest of a perfect game, unless its length would tell who wins.
  const rest = line.length > 0 ? verdicts.get(line.length)?.movesLeft : start?.gameLength;
  const room = line.boardAfter(line.length) === 1n ? 0 : (hasHints && rest) || 10;
  const moves = Math.max(1, line.length + room);
  const decades = Math.log10(Math.max(2, Number(line.start)));
  const step = (right - MARGIN.left) / moves;
  /** @param {number} move */
  const x = (move) => MARGIN.left + step * move;
  /** @param {number | bigint} board */
  const y = (board) => floor - ((floor - MARGIN.top) * Math.log10(Number(board))) / decades;
  return { x, y, step, moves, decades, right, floor };
}

/** @param {Scales} scales */
function* axes({ x, y, step, moves, decades, right, floor }) {
  for (let power = 0; power <= decades; power += Math.ceil(decades / 7)) {
    const level = y(10 ** power);
    const raised = [...`${power}`].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[Number(digit)]).join("");
    const label = power < 4 ? `${10 ** power}` : `10${raised}`;
    yield shape("line", "grid", { x1: MARGIN.left, x2: right, y1: level, y2: level });
    yield shape("text", "axis", { x: MARGIN.left - 10, y: level + 4, "text-anchor": "end" }, label);
  }
  const rough = Math.max(1, Math.max(80, grouped(moves).length * LETTER * 1.6) / step);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * ([1, 2, 5].find((factor) => unit * factor >= rough) ?? 10);
  for (let move = 0; move <= moves; move += gap) {
    const label = move === 0 ? "move 0" : grouped(move);
    const anchor = x(move) + (label.length * LETTER) / 2 > right + MARGIN.right ? "end" : "middle";
    yield shape("text", "axis", { x: x(move), y: floor + 38, "text-anchor": anchor }, label);
  }
}

/** @param {Scales} scales @param {Game} game */
function* fall({ x, y, step }, { line }) {
  // A long run is thinned out, and an odd stride keeps moves of both players.
  const stride = 2 * Math.floor(line.length / SAMPLES / 2) + 1;
  let from = { cx: x(0), cy: y(line.start) };
  const dots = [shape("circle", "axis", { ...from, r: 3 })];
  for (const { first, count } of line.runs) {
    for (let move = first + ((count - 1) % stride); move < first + count; move += stride) {
      const to = { cx: x(move), cy: y(line.boardAfter(move)) };
      const colour = moverOf(move);
      yield shape("line", `fall ${colour}`, { x1: from.cx, y1: from.cy, x2: to.cx, y2: to.cy });
      if (step >= 6)
        dots.push(shape("circle", `solid ${colour}`, { ...to, r: step > 14 ? 4 : 2.5 }));
      from = to;
    }
  }
  yield* dots;
}

/** @param {Scales} scales @param {Game} game */
function* band({ x, step, floor }, { line, verdicts }) {
  for (const { first, count } of line.runs) {
    const winner = verdicts.get(first)?.expectedWinner;
    const box = { x: x(first - 1), y: floor + 13, width: step * count, height: 7 };
    if (winner) yield shape("rect", `solid band ${colourOf(winner)}`, box);
  }
}

/**
 * Rings every blunder, and names the missed take wherever the label has room.
 * @param {Scales} scales @param {Game} game
 */
function* blunders({ x, y, step, right }, { line, verdicts }) {
  let taken = { until: 0, level: -Infinity };
  for (const { first, before, take } of line.runs) {
    const missedTake = verdicts.get(first)?.missedTake;
    if (!missedTake) continue;
    const [cx, cy] = [x(first), y(before - take)];
    const label = `missed take ${grouped(missedTake)}`;
    const link = { "data-move": first };
    const ring = shape("circle", "halo blunder", { ...link, cx, cy, r: step >= 6 ? 7.5 : 3.5 });
    ring.append(shape("title", "", {}, `Move ${grouped(first)} ${label}`));
    yield ring;
    const level = Math.min(cy - 8, y(before)) - 5;
    const until = cx + (label.length + 2) * LETTER;
    if (until < right && (cx > taken.until || level > taken.level + 24)) {
      yield shape("text", "note blunder", { ...link, x: cx + 5, y: level }, label);
      taken = { until, level };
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

// The board after each move, on a log scale.

import { colourOf, grouped } from "./dom";
import type { Game } from "./game";

const MARGIN = { top: 26, right: 14, bottom: 46, left: 44 };
/** The rough width of one character of a label. */
const LETTER = 7;

interface Scales {
  x: (move: number) => number;
  y: (board: number) => number;
  moves: number;
  right: number;
  floor: number;
}

export function drawChart(chart: SVGSVGElement, game: Game): void {
  const { width, height } = chart.getBoundingClientRect();
  const [right, floor] = [width - MARGIN.right, height - MARGIN.bottom];
  // Room for the rest of a perfect game, so that the line has somewhere to go.
  const moves = Math.max(1, game.record.count + (game.outlook.movesLeft ?? 10));
  const decades = Math.log10(Math.max(2, Number(game.setup.n)));
  const scales: Scales = {
    x: (move) => MARGIN.left + ((right - MARGIN.left) * move) / moves,
    y: (board) => floor - ((floor - MARGIN.top) * Math.log10(board)) / decades,
    moves,
    right,
    floor,
  };
  chart.replaceChildren(...axes(scales, decades), ...line(scales, game), ...blunders(scales, game));
}

function* axes({ x, y, moves, right, floor }: Scales, decades: number): Generator<SVGElement> {
  for (let power = 0; power <= decades; power += Math.ceil(decades / 7)) {
    const level = y(10 ** power);
    const label =
      power < 4
        ? `${10 ** power}`
        : `10${[...`${power}`].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[+digit]).join("")}`;
    yield shape("line", "grid", { x1: MARGIN.left, x2: right, y1: level, y2: level });
    yield shape("text", "axis", { x: MARGIN.left - 10, y: level + 4, "text-anchor": "end" }, label);
  }
  const rough = Math.max(1, (moves * 80) / Math.max(80, right - MARGIN.left));
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * ([1, 2, 5].find((factor) => unit * factor >= rough) ?? 10);
  for (let move = 0; move <= moves; move += gap) {
    const label = move === 0 ? "move 0" : grouped(move);
    const anchor = x(move) + (label.length * LETTER) / 2 > right + MARGIN.right ? "end" : "middle";
    yield shape("text", "axis", { x: x(move), y: floor + 38, "text-anchor": anchor }, label);
  }
}

function* line({ x, y, floor }: Scales, game: Game): Generator<SVGElement> {
  const hasRoomForDots = x(1) - x(0) >= 6;
  let from = { x: x(0), y: y(Number(game.setup.n)) };
  const dots = [shape("circle", "axis", { cx: from.x, cy: from.y, r: 3 })];
  for (const move of game.record.outline) {
    const to = { x: x(Number(move.number)), y: y(Number(move.after)) };
    const colour = colourOf(move.player);
    const band = {
      x: from.x,
      y: floor + 13,
      width: to.x - from.x,
      height: 7,
      "shape-rendering": "crispEdges",
    };
    yield shape("rect", `solid ${colourOf(move.expectedWinner)}`, band);
    yield shape("line", `fall ${colour}`, { x1: from.x, y1: from.y, x2: to.x, y2: to.y });
    if (hasRoomForDots) {
      dots.push(
        shape("circle", `solid ${colour}`, { cx: to.x, cy: to.y, r: x(1) - x(0) > 14 ? 4 : 2.5 }),
      );
    }
    from = to;
  }
  yield* dots;
}

/** Rings every blunder, and names the missed take wherever the label has room. */
function* blunders({ x, y, right }: Scales, game: Game): Generator<SVGElement> {
  const hasRoomForRings = x(1) - x(0) >= 6;
  let taken = { until: 0, level: Number.NEGATIVE_INFINITY };
  for (const { number, before, after, missedTake } of game.record.outline) {
    if (missedTake === undefined) continue;
    const [cx, cy] = [x(Number(number)), y(Number(after))];
    const label = `missed take ${grouped(missedTake)}`;
    const ring = shape("circle", "halo blunder", { cx, cy, r: hasRoomForRings ? 7.5 : 3.5 });
    ring.append(shape("title", "", {}, `Move ${number} ${label}`));
    yield ring;
    const level = Math.min(cy - 8, y(Number(before))) - 5;
    const until = cx + (label.length + 2) * LETTER;
    if (until < right && (cx > taken.until || level > taken.level + 24)) {
      yield shape("text", "note blunder", { x: cx + 5, y: level }, label);
      taken = { until, level };
    }
  }
}

function shape(
  tag: string,
  className: string,
  attributes: Record<string, number | string>,
  text = "",
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) {
    element.setAttribute(name, `${value}`);
  }
  element.textContent = text;
  return element;
}

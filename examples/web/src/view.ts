// Shows a game's state in the page.

import type { ListMovesResponse, Move } from "../gen/divisorgame/v1/divisor_game_pb";
import { drawChart } from "./chart";
import { byId, colourOf, countMoves, grouped, html, nameOf } from "./dom";
import type { Game } from "./game";

const ROWS = 200;

export function showProblem(message: string): void {
  const problem = byId("problem");
  problem.hidden = message === "";
  if (problem.textContent === message) return;
  problem.textContent = message;
  problem.scrollIntoView({ block: "nearest" });
}

export function show(game: Game | undefined): void {
  byId("game").hidden = !game?.start;
  byId("history").hidden = !game?.record.last;
  if (!game?.start) return;
  const { last } = game.record;
  const news = last ? `${nameOf(last.player)} took ${grouped(last.take)}. ` : "";
  byId("caption").textContent = `${news}The board shows`;
  byId("board").textContent = grouped(game.board);
  byId("outlook").replaceChildren(...outlook(game));
  // A screen reader hears where the game rests, and not every move of a running one.
  const summary = `${news}The board shows ${game.board}. ${byId("outlook").textContent}`;
  if (!game.isRunning) byId("announcer").textContent = summary;
  showControls(game);
  showChoices(game);
  drawChart(byId<SVGSVGElement>("chart"), game);
  byId("moves").replaceChildren(...game.record.recent.slice(-ROWS).reverse().map(row));
}

function outlook(game: Game): (Node | string)[] {
  const { winner, movesLeft } = game.outlook;
  const name = html(
    "b",
    colourOf(winner),
    nameOf(winner) + (winner && game.isUser(winner) ? " (you)" : ""),
  );
  if (game.isOver) return [name, ` won after ${countMoves(game.record.count)}.`];
  const length = movesLeft === undefined ? "" : `, in ${countMoves(movesLeft)} with perfect play`;
  return [name, ` is winning${length}.`];
}

function showControls(game: Game): void {
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  const set = (id: string, shown: boolean, enabled: boolean): void => {
    byId(id).hidden = !shown;
    byId(id).ariaDisabled = `${!enabled}`;
  };
  set("pause", !game.hasUser || (game.problem !== "" && !game.choices), !game.isOver);
  set("step", !game.hasUser, !game.isOver);
  set("undo", game.hasUser, game.hasUser && game.usersLastMove !== undefined);
  byId("pause").textContent = game.isRunning || game.isOver ? "Pause" : "Go on";
}

let shownChoices: ListMovesResponse | undefined;
let shownWorth = false;

function showChoices(game: Game): void {
  const [{ choices }, worth] = [game, byId<HTMLInputElement>("worth").checked];
  byId("turn").hidden = !game.hasUser || game.isOver;
  byId("prompt").textContent = game.isUser(game.onTurn)
    ? `Your take, as ${nameOf(game.onTurn)}`
    : `${nameOf(game.onTurn)} is to move`;
  if (choices === shownChoices && worth === shownWorth) return;
  [shownChoices, shownWorth] = [choices, worth];

  // They arrive best first, which would give the answer away.
  const moves = choices?.moves.toSorted((a, b) => (BigInt(a.take) < BigInt(b.take) ? -1 : 1)) ?? [];
  byId("takes").replaceChildren(...moves.map((move) => choice(move, worth)));
  byId("other").hidden = !choices?.nextPageToken;
  byId("other-label").textContent =
    `These are the best ${moves.length} of ${grouped(choices?.totalSize ?? 0)}. Or type a take:`;
  // The button that had the focus is gone.
  if (game.hasUser && game.record.last && document.activeElement === document.body) {
    const next = game.isOver ? byId("undo") : byId("takes").querySelector("button");
    next?.focus({ preventScroll: true });
  }
}

function choice(move: Move, withWorth: boolean): HTMLElement {
  const button = html("button", "", grouped(move.take));
  button.dataset.take = move.take;
  if (withWorth) {
    const result = move.expectedWinner === move.player ? "wins" : "loses";
    const length = move.movesLeft === undefined ? "" : ` in ${move.movesLeft + 1}`;
    button.append(
      html("small", result === "wins" ? colourOf(move.player) : "blunder", result + length),
    );
  }
  return button;
}

function row(move: Move): HTMLElement {
  const prospect =
    move.after === "1" ? "won" : move.movesLeft ? `wins in ${move.movesLeft}` : "is winning";
  const verdict =
    move.missedTake === undefined
      ? html("td", "", `${nameOf(move.expectedWinner)} ${prospect}`)
      : html("td", "blunder", `Blunder: ${grouped(move.missedTake)} wins`);
  return html(
    "tr",
    "",
    html("td", "", grouped(move.number)),
    html("td", colourOf(move.player), nameOf(move.player)),
    html("td", "", grouped(move.take)),
    html("td", "", grouped(move.after)),
    verdict,
  );
}

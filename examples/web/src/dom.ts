// Small helpers for the views. Text goes in as text, never as markup.

import { Player } from "../gen/divisorgame/v1/divisor_game_pb";

export function byId<T extends Element = HTMLElement>(id: string): T {
  const found = document.querySelector<T>(`#${id}`);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

export function html(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function nameOf(player?: Player): string {
  return player === Player.ALICE ? "Alice" : "Bob";
}

/** The class that gives a player's colour. */
export function colourOf(player?: Player): string {
  return nameOf(player).toLowerCase();
}

/** Groups digits with thin spaces, which no locale takes for a decimal point. */
export function grouped(value: bigint | number | string): string {
  return `${value}`.replace(/\B(?=(\d{3})+$)/g, "\u2009");
}

export function countMoves(count: number): string {
  return `${grouped(count)} ${count === 1 ? "move" : "moves"}`;
}

// Wires the form, the buttons and the address to a game.

import { byId } from "./dom";
import { Game } from "./game";
import { BadInput, type Fields, fieldsFrom, integer, PACES, parse, queryOf, SIDES } from "./setup";
import { show, showProblem } from "./view";

const form = byId<HTMLFormElement>("setup");
let fields: Fields;
let game: Game | undefined;
let isDrawPending = false;

/** However many moves arrive, the page is drawn once a frame. */
function redraw(): void {
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(() => {
    isDrawPending = false;
    show(game);
    if (!game) return;
    showProblem(game.problem);
    if (game.hasUser && !game.isRunning && game.problem === "") {
      history.replaceState(null, "", queryOf({ ...fields, takes: game.takes.join("-") }));
    }
  });
}

function reportingBadInput(action: () => void): void {
  try {
    action();
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    showProblem(error.message);
  }
}

function startFromAddress(): void {
  fields = fieldsFrom(new URLSearchParams(location.search));
  for (const [name, value] of Object.entries(fields)) {
    const input = form.elements.namedItem(name);
    if (input && "value" in input) input.value = value;
  }
  game?.pause();
  game = undefined;
  redraw();
  reportingBadInput(() => {
    game = new Game(parse(fields), redraw);
    game.play(game.hasUser ? game.setup.takes : []);
  });
}

function onPress(id: string, action: (game: Game) => void): void {
  byId(id).addEventListener("click", () => {
    if (game && byId(id).ariaDisabled !== "true") action(game);
  });
}

function take(text: string): void {
  reportingBadInput(() => {
    if (game?.choices && !game.isRunning) game.play([integer("take", text, 1n)]);
  });
}

for (const select of form.querySelectorAll("select")) {
  for (const [value, { label }] of select.name === "pace" ? PACES : SIDES) {
    select.add(new Option(label, value));
  }
}
form.addEventListener("submit", (event) => {
  event.preventDefault();
  history.pushState(null, "", queryOf(fieldsFrom(new FormData(form))));
  startFromAddress();
});
onPress("pause", (game) => (game.isRunning ? game.pause() : game.play()));
onPress("step", (game) => game.step());
onPress("undo", (game) => game.undo());
byId("takes").addEventListener("click", ({ target }) => {
  const text = target instanceof Element && target.closest("button")?.dataset.take;
  if (text) take(text);
});
byId("other").addEventListener("submit", (event) => {
  event.preventDefault();
  take(String(new FormData(byId<HTMLFormElement>("other")).get("take")).trim());
});
byId("worth").addEventListener("change", redraw);
addEventListener("resize", redraw);
addEventListener("popstate", startFromAddress);
startFromAddress();

// Drives the page that the binary serves, in each browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import axe from "axe-core";
import { accidents, levels, pasting, truth, watching } from "./accidents.js";
import { BROWSERS, launch, openTab, PHONE } from "./browsers.js";
import { choice, claims, sight } from "./choice.js";
import { access, again, chance, clicks } from "./rules.js";
import { proxy, serve } from "./servers.js";

const NUMBERS = JSON.parse(readFileSync(new URL("../numbers.json", import.meta.url)));
const REVIEW = "n=24&alice=you&bob=you&takes=3-1-10-5-1";
const ENDLESS = "n=1e18&alice=take-one&bob=take-one";

const server = await serve();
after(server.stop);

for (const name of BROWSERS) {
  describe(name, () => {
    let browser;
    before(async () => {
      browser = await launch(name);
    });
    after(() => browser.close());
    const open = (t, query, { url } = server, viewport = undefined) =>
      openTab(t, browser, `${url}?${query}`, viewport);

    describe("a newcomer", () => newcomer(open));
    describe("analysis", () => analysis(open));
    describe("coaching", () => coaching(open));
    for (const latency of [0, 150]) {
      describe(`presses, with ${latency} ms of latency`, () => presses(open, latency));
    }
    const openSlowly = async (t, query, viewport) =>
      open(t, query, await proxy(t, server, 150), viewport);
    describe("levels", () => levels(openSlowly));
    describe("watching", () => watching(open, server));
    describe("pasting", () => pasting(openSlowly));
    describe("accidents", () => accidents(openSlowly));
    describe("what is said and seen", () => truth(open, server));
    describe("double clicks", () => clicks(openSlowly));
    describe("chance", () => chance(open));
    describe("Play again", () => again(open));
    describe("access", () => access(open, name));
    describe("moves that are chosen", () => choice(open));
    describe("claims", () => claims(open));
    describe("what is in sight", () => sight(open, server, name));
    describe("the address", () => address(open));
    describe("input", () => input(open));
    describe("the connection", () => connection(open));
    describe("the look", () => look(open, name));
  });
}

function newcomer(open) {
  for (const viewport of [undefined, PHONE]) {
    test(`can finish a game and begin another, on a ${viewport ? "phone" : "desk"}`, async (t) => {
      const front = await proxy(t, server, 150);
      const { page, shows, box, press, take } = await open(t, "", front, viewport);
      await shows("#board, #prompt", "12|Your move");
      assert.ok((await box("#invite")).bottom < PHONE.height);
      for (const board of ["12", "8", "6", "2"]) {
        await shows("#board, #prompt", `${board}|Your move`);
        await take({ 12: 3, 8: 1, 6: 3, 2: 1 }[board]);
      }
      await shows("#prompt", "You won");
      assert.equal(await page.evaluate(() => scrollY), 0);
      await press("#again");
      await shows("#board, #prompt", "12|Your move");
      await press('#invite [value="0"]', 2);
      await shows("#board, #prompt", "10|Your move");
    });
  }

  test("plays the board that it types", async (t) => {
    const { shows, enter } = await open(t, "");
    await enter("#n", "10");
    await shows("#board, #prompt, #takes button", /^10\|Your move\|5 wins/);
  });

  test("keeps the opponent after stepping back and moving again", async (t) => {
    const { shows, press, take, parameter } = await open(t, "n=24&alice=you&pace=0&takes=3-1");
    await press("#back");
    await shows("#prompt", "Bob’s move, paused");
    await take(7);
    await shows("#board, #prompt", "14|Your move");
    await take(7);
    await shows("#board, #prompt", "6|Your move");
    assert.deepEqual([await parameter("alice"), await parameter("bob")], ["you", "optimal"]);
  });
}

function analysis(open) {
  test("keys, the list, the chart and the field reach any move", async (t) => {
    const { page, shows, enter, box, press } = await open(t, REVIEW);
    await shows("#board", "4");
    const boards = { ArrowLeft: "5", Home: "24", ArrowRight: "21", End: "4" };
    for (const [key, board] of Object.entries(boards)) {
      await page.keyboard.press(key);
      await shows("#board", board);
    }
    await press('#moves [value="2"]');
    await shows("#board", "20");
    await shows("#moves [aria-current]", /^2 Bob takes 1 leaves 20 Alice wins/);
    const { x, y } = await box(".halo");
    await page.mouse.move(x + 8, y + 8);
    await page.mouse.down();
    // A redraw replaces the ring under the pressed button.
    await page.evaluate(() => dispatchEvent(new Event("resize")));
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await page.mouse.up();
    await shows("#board", "20");
    await enter("#move", "1");
    await shows("#board", "21");
    await page.mouse.click(x + 8, y + 40);
    await shows("#board", "10");
  });

  test("a blunder's label leads to its move, wherever the label reaches", async (t) => {
    const { page, shows, box } = await open(t, "n=1e6&alice=you&bob=you&takes=1x2-2-1x40");
    await shows(".note", /^missed take/);
    const { x, y, width, height } = await box(".note");
    await page.mouse.click(x + width / 2, y + height / 2);
    await shows("#count", "Move 2 of 43");
  });

  test("a watched game steps one move, and plays on", async (t) => {
    const { shows, press } = await open(t, "n=24&pace=0&move=0");
    await press("#forward");
    await shows("#count", "Move 1 of 1");
    await press("#play");
    await shows("#outlook", /^Alice won/);
  });

  test("either side can be taken over, and Back restores the game", async (t) => {
    const { page, shows, press, parameter } = await open(t, `${REVIEW}&pace=0&move=2`);
    await press("#as-bob");
    await shows("#count", "Move 3 of 3");
    await shows("#prompt", "Your move");
    assert.deepEqual([await parameter("alice"), await parameter("bob")], ["lookahead", "you"]);
    await page.evaluate(() => history.back());
    await shows("#count", "Move 2 of 5");
    await press("#as-alice");
    await shows("#count", "Move 2 of 2");
    assert.deepEqual([await parameter("alice"), await parameter("bob")], ["you", "lookahead"]);
  });

  test("takes come best first, with their worth", async (t) => {
    const { shows } = await open(t, "n=6&move=0");
    await shows("#takes button", "3 wins in 3|1 wins in 5|2 loses in 4");
  });

  test("a pasted game is reviewed, from takes or from JSON lines", async (t) => {
    const { shows, paste } = await open(t, "n=6&move=0");
    await paste("10\u202f000: 5\u2009000 1, 1\n1");
    await shows("#count", "Move 0 of 4");
    await shows("#moves .blunder", /^Blunder: from 10000, taking \d+ would have won$/);
    const playGame = (request) =>
      fetch(`${server.url}divisorgame.v1.DivisorGameService/PlayGame`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(request),
      });
    const json = await (await playGame({ n: 6 })).text();
    for (const text of [
      `me@host:~$ curl --json '{"n": 6}' host/PlayGame\n${json}`,
      JSON.stringify(
        json
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
        null,
        2,
      ),
      "6\n3 1 1",
      "6: 3–1–1.",
      "6:\u00a03\u00a01\u00a01",
      "6: [3, 1, 1]",
    ]) {
      await paste("6: 1");
      await shows("#count", "Move 0 of 1");
      await paste(text);
      await shows("#board, #count", "6|Move 0 of 3");
    }
    await paste(await (await playGame({ n: 30, resumeAfter: { number: 1, after: 28 } })).text());
    await shows("#problem", /begins at move 2.*Alice’s move 1/);
    for (const [text, note] of [
      ['{"n":"6","winner":"PLAYER_ALICE","bestTake":"3"}', /JSON has no moves/],
      ['{"moves":[{"before":"6","take":"3"},{"before":"6","take":"1"}]}', /JSON has no moves/],
    ]) {
      await paste(text);
      await shows("#problem", note);
    }
    for (const [text, note] of [
      [json.slice(0, -80), /stops after move 2, so the game’s last moves are missing/],
      [json.split("\n").slice(0, 2).join("\n"), /stops after move 1/],
      [`${json}30: 1 1`, /Only the JSON is read, and not “30: 1 1”/],
      ["3 1", /^\|Read with the board “6”, from the Board field.$/],
      ["1e6: 1", /^\|Read with the board “1e6”, from the paste.$/],
    ]) {
      await paste(text);
      await shows("#problem, #note", note);
    }
    await paste("<b>9</b>: 3");
    await shows("#problem", /“<b>9<\/b>” should be a whole number/);
    await shows("#board", "1000000");
  });

  test("without hints, nothing gives the outcome away", async (t) => {
    const { page, shows, texts, enter, press } = await open(t, `${REVIEW}&move=2`);
    await shows(".halo", /missed/);
    await press("#hints");
    await shows("#takes button", "1|2|4|5|10");
    assert.doesNotMatch(`${await texts("#position, #moves, #announcer")}`, /win|lose|blunder/i);
    assert.deepEqual(await texts(".band, .halo, .note, .slip:not(.key)"), []);
    await shows("#count", "Move 2");
    assert.deepEqual(
      [(await texts("#moves button")).length, (await texts(".fall")).length],
      [2, 2],
    );
    await press("#as-alice");
    await press("#hints");
    await press("#new");
    await press("#hints");
    await page.evaluate(() => history.back());
    await shows("#board, #count", "20|Move 2");
    await enter("#n", "735134400");
    await shows("#order", /^\d+ of 1343, smallest first$/);
    await shows("#takes button", /^1\|2\|3\|4\|5\|6\|/);
  });

  test("an exercise keeps its later takes out of its link and out of reach", async (t) => {
    const { page, shows, enter, box, parameter } = await open(t, `${REVIEW}&move=2&hints=off.`);
    await shows("#takes button", "1|2|4|5|10");
    assert.deepEqual([await parameter("takes"), await parameter("hints")], ["3-1", "off"]);
    await page.keyboard.press("End");
    const { right, y } = await box("#chart");
    await page.mouse.click(right - 20, y + 60);
    await enter("#move", "99");
    await shows("#problem, #board", "The move “99” should be from 0 to 2.|20");

    await page.click("#as-alice");
    await page.evaluate(() => history.back());
    await page.waitForFunction(() => location.search.includes("bob=you"));
    await page.click("#hints");
    await shows("#count", "Move 2 of 5");
  });

  test("a long game keeps every move in reach, and its blunders marked", async (t) => {
    const { page, shows, enter, press, parameter } = await open(t, `${ENDLESS}&pace=0&takes=2`);
    await shows("#count", /of \d{5}/);
    await page.keyboard.press("Home");
    await shows("#moves .blunder", /^Blunder/);
    await shows(".halo", /^Move 1 missed/);
    await enter("#move", "7777");
    await shows(
      "#moves [aria-current]",
      /^7777 Alice takes 1 leaves 999999999999992222 Bob wins, length unknown/,
    );
    await press("#earlier");
    await shows("#count", /^Move 7700 /);
    await press("#later");
    await shows("#count", /^Move 7701 /);
    assert.match(await parameter("takes"), /^2-1x\d+$/);
  });

  test("a game can be taken over far past the longest opening", async (t) => {
    const { shows, enter } = await open(t, `${ENDLESS}&pace=0&takes=1x1e12&move=1000000000`);
    await enter("#take", "2");
    await shows("#count", "Move 1000000002 of 1000000002");
    await shows(".halo", /^Move 1000000001 missed/);
  });

  test("a new pace applies at once", async (t) => {
    const { page, shows } = await open(t, `${ENDLESS}&pace=1200`);
    await shows("#outlook", /is winning/);
    await page.select("#pace", "0");
    await shows("#count", /of \d{4}/);
  });
}

function coaching(open) {
  test("past the table, the suggestion is the take that the review names", async (t) => {
    const { shows, texts, take } = await open(t, "n=1e8&alice=you&bob=you");
    await shows(
      "#takes button",
      /^\d+ wins, length unknown, suggested(\|\d*[15] wins, length unknown){8}(\|\d*[02468] loses, length unknown){71}$/,
    );
    assert.deepEqual((await texts("text.axis")).slice(-2), ["move 0", "length unknown"]);
    const [suggestion] = await texts("#takes b");
    await take(2);
    await shows(
      "#verdict",
      `Alice took 2. Blunder: from 100000000, taking ${suggestion} would have won`,
    );
  });

  test("a known length is shown past the table, and a partial list says so", async (t) => {
    const { shows, enter } = await open(t, "n=1000002&alice=you");
    await shows("#takes button", /^\d+ wins in \d+, suggested/);
    await enter("#n", "735134400");
    await shows("#order", "200 of 1343, likely best first");
  });

  test("a verdict names its player, and yours stays until you move again", async (t) => {
    const { shows, take } = await open(t, "n=24&alice=you&bob=take-largest");
    await take(4);
    await shows(
      "#verdict p",
      "Alice took 4. Blunder: from 24, taking 1 would have won|" +
        "Bob took 10. Blunder: from 20, taking 5 would have won",
    );
    await take(5);
    await shows("#board, #verdict", "4|");
  });

  test("a slip is marked, and choosing it shows the board before it", async (t) => {
    const { shows, box, press } = await open(t, REVIEW);
    await shows("#moves .slip", /^Slip: from 24, taking 1 would have won 2 moves sooner/);
    await shows(".ring", /^Move 1: 1 was 2 moves better/);
    await press('#moves [value="1"]');
    await shows("#board, #verdict", /^24\|Alice took 3 here. Slip: from 24, taking 1/);
    await shows("#takes button", /^1 wins in 9/);
    const [ring, band] = [await box(".halo"), await box(".band.bob")];
    assert.ok(Math.abs(ring.x + ring.width / 2 - band.x) < 1, "the band turns at the blunder");
  });
}

function presses(open, latency) {
  const openSlowly = async (t, query) => open(t, query, await proxy(t, server, latency));

  test("quick steps add up, and a step back counts from what is on screen", async (t) => {
    const { page, shows } = await openSlowly(t, "n=6&move=0");
    await shows("#takes button", /wins/);
    for (let count = 0; count < 9; count++) await page.keyboard.down("ArrowRight");
    await shows("#count", "Move 3 of 3");
    await page.keyboard.press("ArrowLeft");
    await shows("#count", "Move 2 of 3");
  });

  test("a double press plays one move, and says nothing", async (t) => {
    const { shows, take, parameter } = await openSlowly(t, "n=24&alice=you&bob=you&hints=0");
    for (const board of [23, 22, 21]) {
      await take(1, 2);
      await shows("#problem, #board, #takes button", new RegExp(`^\\|${board}\\|1`));
    }
    assert.equal(await parameter("takes"), "1-1-1");
  });

  test("a press counts for what it began on, whatever is drawn meanwhile", async (t) => {
    // The list turns its page after move 100. The press begins well before that, and outlasts it.
    const { page, shows, box } = await openSlowly(t, `${ENDLESS}&pace=100&takes=1x70`);
    await shows("#count", /of (7[1-9]|[89]\d)/);
    await page.$eval("#moves", (list) => list.scrollIntoView());
    const { x, y } = await box("#moves");
    await page.mouse.move(x + 30, y + 100);
    await page.mouse.down();
    const pressed = await page.$eval("#moves :hover", (row) => row.value);
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 3500)));
    await page.mouse.up();
    await shows("#play, #count", new RegExp(`^Play\\|Move ${pressed} `));
  });

  test("a message moves nothing, and goes with its cause", async (t) => {
    const { page, shows, enter, box } = await openSlowly(t, "n=24&alice=you&pace=1200");
    await shows("#takes button", /wins/);
    const before = await box("#takes button");
    await enter("#take", "5");
    await shows("#problem", "The take 5 does not divide 24.");
    assert.deepEqual(await box("#takes button"), before);
    await page.keyboard.press("Backspace");
    await shows("#problem", "");
    await enter("#take", "3");
    await enter("#take", "1");
    await shows("#problem", /^Bob is moving/);
    await shows("#problem, #board, #prompt", "|20|Your move");
  });

  test("a game is played by keyboard with no Tab", async (t) => {
    const { page, shows, enter } = await openSlowly(t, "n=24&alice=you&pace=0");
    await shows("#takes button", /wins/);
    await page.keyboard.press("ArrowDown");
    await shows("#takes :focus", "1 wins in 9");
    await enter("#n", "6");
    await shows("#takes button", /^3 wins in 3/);
    await page.keyboard.press("ArrowDown");
    await shows("#takes :focus", "3 wins in 3");
    await page.keyboard.press("Enter");
    await shows("#takes :focus", "1 wins in 1");
    await page.keyboard.press("Home");
    await shows("#takes button", /^3 wins in 3/);
    await page.keyboard.press("ArrowDown");
    await shows("#takes :focus", "3 wins in 3");
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await shows("#board", "4");
  });

  test("the arrow keys work after the pace or the jump was used", async (t) => {
    const { page, shows, enter } = await openSlowly(t, REVIEW);
    await enter("#move", "1");
    await page.keyboard.press("ArrowRight");
    await page.focus("#pace");
    await page.keyboard.press("ArrowRight");
    await shows("#count", "Move 3 of 5");
  });
}

function address(open) {
  test("unknown parameters change nothing, and hints can be off in any spelling", async (t) => {
    const { shows, parameter } = await open(t, "fbclid=x");
    await shows("#count", /^Move/);
    assert.equal(await parameter("alice"), "you");
    await (await open(t, `${REVIEW}&move=1&hints=OFF`)).shows("#count", "Move 1");
  });

  test("a link plays up to its move, and pauses there", async (t) => {
    await (await open(t, "n=1000&move=5")).shows("#play, #count", "Play|Move 5 of 5");
  });

  test("released links keep their meaning", async (t) => {
    const query = "n=1e6&alice=random&bob=take-largest&pace=0&seed=2&server=http://127.0.0.1:1";
    const { shows } = await open(t, query);
    await shows("#outlook", "Bob won after 46 moves.");
  });

  test("it holds the position of a watched game", async (t) => {
    const { page, shows, texts, press, reload } = await open(t, `${ENDLESS}&pace=100`);
    await shows("#count", /of [3-9]/);
    await press("#play");
    await shows("#play", "Play");
    const position = (await texts("#board, #count")).join("|");
    await page.waitForFunction(() => location.search.includes("move="));
    await reload();
    await shows("#board, #count", position);
    await press("#new");
    await shows("#play", "Pause");
    await page.evaluate(() => history.back());
    await shows("#board, #count", position);
  });

  test("thousands of takes are held without sending them to the server", async (t) => {
    const { page, shows, texts } = await open(t, "n=999999&alice=optimal&bob=take-one&pace=0");
    await shows("#outlook", /won after \d{4} moves/);
    await page.keyboard.press("ArrowLeft");
    await shows("#board", "2");
    await page.waitForFunction(() => location.search.includes("move="));
    const { search, hash } = new URL(await page.evaluate(() => location.href));
    const [count] = await texts("#count");
    assert.ok(search.length < 100);
    await (await open(t, search.slice(1) + hash)).shows("#board, #count", `2|${count}`);
  });

  test("a take stands when the page is reloaded before the reply", async (t) => {
    const front = await proxy(t, server);
    const { page, shows, take, reload } = await open(t, "n=24&alice=you&pace=1200", front);
    front.hanging.add("PlayGame");
    await take(3);
    await page.waitForFunction(() => location.search.includes("takes=3"));
    await reload();
    await shows("#board", "21");
  });

  test("a link outlasts a failing PlayGame", async (t) => {
    const front = await proxy(t, server);
    front.failing.set("PlayGame", 502);
    const { shows, parameter } = await open(t, "n=24&alice=you&takes=3-1", front);
    await shows("#status", /^Trying again/);
    assert.equal(await parameter("takes"), "3-1");
    front.failing.clear();
    await shows("#takes button", /^5 wins/);
    await shows("#status, #board", "|20");
  });

  test("the takes before an illegal one stand", async (t) => {
    const { shows } = await open(t, "n=24&alice=you&takes=3-1-7");
    await shows("#board", "20");
    await shows("#problem", /before move 3. The take 7 does not divide 20/);
  });

  test("a link that is no game is explained, and kept", async (t) => {
    const { shows, parameter } = await open(t, "n=24&alice=nobody&takes=3");
    await shows("#problem", /“nobody” should be one of you, optimal/);
    assert.equal(await parameter("alice"), "nobody");
  });
}

function input(open) {
  test("numbers are read as on the command line", async (t) => {
    const { page } = await open(t, "move=0");
    const read = (texts) =>
      page.evaluate(async (texts) => {
        const { integer, BadInput } = await import(new URL("numbers.js", location).href);
        return texts.map((text) => {
          try {
            return `${integer("board", text, 1n)}`;
          } catch (error) {
            return error instanceof BadInput ? "refused" : `${error}`;
          }
        });
      }, texts);
    assert.deepEqual(await read(Object.keys(NUMBERS.accepted)), Object.values(NUMBERS.accepted));
    const refused = [...NUMBERS.refused, "1 00", "3 1 7"];
    assert.deepEqual(await read(refused), Array(refused.length).fill("refused"));
  });

  test("a number is accepted as the page prints it, or with plain spaces", async (t) => {
    const { page, shows, enter } = await open(t, "n=1999990&alice=you&bob=you");
    await enter("#take", "999 995");
    await shows("#board", "999995");
    await enter("#n", await page.$eval("#board", (board) => board.textContent));
    await shows("#board, #count", "999995|Move 0 of 0");
  });

  test("a mistake leaves the game, and its message goes with the next press", async (t) => {
    const { shows, enter, press, parameter } = await open(t, "n=24&alice=you&takes=3-1");
    await enter("#n", "2x4");
    await shows("#problem", /^The board “2x4” should be a whole number/);
    await enter("#take", "0");
    await shows("#problem", "The take “0” should be from 1 to 19.");
    await press("#back");
    await shows("#problem, #board", "|21");
    assert.equal(await parameter("n"), "24");
  });
}

function connection(open) {
  test("it works with a password in its address, and at a prefix with no slash", async (t) => {
    const { url } = await proxy(t, server);
    for (const other of [url.replace("//", "//me:pw@"), url.slice(0, -1)]) {
      const { shows } = await open(t, "n=6&pace=0", { url: other });
      await shows("#outlook", "Alice won after 3 moves.");
    }
  });

  test("a proxy's answers are named, and only those that may pass are retried", async (t) => {
    const front = await proxy(t, server);
    for (const [status, message] of [
      [302, /^The server refused: a redirect; reload/],
      [401, /^The server refused: HTTP 401; reload/],
      [400, /^The server refused: HTTP 400\.$/],
      [503, /^Trying again. The server refused: HTTP 503\.$/],
    ]) {
      front.failing.set("Solve", status);
      const { shows } = await open(t, "n=6", front);
      await shows("#status", message);
      await shows("#play", status === 503 ? "Pause" : "Play");
    }
    assert.deepEqual(front.calls.slice(0, 4), Array(4).fill("Solve"));
  });

  test("a script that does not arrive is not blamed on the browser", async (t) => {
    const front = await proxy(t, server);
    front.failing.set("game.js", 502);
    const { shows, errors } = await open(t, "", front);
    await shows("#problem", /a script did not arrive/);
    // Firefox reports the failed load as an error of the page.
    assert.ok(errors.splice(0).every((error) => error.includes("game.js")));
  });

  test("moves are shown as they come, and a slow stream is no silent one", async (t) => {
    const front = await proxy(t, server);
    front.gaps.set("PlayGame", 300);
    const { shows } = await open(t, `${ENDLESS}&pace=0`, front);
    await shows("#count", /of [1-3]$/);
    await shows("#status, #count", /^\|Move 1\d of/);
    assert.deepEqual(front.calls, ["Solve", "PlayGame"]);
  });

  test("a paced game costs no round trip for each move", async (t) => {
    const front = await proxy(t, server, 150);
    const { shows } = await open(t, "n=1e6&pace=100", front);
    await shows("#count", /of 2\d/);
    assert.deepEqual(front.calls, ["Solve", "PlayGame"]);
  });

  test("the note of a slow server does not blink", async (t) => {
    const front = await proxy(t, server, 900);
    front.gaps.set("PlayGame", 900);
    const { page, shows } = await open(t, "n=99&pace=100", front);
    await shows("#status", "Waiting for the server…");
    const notes = await page.evaluateHandle(() => {
      const [status, notes] = [document.querySelector("#status"), []];
      const observer = new MutationObserver(() => notes.push(status.textContent));
      observer.observe(status, { childList: true });
      return notes;
    });
    await shows("#count", /of 2/);
    assert.deepEqual(await notes.jsonValue(), []);
  });

  test("behind a path prefix, a hang is announced and outlasted", async (t) => {
    const front = await proxy(t, server);
    const { page, shows } = await open(t, "n=1000&alice=take-one&bob=take-one&pace=100", front);
    await shows("#count", /of [1-9]/);
    front.hanging.add("PlayGame");
    await shows("#status", "Waiting for the server…");
    await shows("#status", "Trying again. The server does not answer.");
    front.hanging.clear();
    await shows("#status", "");
    await page.select("#pace", "0");
    await shows("#outlook", "Alice won after 999 moves.");
  });

  test("a game goes on by itself after a restart", async (t) => {
    const first = await serve();
    t.after(first.stop);
    const { shows, texts } = await open(t, `${ENDLESS}&pace=100`, first);
    await shows("#count", /of [1-9]/);
    await first.stop();
    await shows("#status", /^Trying again/);
    const [board] = await texts("#board");
    t.after((await serve({ listen: first.address })).stop);
    await shows("#board", new RegExp(`^(?!${board})`));
    await shows("#status", "");
  });

  test("the page works under TLS", async (t) => {
    const folder = mkdtempSync(join(tmpdir(), "divisor-game-"));
    t.after(() => rmSync(folder, { recursive: true }));
    const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split(" ");
    execFileSync("openssl", [...request, "-out", cert, "-keyout", key], { stdio: "ignore" });
    const secure = await serve({ flags: ["--tls-cert", cert, "--tls-key", key] });
    t.after(secure.stop);
    const { shows } = await open(t, "n=6&pace=0", { url: `https://${secure.address}/` });
    await shows("#outlook", "Alice won after 3 moves.");
  });
}

function look(open, name) {
  test("a chart of any size is drawn, with few shapes", async (t) => {
    const { page, shows, drawn } = await open(t, `${ENDLESS}&takes=1x1e12&move=5`);
    await shows("#takes button", /loses/);
    for (const size of ["0", "30px", "57px", "58px", "59px", "72px"]) {
      await page.$eval(
        "#chart",
        (chart, size) => {
          Object.assign(chart.style, { width: size, height: size });
          dispatchEvent(new Event("resize"));
        },
        size,
      );
      await drawn();
      const shapes = await page.$eval("#drawing", (drawing) => drawing.childElementCount);
      assert.ok(shapes > 0 && shapes < 100, `${shapes} shapes at ${size}`);
    }
  });

  for (const width of [360, 320])
    test(`at ${width} px, numbers are whole and the game fits one screen`, async (t) => {
      const query = "n=9e18&alice=you&takes=3e18-2e18";
      const { page, shows } = await open(t, query, server, { ...PHONE, width });
      await shows("#takes button", /wins/);
      await shows("#verdict", /Blunder/);
      const faults = await page.evaluate(() => {
        const parts = "#caption, #board, #prompt, #order, #takes b, #moves span:not(:last-child)";
        const isCut = (part) => {
          const range = document.createRange();
          range.selectNodeContents(part);
          const { height, right } = range.getBoundingClientRect();
          const isBroken = height > 2 * Number.parseFloat(getComputedStyle(part).fontSize);
          return isBroken || right > part.closest(".card").getBoundingClientRect().right;
        };
        return {
          cut: [...document.querySelectorAll(parts)].filter(isCut).map((part) => part.textContent),
          overflows: [...document.querySelectorAll("#judgement, #choices .row")].some(
            (box) => box.scrollHeight > box.clientHeight || box.scrollWidth > box.clientWidth,
          ),
          scrolls: [document.documentElement, ...document.querySelectorAll("#moves, #takes")].some(
            (box) => box.scrollWidth > box.clientWidth,
          ),
          below: ["#board", "#verdict", "#takes button", "#play"].some(
            (part) => document.querySelector(part).getBoundingClientRect().bottom > innerHeight,
          ),
        };
      });
      assert.deepEqual(faults, { cut: [], overflows: false, scrolls: false, below: false });
    });

  for (const viewport of [undefined, PHONE]) {
    test(`the layout holds still during a game, on a ${viewport ? "phone" : "desk"}`, async (t) => {
      const query = "n=9e18&alice=random&bob=take-largest&pace=0&move=0";
      const { page, shows, press } = await open(t, query, server, viewport);
      const boxes = () =>
        page.$$eval("#board, #play, #take, #chart, #moves, #later, #paste", (all) =>
          all.map((one) => one.getBoundingClientRect().toJSON()),
        );
      await shows("#takes button", /wins/);
      const first = await boxes();
      await press("#play");
      await shows("#outlook", /won/);
      assert.deepEqual(await boxes(), first);
    });
  }

  for (const scheme of ["light", "dark"]) {
    test(`the ${scheme} page meets WCAG AA`, async (t) => {
      const query = `${REVIEW}-3&move=3`;
      const dark = scheme === "dark" && (await launch(name, true));
      const opening = dark ? openTab(t, dark, `${server.url}?${query}`) : open(t, query);
      const { page, shows } = await opening.finally(() => dark && t.after(() => dark.close()));
      await shows("#takes button", /wins.*loses/);
      const isDark = await page.evaluate(() => matchMedia("(prefers-color-scheme: dark)").matches);
      assert.equal(isDark, scheme === "dark");
      await page.evaluate(axe.source);
      const violations = await page.evaluate(async () => {
        const { violations } = await axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] });
        return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
      });
      assert.deepEqual(violations, []);
    });
  }
}

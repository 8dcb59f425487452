// Drives the page that the binary serves, in each browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import axe from "axe-core";
import { BROWSERS, launch, openTab } from "./browsers.js";
import { proxy, serve } from "./servers.js";

const NUMBERS = JSON.parse(readFileSync(new URL("../numbers.json", import.meta.url)));
const PHONE = { width: 360, height: 640 };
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

    describe("analysis", () => analysis(open));
    describe("coaching", () => coaching(open));
    for (const latency of [0, 150]) {
      describe(`presses, with ${latency} ms of latency`, () => presses(open, latency));
    }
    describe("the address", () => address(open));
    describe("input", () => input(open));
    describe("the connection", () => connection(open));
    describe("the look", () => look(open, name));
  });
}

function analysis(open) {
  test("keys, the list, the chart and the field reach any move", async (t) => {
    const { page, shows, enter, box } = await open(t, REVIEW);
    await shows("#board", "4");
    const boards = { ArrowLeft: "5", Home: "24", ArrowRight: "21", End: "4" };
    for (const [key, board] of Object.entries(boards)) {
      await page.keyboard.press(key);
      await shows("#board", board);
    }
    await page.click('#moves [value="2"]');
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
    const { page, shows } = await open(t, "n=24&pace=0&move=0");
    await page.click("#forward");
    await shows("#count", "Move 1 of 1");
    await page.click("#play");
    await shows("#outlook", /^Alice won/);
  });

  test("either side can be taken over, and Back restores the game", async (t) => {
    const { page, shows, parameter } = await open(t, `${REVIEW}&pace=0&move=2`);
    await page.click("#as-bob");
    await shows("#count", "Move 3 of 3");
    await shows("#prompt", "Bob’s takes");
    assert.deepEqual([await parameter("alice"), await parameter("bob")], ["lookahead", "you"]);
    await page.evaluate(() => history.back());
    await shows("#count", "Move 2 of 5");
    await page.click("#as-alice");
    await shows("#count", "Move 2 of 2");
    assert.deepEqual([await parameter("alice"), await parameter("bob")], ["you", "lookahead"]);
  });

  test("takes come best first, with their worth", async (t) => {
    const { shows } = await open(t, "n=6&move=0");
    await shows("#takes button", "3 wins in 3|1 wins in 5|2 loses in 4");
  });

  test("a pasted game is reviewed, from takes or from JSON lines", async (t) => {
    const { page, shows } = await open(t, "n=6&move=0");
    const paste = async (text) => {
      await page.$eval("#record", (area, value) => Object.assign(area, { value }), text);
      await page.click("#review");
    };
    await paste("10\u202f000: 5\u2009000 1, 1\n1");
    await shows("#count", "Move 0 of 4");
    await shows("#moves .blunder", /^Blunder: \d+ wins$/);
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
      "3\n1\n1",
    ]) {
      await paste("6: 1");
      await shows("#count", "Move 0 of 1");
      await paste(text);
      await shows("#board, #count", "6|Move 0 of 3");
    }
    await paste(await (await playGame({ n: 30, resumeAfter: { number: 1, after: 28 } })).text());
    await shows("#paste-problem", /begins at move 2.*Alice’s move 1/);
    await paste(json.slice(0, -80));
    await shows("#setup-problem", /cut off/);
    await paste("<b>9</b>: 3");
    await shows("#paste-problem", /“<b>9<\/b>” should be a whole number/);
    await shows("#board", "6");
  });

  test("without hints, nothing gives the outcome away", async (t) => {
    const { page, shows, texts, enter } = await open(t, `${REVIEW}&move=2`);
    await shows(".halo", /missed/);
    await page.click("#hints");
    await shows("#takes button", "1|2|4|5|10");
    assert.doesNotMatch(`${await texts("#position, #moves, #announcer")}`, /win|lose|blunder/i);
    assert.deepEqual(await texts(".band, .halo, .note, .slip:not(.key)"), []);
    await shows("#count", "Move 2");
    assert.deepEqual(
      [(await texts("#moves button")).length, (await texts(".fall")).length],
      [2, 2],
    );
    await page.click("#as-alice");
    await page.click("#hints");
    await page.click("#new");
    await page.click("#hints");
    await page.evaluate(() => history.back());
    await shows("#board, #count", "20|Move 2");
    await enter("#n", "735134400");
    await shows("#order", /^The smallest \d+ of 1343$/);
    await shows("#takes button", /^1\|2\|3\|4\|5\|6\|/);
  });

  test("a long game keeps every move in reach, and its blunders marked", async (t) => {
    const { page, shows, enter, parameter } = await open(t, `${ENDLESS}&pace=0&takes=2`);
    await shows("#count", /of \d{5}/);
    await page.keyboard.press("Home");
    await shows("#moves .blunder", /^Blunder/);
    await shows(".halo", /^Move 1 missed/);
    await enter("#move", "7777");
    await shows("#moves [aria-current]", /^7777 Alice takes 1 leaves 999999999999992222 Bob is/);
    await page.click("#earlier");
    await shows("#count", /^Move 7700 /);
    await page.click("#later");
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
  test("past the table, takes are split, one is suggested, and no length is claimed", async (t) => {
    const { page, shows, texts } = await open(t, "n=1e8&move=0");
    const call = `${server.url}divisorgame.v1.DivisorGameService/Solve?encoding=json&message=`;
    const { bestTake } = await (await fetch(`${call}{"n":1e8,"lookAhead":true}`)).json();
    await shows("#upper button", new RegExp(`^${bestTake} suggested(\\|\\d*[15] wins){8}$`));
    await shows("#lower button", /^(\d*[02468] loses\|?){71}$/);
    await shows("#order", "Lengths unknown");
    assert.deepEqual((await texts("text.axis")).slice(-2), ["move 0", "length unknown"]);
    await page.focus("#hints");
    for (const key of ["Tab", "ArrowDown", "Tab"]) await page.keyboard.press(key);
    assert.equal(await page.evaluate(() => document.activeElement.id), "as-alice");
  });

  test("a slip is marked, and choosing it shows the board before it", async (t) => {
    const { page, shows, box } = await open(t, REVIEW);
    await shows("#moves .slip", /^Slip: 1 wins 2 moves sooner/);
    await shows(".ring", /^Move 1: 1 was 2 moves better/);
    await page.click('#moves [value="1"]');
    await shows("#board, #verdict", "24|Alice took 3 here. Slip: 1 wins 2 moves sooner");
    await shows("#takes button", /^1 wins in 9/);
    const [ring, band] = [await box(".halo"), await box(".band.bob")];
    assert.ok(Math.abs(ring.x + ring.width / 2 - band.x) < 1, "the band turns at the blunder");
  });

  test("the page says when it waits for you", async (t) => {
    await (await open(t, "n=24&alice=you")).shows("#play", "Your move");
  });
}

function presses(open, latency) {
  const openSlowly = async (t, query) => open(t, query, await proxy(t, server, latency));

  test("quick steps add up, in both directions", async (t) => {
    const { page, shows } = await openSlowly(t, `${ENDLESS}&move=0`);
    await shows("#takes button", /wins/);
    for (let count = 0; count < 20; count++) await page.keyboard.down("ArrowRight");
    for (let count = 0; count < 3; count++) await page.keyboard.press("ArrowLeft");
    await shows("#count", /^Move 17 /);
    await shows("#takes button", /loses/);
    await shows("#board", "999999999999999983");
  });

  test("repeated clicks on a take all count", async (t) => {
    const { page, shows } = await openSlowly(t, "n=24&alice=you&bob=you&hints=0");
    for (const detail of [1, 2, 3]) {
      await shows("#board, #takes button", new RegExp(`^${25 - detail}\\|1`));
      await page.$eval(
        "#takes button",
        (button, detail) =>
          button.dispatchEvent(new MouseEvent("click", { bubbles: true, detail })),
        detail,
      );
    }
    await shows("#board", "21");
  });

  test("a take for a board that was not yet drawn is refused, with the reason", async (t) => {
    const { page, shows } = await openSlowly(t, "n=24&alice=you&bob=you");
    await shows("#takes button", /wins/);
    await page.$eval("#takes button", (button) => [button.click(), button.click()]);
    await shows("#board, #turn-problem", /^23\|The take “1” was not played: the game had left 24/);
  });

  test("a take out of turn is refused, with the reason", async (t) => {
    const { shows, enter } = await openSlowly(t, `${ENDLESS}&pace=1200`);
    await shows("#takes button", /wins|loses/);
    await enter("#take", "1");
    await shows("#turn-problem", /was not played/);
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
    assert.equal(await parameter("alice"), "lookahead");
    await (await open(t, `${REVIEW}&move=1&hints=OFF`)).shows("#count", "Move 1");
  });

  test("released links keep their meaning", async (t) => {
    const query = "n=1e6&alice=random&bob=take-largest&pace=0&seed=2&server=http://127.0.0.1:1";
    const { shows } = await open(t, query);
    await shows("#outlook", "Bob won after 46 moves.");
  });

  test("it holds the position of a watched game", async (t) => {
    const { page, shows, texts, reload } = await open(t, `${ENDLESS}&pace=100`);
    await shows("#count", /of [3-9]/);
    await page.click("#play");
    await shows("#play", "Play");
    const position = (await texts("#board, #count")).join("|");
    await page.waitForFunction(() => location.search.includes("move="));
    await reload();
    await shows("#board, #count", position);
    await page.click("#new");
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
    const { shows, take, reload } = await open(t, "n=24&alice=you&pace=1200", front);
    front.hanging.add("PlayGame");
    await take(3);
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
    await shows("#board, #status", "20|");
  });

  test("the takes before an illegal one stand", async (t) => {
    const { shows } = await open(t, "n=24&alice=you&takes=3-1-7");
    await shows("#board", "20");
    await shows("#setup-problem", /before move 3. The take 7 does not divide 20/);
  });

  test("a link that is no game is explained, and kept", async (t) => {
    const { shows, parameter } = await open(t, "n=24&alice=nobody&takes=3");
    await shows("#setup-problem", /“nobody” should be one of optimal/);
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

  test("a double click plays one move", async (t) => {
    const { page, shows, take, parameter } = await open(t, "n=24&alice=you&bob=take-one&pace=0");
    // The second click of a pair, just late enough to land on the next board's takes.
    await page.evaluate(() => {
      const observer = new MutationObserver(() => {
        const button = document.querySelector('#takes [value="5"][aria-disabled="false"]');
        button?.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 2 }));
        if (button) observer.disconnect();
      });
      observer.observe(document.body, { subtree: true, childList: true });
    });
    await take(3);
    await shows("#turn-problem", /changed under that click/);
    assert.equal(await parameter("takes"), "3-1");
    await take(5, { count: 2, delay: 40 });
    await shows("#takes button", /(^|\|)7 wins/);
    assert.equal(await parameter("takes"), "3-1-5-1");
  });

  test("Space and Enter after a take do nothing, and the field is one Tab away", async (t) => {
    const { page, shows, take, parameter } = await open(t, "n=6&alice=you&pace=0");
    await take(3);
    await shows("#takes button", "1 wins in 1");
    await page.keyboard.press(" ");
    assert.equal(await parameter("takes"), "3-1");
    await page.keyboard.press("Tab");
    await page.keyboard.type("1\n");
    await shows("#outlook", "Alice (you) won after 3 moves.");
    await page.keyboard.press("Enter");
    assert.deepEqual([await parameter("takes"), await parameter("move")], ["3-1-1", null]);
  });

  test("a mistake leaves the game, and its message stays for as long as it holds", async (t) => {
    const { page, shows, enter, parameter } = await open(t, "n=24&alice=you&takes=3-1");
    await enter("#n", "2x4");
    await enter("#take", "0");
    await shows("#turn-problem", "The take “0” should be from 1 to 19.");
    await page.click("#back");
    await shows("#board, #turn-problem", "21|");
    await shows("#setup-problem", /^The board “2x4” should be a whole number/);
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

  test("the note of a slow server does not blink", async (t) => {
    const { page, shows } = await open(t, "n=99&pace=100", await proxy(t, server, 900));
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
  for (const width of [360, 320])
    test(`at ${width} px, numbers are whole and the game fits one screen`, async (t) => {
      const query = "n=9e18&alice=you&takes=3e18-2e18";
      const { page, shows } = await open(t, query, server, { ...PHONE, width });
      await shows("#takes button", /wins/);
      await shows("#verdict", /^Blunder/);
      const faults = await page.evaluate(() => {
        const parts = "#caption, #board, #verdict, #takes b, #moves span";
        const isCut = (part) => {
          const range = document.createRange();
          range.selectNodeContents(part);
          const { height, right } = range.getBoundingClientRect();
          const isBroken = height > 2 * Number.parseFloat(getComputedStyle(part).fontSize);
          return isBroken || right > part.closest(".card").getBoundingClientRect().right;
        };
        return {
          cut: [...document.querySelectorAll(parts)].filter(isCut).map((part) => part.textContent),
          scrolls: [document.documentElement, ...document.querySelectorAll("#moves, #takes")].some(
            (box) => box.scrollWidth > box.clientWidth,
          ),
          below: ["#board", "#verdict", "#chart", "#takes button"].some(
            (part) => document.querySelector(part).getBoundingClientRect().bottom > innerHeight,
          ),
        };
      });
      assert.deepEqual(faults, { cut: [], scrolls: false, below: false });
    });

  for (const viewport of [undefined, PHONE]) {
    test(`the layout holds still during a game, on a ${viewport ? "phone" : "desk"}`, async (t) => {
      const query = "n=9e18&alice=random&bob=take-largest&pace=0&move=0";
      const { page, shows } = await open(t, query, server, viewport);
      const boxes = () =>
        page.$$eval("#board, #play, #take, #takes, #chart, #moves, #later, #paste", (all) =>
          all.map((one) => one.getBoundingClientRect().toJSON()),
        );
      await shows("#takes button", /wins/);
      const first = await boxes();
      await page.click("#play");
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

// Drives the built page in Chromium, against the real server.
// With SCREENSHOTS set to a folder, it also saves pictures there.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { preview } from "vite";

const site = await preview({ preview: { host: "127.0.0.1", port: 0 } });
const origin = new URL(site.resolvedUrls.local[0]).origin;
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim(),
});
const servers = [];
const server = await serve();

after(async () => {
  for (const { child } of servers) child.kill("SIGKILL");
  await browser.close();
  await site.close();
});

async function serve(listen = "127.0.0.1:0") {
  const args = [
    "run",
    "--quiet",
    "--",
    "--listen",
    listen,
    "--table-limit",
    "1e6",
    "--allow-origin",
    origin,
  ];
  const child = spawn("cargo", args, { stdio: ["ignore", "pipe", "ignore"] });
  const [line] = await once(createInterface(child.stdout), "line");
  servers.push({ child, address: line.replace("listening on ", "") });
  return servers.at(-1);
}

async function open(t, query, { at = server, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1040, height: 940 }, ...options });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(`${origin}/?${query}&server=http://${at.address}`);
  return page;
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const says = (page, text) => page.locator("#outlook").getByText(text).waitFor();
const alerts = (page, text) => page.getByRole("alert").getByText(text).waitFor();
const shows = (page, board) => page.locator("#board").getByText(board, { exact: true }).waitFor();

/** A column of the table of moves, oldest first. */
async function column(page, index) {
  const cells = await page.locator(`#moves td:nth-child(${index})`).allTextContents();
  return cells.map((cell) => cell.replaceAll("\u2009", "")).reverse();
}

async function screenshot(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

test("a typed game streams in, by keyboard alone, and its address shares it", async (t) => {
  const page = await open(t, "n=1&pace=100");
  await says(page, "Bob won after 0 moves");
  await page.keyboard.press("Tab");
  await page.keyboard.type("1e1");
  await page.keyboard.press("Enter");
  await says(page, "Alice won after 5 moves");
  assert.deepEqual(await column(page, 4), ["5", "4", "3", "2", "1"]);
  assert.equal(await page.locator("#chart line.alice").count(), 3);
  assert.equal(await page.locator("#chart line.bob").count(), 2);

  await page.reload();
  await says(page, "Alice won after 5 moves");
  await page.goBack();
  await says(page, "Bob won after 0 moves");
});

test("blunders are marked with the missed take", async (t) => {
  const page = await open(t, "n=4&alice=take-largest&pace=0");
  await says(page, "Bob won");
  assert.equal((await column(page, 5))[0], "Blunder: 1 wins");
  assert.deepEqual(await page.locator("#chart text.blunder").allTextContents(), ["missed take 1"]);
});

test("pause, step and go on lose and repeat no move", async (t) => {
  const page = await open(t, "n=1000&pace=100");
  await page.locator("#moves tr").first().waitFor();
  await button(page, "Pause").click();
  await button(page, "Go on").waitFor();
  const paused = (await column(page, 1)).length;
  await button(page, "Step").click();
  await page.locator("#moves tr").nth(paused).waitFor();
  await button(page, "Go on").waitFor();
  assert.equal((await column(page, 1)).length, paused + 1);
  await button(page, "Go on").click();
  await says(page, "Alice won after 33 moves");
  assert.deepEqual(
    await column(page, 1),
    Array.from({ length: 33 }, (_, i) => `${i + 1}`),
  );
});

test("the user takes a side, sees the moves' worth, undoes and shares", async (t) => {
  const page = await open(t, "n=10&alice=you&pace=0");
  await button(page, "2").click();
  await says(page, "Bob is winning");
  await button(page, "Undo").click();
  await shows(page, "10");
  await page.getByLabel("Show what each is worth").check();
  await button(page, "5 wins in 5").waitFor();
  assert.deepEqual(await page.locator("#takes small").allTextContents(), [
    "wins in 7",
    "loses in 6",
    "wins in 5",
  ]);
  await button(page, "5 wins in 5").press("Enter");
  await page.waitForURL(/takes=5-1/);
  await page.keyboard.press("Enter");
  await page.waitForURL(/takes=5-1-1-1/);

  await page.reload();
  await page.locator("#caption").getByText("Bob took 1.").waitFor();
  await button(page, "1").click();
  await says(page, "Alice (you) won after 5 moves");
  await page.locator("#undo:focus").waitFor();
});

test("a board with too many moves to show takes a typed one", async (t) => {
  const page = await open(t, "n=9200527969062830400&alice=you&bob=you");
  for (const take of ["43", "2"]) {
    await page.getByLabel("best 200 of 161").fill(take);
    await button(page, "Take").click();
    if (take === "43") await alerts(page, /the take is illegal.*43 does not divide/);
  }
  await page.waitForURL(/takes=2&/);
  assert.deepEqual(await column(page, 4), ["9200527969062830398"]);
});

test("an endless game stays exact, small and stoppable", async (t) => {
  const page = await open(t, "n=9223372036854775807&alice=take-one&bob=take-one&pace=0");
  await page.waitForFunction(
    () => document.querySelector("#moves td")?.textContent.replace(/\D/g, "") > 25_000,
  );
  await button(page, "Pause").click();
  await button(page, "Go on").waitFor();
  const [numbers, boards] = [await column(page, 1), await column(page, 4)];
  assert.equal(BigInt(numbers.at(-1)) + BigInt(boards.at(-1)), 2n ** 63n - 1n);
  assert.ok((await page.locator("*").count()) < 4000);
  await screenshot(page, "endless");
});

test("bad input gets a plain message, as text", async (t) => {
  const page = await open(t, "n=10&alice=sly");
  await alerts(page, "“sly” should be one of");
  await page.getByLabel("Alice").selectOption("optimal");
  for (const [n, advice] of [
    ["0", "from 1 to"],
    ["2^63", "from 1 to"],
    ["9^999999999", "from 1 to"],
    ["1,000", "a whole number like"],
    ["<b>x</b>", "a whole number like"],
  ]) {
    await page.getByRole("textbox", { name: "Board" }).fill(n);
    await button(page, "New game").click();
    await alerts(page, `“${n}” should be ${advice}`);
  }
});

test("an absent server is named, and the game goes on when it is back", async (t) => {
  const at = await serve();
  const page = await open(t, "n=1000&pace=100", { at });
  await page.locator("#moves tr").first().waitFor();
  at.child.kill("SIGKILL");
  await alerts(page, `No answer from the server at http://${at.address}`);
  await alerts(await open(t, "n=4", { at }), `--allow-origin ${origin}`);
  await serve(at.address);
  await button(page, "Go on").click();
  await says(page, "Alice won after 33 moves");
});

test("the page fits a desk and a phone", async (t) => {
  const takes =
    "3125-199375-3190-957-72123-58-2-90-90-5-1-3-3483-79722-618-618-42436-7-7-18-1-10069-20138-140966-10069-10069";
  const phone = { viewport: { width: 360, height: 740 } };
  for (const [name, query, options] of [
    ["desk", `n=1e6&alice=you&bob=random&seed=11&takes=${takes}`, {}],
    ["replay", "n=1e6&alice=random&bob=take-largest&seed=2&pace=0", {}],
    ["phone", "n=720&alice=you&takes=2-1-3-7&pace=0", { ...phone, colorScheme: "dark" }],
    ["phone-large", "n=9223372036854775806&alice=random&pace=0", phone],
  ]) {
    const page = await open(t, query, options);
    await page.locator("#announcer").getByText("The board shows").waitFor();
    await page.evaluate(() => document.querySelector("#worth").click());
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name);
    await screenshot(page, name);
  }
});

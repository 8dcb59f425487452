// The real binary, and a proxy that puts a path prefix and faults in front of it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

const BINARY = process.env.BINARY ?? "../../target/debug/divisor-game";
const PREFIX = "/games/divisor/";

export async function serve({ listen = "127.0.0.1:0", flags = [] } = {}) {
  const child = spawn(BINARY, ["--listen", listen, "--table-limit", "1e6", ...flags], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  for await (const line of createInterface(child.stdout)) {
    const address = line.replace("listening on ", "");
    const stop = () => {
      child.kill();
      return exited;
    };
    return { address, url: `http://${address}/`, stop };
  }
  throw new Error(`${BINARY} did not start`);
}

/**
 * Calls named in `failing` get the HTTP status that it gives them, and those in `hanging` no answer,
 * until taken out. Each call is held for `latency` milliseconds, and listed in `calls`,
 * as each file is in `files`. Those in
 * `gaps` have that many milliseconds after each line of their answer.
 */
export async function proxy(t, server, latency = 0) {
  const [failing, hanging, gaps, calls] = [new Map(), new Set(), new Map(), []];
  const files = [];
  const front = createServer(async (incoming, outgoing) => {
    const { url, method, headers } = incoming;
    const call = url.split("/").at(-1);
    if (!url.startsWith(PREFIX.slice(0, -1))) return outgoing.writeHead(404).end();
    if (method === "GET") files.push(call);
    if (method === "POST") {
      calls.push(call);
      await setTimeout(latency);
    }
    if (failing.has(call)) {
      return outgoing.writeHead(failing.get(call), { location: "/login" }).end("<h1>No</h1>");
    }
    if (hanging.has(call)) return;
    const pass = async (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (!gaps.has(call)) return answer.pipe(outgoing);
      for await (const line of createInterface(answer)) {
        outgoing.write(`${line}\n`);
        await setTimeout(gaps.get(call), undefined, { ref: false });
      }
      outgoing.end();
    };
    const onward = request(
      server.url + url.slice(PREFIX.length - 1).replace(/^\//, ""),
      { method, headers },
      pass,
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  t.after(() => front.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${front.address().port}${PREFIX}`,
    failing,
    hanging,
    gaps,
    calls,
    files,
  };
}

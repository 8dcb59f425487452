// connect-node or connect-web with its defaults. Usage: client.js node|web HTTP-VERSION URL SERVER-PID

import { createClient } from "@connectrpc/connect";
import { codeToString } from "@connectrpc/connect/protocol-connect";
import { DivisorGameService } from "./gen/js/divisorgame/v1/divisor_game_pb.js";

const [library, httpVersion, baseUrl, pid] = process.argv.slice(2);
const { createConnectTransport } = await import(`@connectrpc/connect-${library}`);
const client = createClient(DivisorGameService, createConnectTransport({ baseUrl, httpVersion }));

console.log(`solve: ${(await client.solve({ n: "1000" })).gameLength}`);

await client.solve({ n: "0" }).catch(({ code, details }) => {
  console.log(`error: ${codeToString(code)} ${details.map(({ type }) => type).join(" ")}`);
});

let events = 0;
for await (const _ of client.playGame({ n: "10" })) events += 1;
console.log(`game: ${events} events`);

events = 0;
try {
  for await (const { event } of client.playGame({ n: "10", pace: { seconds: 60n } })) {
    events += 1;
    if (event.case === "move") process.kill(Number(pid));
  }
} catch ({ code }) {
  console.log(`cut: ${events} events, ${codeToString(code)}`);
}

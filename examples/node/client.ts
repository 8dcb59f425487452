// Calls the Divisor Game service with Connect, over plain gRPC.

import { setTimeout as sleep } from "node:timers/promises";
import { create, enumToJson } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import {
  DivisorGameService,
  type Player,
  PlayerSchema,
  PlayGameRequestSchema,
} from "./gen/divisorgame/v1/divisor_game_pb.js";
import { BadRequestSchema, ErrorInfoSchema } from "./gen/error_details_pb.js";

/** How long after its last move a game is given up. It must exceed the pace. */
const PATIENCE_MS = 30_000;

const baseUrl = `http://${process.argv[2] ?? "127.0.0.1:50051"}`;
// The pings find a frozen server, which closes no connection. Connect has no backoff to set, since
// each call connects anew if it must.
const transport = createGrpcTransport({ baseUrl, pingIntervalMs: 10_000, pingTimeoutMs: 5000 });
const client = createClient(DivisorGameService, transport);

function name(player: Player): string {
  return String(enumToJson(PlayerSchema, player));
}

// The schema makes every int64 a string, since a number loses digits past 2^53.
async function solve(n: bigint): Promise<void> {
  const answer = await client.solve({ n: n.toString() }, { timeoutMs: 5000 });
  // Past the server's table the length is absent, which is not the same as 0.
  const length = answer.gameLength === undefined ? "" : `, in ${answer.gameLength} moves`;
  console.log(`${answer.n}: ${name(answer.winner)} wins by taking ${answer.bestTake}${length}`);
}

async function replay(n: bigint): Promise<void> {
  const request = create(PlayGameRequestSchema, { n: n.toString(), pace: durationFromMs(200) });
  let giveUpAt = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      // A game that outlasts this deadline is resumed, like any other that breaks.
      const timeoutMs = Math.max(1, giveUpAt - Date.now());
      for await (const { event } of client.playGame(request, { timeoutMs })) {
        if (event.case === "move") {
          const { number, player, take, before } = event.value;
          console.log(`move ${number}: ${name(player)} takes ${take} from ${before}`);
          request.resumeAfter = event.value;
          giveUpAt = Date.now() + PATIENCE_MS;
        } else if (event.case === "finished") {
          console.log(`${name(event.value.winner)} won`);
        }
      }
      return;
    } catch (error) {
      // Proxies report a broken stream with many codes. Only a bad request is final.
      if (ConnectError.from(error).code === Code.InvalidArgument) throw error;
      if (Date.now() >= giveUpAt) throw error;
    }
    await sleep(200);
  }
}

function showError(error: unknown): void {
  const failure = ConnectError.from(error);
  const reason = failure.findDetails(ErrorInfoSchema)[0]?.reason;
  const field = failure.findDetails(BadRequestSchema)[0]?.fieldViolations[0]?.field;
  console.log(`${reason} in ${field}: ${failure.rawMessage}`);
}

await solve(1000n);
await solve(2n ** 63n - 2n);
await replay(BigInt(process.argv[3] ?? 10));
await solve(-5n).catch(showError);

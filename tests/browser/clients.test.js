// Stock clients of gRPC-Web and of Connect, against the real binary.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport, createGrpcWebTransport } from "@connectrpc/connect-web";
import { DivisorGameService, Player } from "./gen/divisorgame/v1/divisor_game_pb.js";
import { serve } from "./servers.js";

const server = await serve();
after(server.stop);

const TRANSPORTS = {
  "gRPC-Web": createGrpcWebTransport,
  "gRPC-Web in JSON": (options) => createGrpcWebTransport({ ...options, useBinaryFormat: false }),
  Connect: createConnectTransport,
};
const clientOf = (transport, options) =>
  createClient(DivisorGameService, transport({ baseUrl: server.url, ...options }));

for (const [name, transport] of Object.entries(TRANSPORTS)) {
  describe(name, () => {
    const client = clientOf(transport);

    test("unary calls are answered, exactly", async () => {
      const { n, winner } = await client.solve({ n: "9223372036854775807" }, { timeoutMs: 9000 });
      assert.deepEqual([n, winner], ["9223372036854775807", Player.BOB]);
      const { moves } = await client.listMoves({ n: "6" });
      assert.equal(`${moves.map(({ take }) => take)}`, "3,1,2");
      const { results } = await client.batchSolve({ numbers: ["2", "3"] });
      assert.equal(`${results.map(({ aliceWins }) => aliceWins)}`, "true,false");
    });

    test("an error has its code, message and details", async () => {
      await assert.rejects(client.solve({ n: "0" }), ({ code, rawMessage, details }) => {
        assert.equal(code, Code.InvalidArgument);
        assert.match(rawMessage, /^n /);
        const bytesOf = (type) => Buffer.from(details.find((one) => one.type === type).value);
        assert.ok(bytesOf("google.rpc.ErrorInfo").includes("INVALID_FIELD"));
        assert.ok(bytesOf("google.rpc.BadRequest").includes("\x0a\x01n"));
        return true;
      });
    });
  });
}

test("gRPC-Web streams a game", async () => {
  const kinds = [];
  for await (const { event } of clientOf(createGrpcWebTransport).playGame({ n: "6" })) {
    kinds.push(event.case);
  }
  assert.deepEqual(kinds, ["started", "move", "move", "move", "finished"]);
});

test("the server keeps a Connect deadline", async () => {
  // Without its signal the client cannot give up first, so the error is the server's own.
  const patient = (url, init) => fetch(url, { ...init, signal: undefined });
  const client = clientOf(createConnectTransport, { fetch: patient });
  const semiprime = `${3037000453n * 3037000493n}`;
  const call = client.batchSolve({ numbers: Array(10_000).fill(semiprime) }, { timeoutMs: 1 });
  await assert.rejects(call, { code: Code.DeadlineExceeded });
});

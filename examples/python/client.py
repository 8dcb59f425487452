"""Calls the Divisor Game service with grpcio."""

import sys
import time
from datetime import timedelta

import grpc
from google.rpc import error_details_pb2  # type: ignore[import-untyped]
from grpc_status import rpc_status

from divisorgame.v1 import divisor_game_pb2 as pb
from divisorgame.v1.divisor_game_pb2_grpc import DivisorGameServiceStub

# How long after its last move a game is given up. It must exceed the pace.
PATIENCE_SECONDS = 30
CHANNEL_OPTIONS = [
    # By default, the wait between two attempts to connect grows to two minutes.
    ("grpc.max_reconnect_backoff_ms", 1000),
    # These find a frozen server, which closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
]


def solve(client: DivisorGameServiceStub, n: int) -> None:
    answer = client.Solve(pb.SolveRequest(n=n), timeout=5)
    # Past the server's table the length is absent, which is not the same as 0.
    length = f", in {answer.game_length} moves" if answer.HasField("game_length") else ""
    print(f"{answer.n}: {pb.Player.Name(answer.winner)} wins by taking {answer.best_take}{length}")


def replay(client: DivisorGameServiceStub, n: int) -> None:
    request = pb.PlayGameRequest(n=n)
    request.pace.FromTimedelta(timedelta(milliseconds=200))
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            # A game that outlasts this deadline is resumed, like any other that breaks.
            for event in client.PlayGame(request, timeout=give_up_at - time.monotonic()):
                if event.HasField("move"):
                    move, player = event.move, pb.Player.Name(event.move.player)
                    print(f"move {move.number}: {player} takes {move.take} from {move.before}")
                    request.resume_after.CopyFrom(move)
                    give_up_at = time.monotonic() + PATIENCE_SECONDS
                elif event.HasField("finished"):
                    print(f"{pb.Player.Name(event.finished.winner)} won")
                    break
            return
        except grpc.RpcError as error:
            # Proxies report a broken stream with many codes. Only a bad request is final.
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT or time.monotonic() >= give_up_at:
                raise
        time.sleep(0.2)


def judge(client: DivisorGameServiceStub, n: int, takes: list[int]) -> None:
    request = pb.PlayGameRequest(
        n=n, opening=takes, alice_strategy=pb.STRATEGY_CALLER, bob_strategy=pb.STRATEGY_CALLER
    )
    result = "is unfinished"
    for event in client.PlayGame(request, timeout=5):
        if event.move.blunder:
            print(f"move {event.move.number} is a blunder: {event.move.missed_take} wins")
        elif event.HasField("finished"):
            result = f"is won by {pb.Player.Name(event.finished.winner)}"
    print(f"the record {takes} from {n} {result}")


def play(client: DivisorGameServiceStub, n: int) -> None:
    """Plays Alice, who always takes 1, against the server."""
    request = pb.PlayGameRequest(n=n, alice_strategy=pb.STRATEGY_CALLER)
    takes: list[int] = []
    while True:
        request.opening[:] = [*takes, 1]
        for event in client.PlayGame(request, timeout=5):
            if event.HasField("move"):
                takes.append(event.move.take)
                request.resume_after.CopyFrom(event.move)
            elif event.HasField("finished"):
                print(f"we played {takes} from {n}: {pb.Player.Name(event.finished.winner)} won")
                return


def show_error(client: DivisorGameServiceStub) -> None:
    try:
        solve(client, -5)
    except grpc.RpcError as error:
        status = rpc_status.from_call(error)  # type: ignore[arg-type]  # An RpcError is a Call.
        if status is None:
            raise
        info, bad = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
        for detail in status.details:
            # Each fills its message only if the detail is of that type.
            detail.Unpack(info)
            detail.Unpack(bad)
        print(f"{info.reason} in {bad.field_violations[0].field}: {status.message}")


def main() -> None:
    address = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50051"
    board = int(sys.argv[2]) if len(sys.argv) > 2 else 10
    with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        client = DivisorGameServiceStub(channel)
        solve(client, 1000)
        solve(client, 2**63 - 2)
        replay(client, board)
        show_error(client)
        judge(client, 10, [5, 1, 2])
        play(client, 6)


if __name__ == "__main__":
    main()

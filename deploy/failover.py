"""Stops, starts, ages and adds replicas behind proxies in mid-traffic: no call may be lost."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from http.client import HTTPConnection, HTTPResponse, IncompleteRead
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc

from divisorgame.v1 import divisor_game_pb2 as pb
from divisorgame.v1.divisor_game_pb2_grpc import DivisorGameServiceStub

HERE = Path(__file__).parent
GAMES = 8
CALLERS = 4
TIMEOUT = 60
SERVICE = "/divisorgame.v1.DivisorGameService"
TCP_BALANCER = """
listen replicas
    bind "$FRONT"
    balance roundrobin
    option redispatch 1
    timeout connect 1s
    timeout client 90s
    timeout server 90s
    server replica-1 "$REPLICA_1"
    server replica-2 "$REPLICA_2"
"""


def start(stack: ExitStack, command: list[str], **env: str) -> subprocess.Popen[str]:
    process = subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def start_replica(stack: ExitStack, binary: str, **env: str) -> tuple[subprocess.Popen[str], str]:
    # The grace is shorter than a game, so SIGTERM breaks streams too.
    flags = ["--table-limit=1e6", "--shutdown-grace=300ms"]
    env = {"RUST_LOG": "warn", "DIVISOR_GAME_LISTEN": "127.0.0.1:0"} | env
    replica = start(stack, [binary, *flags], **env)
    assert replica.stdout
    return replica, replica.stdout.readline().split()[-1]


def start_proxy(stack: ExitStack, config: Path, first: str, second: str) -> str:
    front = free_address()
    # With -dW, a warning is an error.
    command = ["haproxy", "-dW", "-q", "-db", "-f", str(config)]
    start(stack, command, FRONT=front, REPLICA_1=first, REPLICA_2=second)
    return front


def connect(stack: ExitStack, address: str) -> DivisorGameServiceStub:
    options = [("grpc.service_config", (HERE / "service-config.json").read_text())]
    channel = stack.enter_context(grpc.insecure_channel(address, options))
    grpc.channel_ready_future(channel).result(TIMEOUT)
    return DivisorGameServiceStub(channel)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def game(seed: int) -> pb.PlayGameRequest:
    return pb.PlayGameRequest(n=10**9, bob_strategy=pb.STRATEGY_RANDOM, seed=seed)


def watch(
    client: DivisorGameServiceStub, seed: int, under_way: threading.Barrier
) -> tuple[list[pb.PlayGameResponse], int]:
    """Reads a paced game to its end. Returns its events, and how often it broke."""
    request = game(seed)
    request.pace.FromTimedelta(timedelta(milliseconds=100))
    events: list[pb.PlayGameResponse] = []
    for breaks in range(5):
        try:
            for event in client.PlayGame(request, timeout=TIMEOUT):
                events.append(event)
                if event.HasField("move"):
                    request.resume_after.CopyFrom(event.move)
                    if event.move.number == 5:
                        under_way.wait(TIMEOUT)
            return events, breaks
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                raise
    raise AssertionError(f"game {seed} kept breaking")


def keep_solving(client: DivisorGameServiceStub, done: threading.Event) -> int:
    """Calls with no retries but those of the service config. Returns how many it made."""
    n, deadline = 0, time.monotonic() + TIMEOUT
    while not done.is_set() and time.monotonic() < deadline:
        n += 1
        assert client.Solve(pb.SolveRequest(n=n), timeout=10).alice_wins == (n % 2 == 0)
    return n


def keep_solving_in_json(front: str, done: threading.Event) -> int:
    """Calls over HTTP/1.1 with no retries at all. Returns how many it made."""
    calls, deadline = 0, time.monotonic() + TIMEOUT
    with closing(HTTPConnection(front, timeout=TIMEOUT)) as connection:
        while not done.is_set() and time.monotonic() < deadline:
            answer = post(connection, "Solve", "json", b'{"n": 4}').read()
            assert b"PLAYER_ALICE" in answer, answer
            calls += 1
    assert calls > 0
    return calls


def check_failover(binary: str, how: signal.Signals) -> None:
    with ExitStack() as stack:
        victim, first = start_replica(stack, binary)
        survivor, second = start_replica(stack, binary)
        front = start_proxy(stack, HERE / "haproxy.cfg", first, second)
        client, direct = connect(stack, front), connect(stack, second)
        pool = stack.enter_context(ThreadPoolExecutor(GAMES + 2 * CALLERS))
        under_way, done = threading.Barrier(GAMES + 1), threading.Event()
        stack.callback(done.set)

        # The games go first, so that round robin gives each replica half of them.
        games = [pool.submit(watch, client, seed, under_way) for seed in range(GAMES)]
        under_way.wait(TIMEOUT)
        callers = [pool.submit(keep_solving, client, done) for _ in range(CALLERS)]
        callers += [pool.submit(keep_solving_in_json, front, done) for _ in range(CALLERS)]
        # A few calls let the callers get going. Many would outlast the games.
        for n in range(1, 20):
            client.Solve(pb.SolveRequest(n=n), timeout=10)
        victim.send_signal(how)
        assert victim.wait(TIMEOUT) == (0 if how == signal.SIGTERM else -how)

        results = [future.result() for future in games]
        done.set()
        calls = sum(future.result() for future in callers)
        for seed, (events, _) in enumerate(results):
            assert events == list(direct.PlayGame(game(seed))), f"game {seed} differs"
        broken = sum(breaks > 0 for _, breaks in results)
        assert broken > 0, "no game was on the stopped replica"
        print(f"{how.name}: {calls} calls answered; {GAMES} games whole, {broken} of them resumed")

        survivor.kill()
        survivor.wait(TIMEOUT)
        error = client.Solve.future(pb.SolveRequest(n=1), timeout=TIMEOUT).exception()
        assert "no replica is available" in str(error), error


def open_idle_games(client: DivisorGameServiceStub, count: int) -> Sequence[object]:
    """The games stay open for as long as the result is kept."""
    idle = pb.PlayGameRequest(n=1000)
    idle.pace.FromSeconds(60)
    games = [client.PlayGame(idle, timeout=TIMEOUT) for _ in range(count)]
    assert all(next(game).HasField("started") for game in games)
    return games


def check_crowd(binary: str) -> None:
    """One client opens far more games than one connection to a replica takes."""
    with ExitStack() as stack:
        first, second = (start_replica(stack, binary)[1] for _ in range(2))
        client = connect(stack, start_proxy(stack, HERE / "haproxy.cfg", first, second))
        print(f"crowd: {len(open_idle_games(client, 1000))} games open at once")


def check_large_requests(binary: str) -> None:
    """Both proxies pass long headers on, and the refusal of a request that is too large."""
    with ExitStack() as stack:
        first, second = (start_replica(stack, binary)[1] for _ in range(2))
        client = connect(stack, start_proxy(stack, HERE / "haproxy.cfg", first, second))
        token = "x" * 60_000
        client.Solve(pb.SolveRequest(n=4), timeout=TIMEOUT, metadata=(("authorization", token),))
        for _ in range(20):
            call = client.BatchSolve.future(pb.BatchSolveRequest(numbers=[2**62] * 200_000))
            assert call.code() == grpc.StatusCode.OUT_OF_RANGE, call.exception()

        front = start_nginx(stack, first, prefix="/game")
        connection = stack.enter_context(closing(HTTPConnection(front)))
        connection.request("GET", "/game/healthz", headers={"authorization": token})
        assert connection.getresponse().status == 200
        print("large requests: long headers pass, and an oversized batch is told why")


def check_http1_habits(binary: str) -> None:
    """HAProxy passes on an upload over a slow link, and a request that offers an upgrade."""
    with ExitStack() as stack:
        first, second = (start_replica(stack, binary)[1] for _ in range(2))
        front = start_proxy(stack, HERE / "haproxy.cfg", first, second)
        connect(stack, front)
        connection = stack.enter_context(closing(HTTPConnection(front, timeout=TIMEOUT)))

        def slowly() -> Iterator[bytes]:
            yield b'{"n":'
            time.sleep(2)
            yield b"4}"

        json = {"content-type": "application/json", "content-length": "7"}
        upgrade = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
        for method, path, body, headers in [
            ("POST", f"{SERVICE}/Solve", slowly(), json),
            ("GET", "/healthz", None, upgrade),
        ]:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            assert (response.status, response.read() != b"") == (200, True), response.status
        print("HTTP/1.1: a slow upload and an offer of h2c are answered")


def check_caller_leaves(binary: str) -> None:
    """A batch stops when its HTTP/1.1 caller hangs up on HAProxy."""
    with ExitStack() as stack:
        metrics = free_address()
        replica = start_replica(stack, binary, DIVISOR_GAME_METRICS_LISTEN=metrics)[1]
        front = start_proxy(stack, HERE / "haproxy.cfg", replica, replica)
        connect(stack, front)
        # Each board has two large primes to find, so the batch takes seconds.
        batch = pb.BatchSolveRequest(numbers=[3_037_000_493 * 3_037_000_453] * 10_000)
        with closing(HTTPConnection(front)) as connection:
            headers = {"content-type": "application/proto"}
            connection.request("POST", f"{SERVICE}/BatchSolve", batch.SerializeToString(), headers)
            wait_for_metric(metrics, "divisor_game_heavy_calls 1")
        end = wait_for_metric(metrics, r'grpc_code="(\w+)",grpc_method="BatchSolve".* 1')
        assert end[1] == "Canceled", f"the batch ended as {end[1]}"
        print("a caller leaves: its batch is cancelled")


def check_slow_start(binary: str) -> None:
    """A replica that is still building its table gets no call, though games crowd the line."""
    with ExitStack() as stack:
        second = free_address()
        front = start_proxy(stack, HERE / "haproxy.cfg", start_replica(stack, binary)[1], second)
        client = connect(stack, front)
        games = open_idle_games(client, 150)

        flags = [f"--listen={second}", "--table-limit=2e9"]
        slow = start(stack, [binary, *flags], RUST_LOG="warn")
        # Long enough for several of the proxy's checks.
        calls, end = 0, time.monotonic() + 4
        while time.monotonic() < end:
            client.Solve(pb.SolveRequest(n=4), timeout=3)
            calls += 1
        assert slow.poll() is None
        print(f"slow start: {calls} calls answered beside {len(games)} games")


def check_scale_up(binary: str) -> None:
    """Behind a balancer of connections, a client that never hangs up finds a new replica."""
    with ExitStack() as stack:
        config = Path(stack.enter_context(TemporaryDirectory())) / "tcp.cfg"
        config.write_text(TCP_BALANCER)
        first = start_replica(stack, binary, DIVISOR_GAME_MAX_CONNECTION_AGE="500ms")[1]
        second, metrics = free_address(), free_address()
        client = connect(stack, start_proxy(stack, config, first, second))
        client.Solve(pb.SolveRequest(n=4), timeout=10)

        start_replica(
            stack, binary, DIVISOR_GAME_LISTEN=second, DIVISOR_GAME_METRICS_LISTEN=metrics
        )
        calls, end = 0, time.monotonic() + TIMEOUT
        while not re.search(r'started_total{grpc_method="Solve".* [1-9]', scrape(metrics)):
            assert time.monotonic() < end, "the new replica got no call"
            client.Solve(pb.SolveRequest(n=4), timeout=10)
            calls += 1
        print(f"scale-up: the new replica was found within {calls} calls")


def scrape(metrics: str) -> str:
    with closing(HTTPConnection(metrics)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def wait_for_metric(metrics: str, pattern: str) -> re.Match[str]:
    deadline = time.monotonic() + TIMEOUT
    while not (found := re.search(pattern, scrape(metrics))):
        assert time.monotonic() < deadline, f"no metric matches {pattern}"
        time.sleep(0.01)
    return found


def start_nginx(stack: ExitStack, replica: str, prefix: str = "") -> str:
    folder, front = Path(stack.enter_context(TemporaryDirectory())), free_address()
    site = (HERE / "nginx.conf").read_text()
    site = site.replace("127.0.0.1:50051", replica).replace("127.0.0.1:8080", front)
    if prefix:
        site = site.replace("location / ", f"location {prefix}/ ")
        site = site.replace("http://divisor_game;", "http://divisor_game/;")
    (folder / "nginx.conf").write_text(f"events {{}} http {{ access_log off; {site} }}")
    options = f"daemon off; master_process off; pid {folder}/pid;"
    start(stack, ["nginx", "-e", "stderr", "-c", f"{folder}/nginx.conf", "-g", options])
    deadline = time.monotonic() + TIMEOUT
    # nginx writes this file once it listens.
    while not (folder / "pid").exists():
        assert time.monotonic() < deadline, "nginx did not start"
        time.sleep(0.01)
    return front


def post(connection: HTTPConnection, method: str, kind: str, body: bytes) -> HTTPResponse:
    connection.request("POST", f"{SERVICE}/{method}", body, {"content-type": f"application/{kind}"})
    return connection.getresponse()


def check_nginx(binary: str) -> None:
    """Ageing connections lose no call, streams are not held back, and a cut one shows."""
    with ExitStack() as stack:
        replica, address = start_replica(stack, binary, DIVISOR_GAME_MAX_CONNECTION_AGE="200ms")
        front = start_nginx(stack, address)
        done = threading.Event()
        threading.Timer(4, done.set).start()
        with ThreadPoolExecutor(CALLERS) as pool:
            calls = sum(pool.map(keep_solving_in_json, [front] * CALLERS, [done] * CALLERS))

        idle = pb.PlayGameRequest(n=1000)
        idle.pace.FromSeconds(60)
        message = idle.SerializeToString()
        streams = []
        for kind, body in [
            ("grpc-web", len(message).to_bytes(5, "big") + message),
            ("json", b'{"n": 1000, "pace": "60s"}'),
        ]:
            connection = stack.enter_context(closing(HTTPConnection(front, timeout=10)))
            streams.append(post(connection, "PlayGame", kind, body))
            assert streams[-1].read(1)
        replica.kill()
        for stream in streams:
            try:
                stream.read()
            except IncompleteRead:
                continue
            raise AssertionError("a cut stream looks whole")
        print(f"nginx: {calls} calls answered; {len(streams)} streams live, and seen to be cut")


if __name__ == "__main__":
    for how in (signal.SIGTERM, signal.SIGKILL):
        check_failover(sys.argv[1], how)
    for check in (
        check_crowd,
        check_large_requests,
        check_http1_habits,
        check_caller_leaves,
        check_slow_start,
        check_scale_up,
        check_nginx,
    ):
        check(sys.argv[1])

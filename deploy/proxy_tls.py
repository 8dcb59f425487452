"""Calls through haproxy.cfg with its lines for TLS and for mutual TLS, on both sides."""

import os
import re
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
from failover import HERE, TIMEOUT, post, start_proxy, start_replica

from divisorgame.v1 import divisor_game_pb2 as pb
from divisorgame.v1.divisor_game_pb2_grpc import DivisorGameServiceStub

MAKE_FILES = """
openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \\
  -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE
for name in proxy alice mallory; do "$0" issue $name; done
"$0" revoke mallory
cat cert.pem key.pem >front.pem
cat proxy.pem proxy.key >back.pem
"""


def edited_config(mark: str) -> Path:
    """Puts each line that has this mark in place of the plain one above it."""
    pattern = rf"^    [a-z].*\n(?:    # TLS:.*\n)?    # {mark}: +(.*)"
    text, count = re.subn(
        pattern, r"    \1", (HERE / "haproxy.cfg").read_text(), flags=re.MULTILINE
    )
    assert count == 2
    config = Path("haproxy.cfg")
    config.write_text(text)
    return config


def solve_in_json(front: str, name: str | None) -> bytes:
    context = ssl.create_default_context(cafile="cert.pem")
    if name:
        context.load_cert_chain(f"{name}.pem", f"{name}.key")
    with closing(HTTPSConnection(front, timeout=TIMEOUT, context=context)) as connection:
        return post(connection, "Solve", "json", b'{"n": 4}').read()


def check(binary: str, is_mutual: bool) -> None:
    mark = "mutual TLS" if is_mutual else "TLS"
    with ExitStack() as stack:
        env = {"DIVISOR_GAME_TLS_CERT": "cert.pem", "DIVISOR_GAME_TLS_KEY": "key.pem"}
        if is_mutual:
            env["DIVISOR_GAME_TLS_CLIENT_CA"] = "clients.pem"
        replica = start_replica(stack, binary, **env)[1]
        front = start_proxy(stack, edited_config(mark), replica, replica)

        files = ["cert.pem", "alice.key", "alice.pem"] if is_mutual else ["cert.pem"]
        credentials = grpc.ssl_channel_credentials(*(Path(name).read_bytes() for name in files))
        channel = stack.enter_context(grpc.secure_channel(front, credentials))
        grpc.channel_ready_future(channel).result(TIMEOUT)
        client = DivisorGameServiceStub(channel)
        # HAProxy takes a replica for healthy until a check has failed, so this outlasts several.
        paced = pb.PlayGameRequest(n=10)
        paced.pace.FromSeconds(1)
        assert list(client.PlayGame(paced, timeout=TIMEOUT))[-1].finished.move_count == 5
        assert client.Solve(pb.SolveRequest(n=4), timeout=TIMEOUT).alice_wins
        assert b"PLAYER_ALICE" in solve_in_json(front, "alice" if is_mutual else None)

        for name in ["mallory", None] if is_mutual else []:
            try:
                answer = solve_in_json(front, name)
            except OSError:
                continue
            raise AssertionError(f"the client {name} got {answer!r}")
        print(f"{mark}: gRPC and HTTP/1.1 are answered")


if __name__ == "__main__":
    program = os.path.abspath(sys.argv[1])
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        command = ["sh", "-ec", MAKE_FILES, str(HERE / "client-certificates")]
        subprocess.run(command, check=True, capture_output=True)
        check(program, is_mutual=False)
        check(program, is_mutual=True)

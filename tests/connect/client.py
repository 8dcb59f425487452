"""Connect for Python with its defaults. Usage: client.py URL SERVER-PID"""

import os
import signal
import sys

from connectrpc.errors import ConnectError
from protobuf.wkt import Duration

from divisorgame.v1.divisor_game_connect import DivisorGameServiceClientSync
from divisorgame.v1.divisor_game_pb import PlayGameRequest, SolveRequest

client = DivisorGameServiceClientSync(sys.argv[1])
print("solve:", client.solve(SolveRequest(n=1000)).game_length)

try:
    client.solve(SolveRequest())
except ConnectError as error:
    print("error:", error.code.value, *(detail.type_name for detail in error.details))

print("game:", len(list(client.play_game(PlayGameRequest(n=10)))), "events")

events = 0
try:
    for _ in client.play_game(PlayGameRequest(n=10, pace=Duration(seconds=60))):
        events += 1
        if events == 2:
            os.kill(int(sys.argv[2]), signal.SIGTERM)
except ConnectError as error:
    print("cut:", events, "events,", error.code.value)

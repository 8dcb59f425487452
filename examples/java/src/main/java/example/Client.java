package example;

import com.divisorgame.v1.DivisorGameServiceGrpc;
import com.divisorgame.v1.DivisorGameServiceGrpc.DivisorGameServiceBlockingStub;
import com.divisorgame.v1.PlayGameRequest;
import com.divisorgame.v1.SolveRequest;
import com.google.protobuf.Duration;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.BadRequest;
import com.google.rpc.ErrorInfo;
import io.grpc.Deadline;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.util.concurrent.TimeUnit;

/** Calls the Divisor Game service with grpc-java. */
public record Client(ManagedChannel channel, DivisorGameServiceBlockingStub stub) {
  /** How long after its last move a game is given up. It must exceed the pace. */
  private static final long PATIENCE_SECONDS = 30;

  void solve(long n) {
    var request = SolveRequest.newBuilder().setN(n).build();
    var answer = stub.withDeadlineAfter(5, TimeUnit.SECONDS).solve(request);
    // Past the server's table the length is absent, which is not the same as 0.
    var length = answer.hasGameLength() ? ", in " + answer.getGameLength() + " moves" : "";
    System.out.printf(
        "%d: %s wins by taking %d%s%n",
        answer.getN(), answer.getWinner(), answer.getBestTake(), length);
  }

  void replay(long n) throws InterruptedException {
    var request =
        PlayGameRequest.newBuilder().setN(n).setPace(Duration.newBuilder().setNanos(200_000_000));
    var giveUpAt = Deadline.after(PATIENCE_SECONDS, TimeUnit.SECONDS);
    while (true) {
      try {
        // A game that outlasts this deadline is resumed, like any other that breaks.
        var events = stub.withDeadline(giveUpAt).playGame(request.build());
        while (events.hasNext()) {
          var event = events.next();
          if (event.hasMove()) {
            var move = event.getMove();
            System.out.printf(
                "move %d: %s takes %d from %d%n",
                move.getNumber(), move.getPlayer(), move.getTake(), move.getBefore());
            request.setResumeAfter(move);
            giveUpAt = Deadline.after(PATIENCE_SECONDS, TimeUnit.SECONDS);
          } else if (event.hasFinished()) {
            System.out.printf("%s won%n", event.getFinished().getWinner());
            break;
          }
        }
        return;
      } catch (StatusRuntimeException error) {
        // Proxies report a broken stream with many codes. Only a bad request is final.
        if (error.getStatus().getCode() == Status.Code.INVALID_ARGUMENT || giveUpAt.isExpired()) {
          throw error;
        }
      }
      Thread.sleep(500);
      // The wait between two attempts to connect grows to two minutes, and has no setting.
      channel.resetConnectBackoff();
    }
  }

  void showError() throws InvalidProtocolBufferException {
    try {
      solve(-5);
    } catch (StatusRuntimeException error) {
      var status = StatusProto.fromThrowable(error);
      String reason = "";
      String field = "";
      for (var detail : status.getDetailsList()) {
        if (detail.is(ErrorInfo.class)) {
          reason = detail.unpack(ErrorInfo.class).getReason();
        } else if (detail.is(BadRequest.class)) {
          field = detail.unpack(BadRequest.class).getFieldViolations(0).getField();
        }
      }
      System.out.printf("%s in %s: %s%n", reason, field, status.getMessage());
    }
  }

  /** Takes two optional arguments: the server's address, and the board to replay. */
  public static void main(String[] args) throws Exception {
    var address = args.length > 0 ? args[0] : "127.0.0.1:50051";
    var board = args.length > 1 ? Long.parseLong(args[1]) : 10;
    var channel =
        Grpc.newChannelBuilder(address, InsecureChannelCredentials.create())
            // These find a frozen server, which closes no connection.
            .keepAliveTime(10, TimeUnit.SECONDS)
            .keepAliveTimeout(5, TimeUnit.SECONDS)
            .build();
    try {
      var client = new Client(channel, DivisorGameServiceGrpc.newBlockingStub(channel));
      client.solve(1000);
      client.solve(Long.MAX_VALUE - 1);
      client.replay(board);
      client.showError();
    } finally {
      channel.shutdownNow();
    }
  }
}

package example;

import com.divisorgame.v1.DivisorGameServiceGrpc;
import com.divisorgame.v1.DivisorGameServiceGrpc.DivisorGameServiceBlockingStub;
import com.divisorgame.v1.PlayGameRequest;
import com.divisorgame.v1.SolveRequest;
import com.google.protobuf.Duration;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.BadRequest;
import com.google.rpc.ErrorInfo;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.util.concurrent.TimeUnit;

/** Calls the Divisor Game service with grpc-java. */
public record Client(DivisorGameServiceBlockingStub stub) {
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
    for (int attempt = 0; attempt < 20; attempt++) {
      try {
        // The deadline is shorter than the game, so that the stream really breaks.
        var events = stub.withDeadlineAfter(500, TimeUnit.MILLISECONDS).playGame(request.build());
        while (events.hasNext()) {
          var event = events.next();
          if (event.hasMove()) {
            var move = event.getMove();
            System.out.printf(
                "move %d: %s takes %d from %d%n",
                move.getNumber(), move.getPlayer(), move.getTake(), move.getBefore());
            request.setResumeAfter(move);
          } else if (event.hasFinished()) {
            var resumed = attempt > 0 ? ", and the stream was resumed" : "";
            System.out.printf("%s won%s%n", event.getFinished().getWinner(), resumed);
            return;
          }
        }
      } catch (StatusRuntimeException error) {
        // Proxies report a broken stream with many codes. Only a bad request is final.
        if (error.getStatus().getCode() == Status.Code.INVALID_ARGUMENT) {
          throw error;
        }
      }
      Thread.sleep(100);
    }
    throw new IllegalStateException("the game did not finish");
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

  /** Takes the server's address as its one, optional argument. */
  public static void main(String[] args) throws Exception {
    var address = args.length > 0 ? args[0] : "127.0.0.1:50051";
    var channel = Grpc.newChannelBuilder(address, InsecureChannelCredentials.create()).build();
    try {
      var client = new Client(DivisorGameServiceGrpc.newBlockingStub(channel));
      client.solve(1000);
      client.solve(Long.MAX_VALUE - 1);
      client.replay(10);
      client.showError();
    } finally {
      channel.shutdownNow();
    }
  }
}

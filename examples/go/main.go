// Calls the Divisor Game service with grpc-go.
package main

//go:generate buf generate

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "divisor-game/gen/divisorgame/v1"
)

func solve(client pb.DivisorGameServiceClient, n int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	answer, err := client.Solve(ctx, &pb.SolveRequest{N: n})
	if err != nil {
		return err
	}
	fmt.Printf("%d: %s wins by taking %d", answer.N, answer.Winner, answer.GetBestTake())
	// Past the server's table the length is absent, which is not the same as 0.
	if answer.GameLength != nil {
		fmt.Printf(", in %d moves", *answer.GameLength)
	}
	fmt.Println()
	return nil
}

func replay(client pb.DivisorGameServiceClient, n int64) (err error) {
	request := &pb.PlayGameRequest{N: n, Pace: durationpb.New(200 * time.Millisecond)}
	for range 20 {
		// Proxies report a broken stream with many codes. Only a bad request is final.
		if err = watch(client, request); err == nil || status.Code(err) == codes.InvalidArgument {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

// watch reads one stream, and keeps request ready to resume it.
func watch(client pb.DivisorGameServiceClient, request *pb.PlayGameRequest) error {
	// The deadline is shorter than the game, so that the stream really breaks.
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	resumed := ""
	if request.ResumeAfter != nil {
		resumed = ", and the stream was resumed"
	}
	stream, err := client.PlayGame(ctx, request)
	if err != nil {
		return err
	}
	for {
		event, err := stream.Recv()
		if err != nil {
			return err
		}
		if move := event.GetMove(); move != nil {
			fmt.Printf("move %d: %s takes %d from %d\n", move.Number, move.Player, move.Take, move.Before)
			request.ResumeAfter = move
		} else if finished := event.GetFinished(); finished != nil {
			fmt.Printf("%s won%s\n", finished.Winner, resumed)
			return nil
		}
	}
}

func showError(err error) {
	failure := status.Convert(err)
	var reason, field string
	for _, detail := range failure.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			reason = detail.Reason
		case *errdetails.BadRequest:
			field = detail.FieldViolations[0].Field
		}
	}
	fmt.Printf("%s in %s: %s\n", reason, field, failure.Message())
}

func main() {
	address := "127.0.0.1:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	defer connection.Close()
	client := pb.NewDivisorGameServiceClient(connection)

	check(solve(client, 1000))
	check(solve(client, math.MaxInt64-1))
	check(replay(client, 10))
	showError(solve(client, -5))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Calls the Divisor Game service with grpc-go.
package main

//go:generate buf generate

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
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

// patience is how long after its last move a game is given up. It must exceed the pace.
const patience = 30 * time.Second

func replay(client pb.DivisorGameServiceClient, n int64) error {
	request := &pb.PlayGameRequest{N: n, Pace: durationpb.New(200 * time.Millisecond)}
	giveUpAt := time.Now().Add(patience)
	for {
		err := watch(client, request, &giveUpAt)
		// Proxies report a broken stream with many codes. Only a bad request is final.
		if err == nil || status.Code(err) == codes.InvalidArgument || time.Now().After(giveUpAt) {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// watch reads one stream. At each move it readies request to resume from there, and renews giveUpAt.
func watch(client pb.DivisorGameServiceClient, request *pb.PlayGameRequest, giveUpAt *time.Time) error {
	// A game that outlasts this deadline is resumed, like any other that breaks.
	ctx, cancel := context.WithDeadline(context.Background(), *giveUpAt)
	defer cancel()
	stream, err := client.PlayGame(ctx, request)
	if err != nil {
		return err
	}
	for {
		event, err := stream.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if move := event.GetMove(); move != nil {
			fmt.Printf("move %d: %s takes %d from %d\n", move.Number, move.Player, move.Take, move.Before)
			request.ResumeAfter = move
			*giveUpAt = time.Now().Add(patience)
		} else if finished := event.GetFinished(); finished != nil {
			fmt.Printf("%s won\n", finished.Winner)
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

func connect(address string) (*grpc.ClientConn, error) {
	// By default, the wait between two attempts to connect grows to two minutes.
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 5 * time.Second}
	reconnect.Backoff.MaxDelay = time.Second
	return grpc.NewClient(address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(reconnect),
		// This finds a frozen server, which closes no connection.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
	)
}

func main() {
	address, board := "127.0.0.1:50051", "10"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if len(os.Args) > 2 {
		board = os.Args[2]
	}
	n, err := strconv.ParseInt(board, 10, 64)
	check(err)
	connection, err := connect(address)
	check(err)
	defer connection.Close()
	client := pb.NewDivisorGameServiceClient(connection)

	check(solve(client, 1000))
	check(solve(client, math.MaxInt64-1))
	check(replay(client, n))
	showError(solve(client, -5))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect-go with its defaults. Usage: client URL SERVER-PID
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "connect-check/gen/go/divisorgame/v1"
	"connect-check/gen/go/divisorgame/v1/divisorgamev1connect"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	client := divisorgamev1connect.NewDivisorGameServiceClient(http.DefaultClient, os.Args[1])

	answer := must(client.Solve(ctx, connect.NewRequest(&pb.SolveRequest{N: 1000})))
	fmt.Println("solve:", answer.Msg.GetGameLength())

	_, err := client.Solve(ctx, connect.NewRequest(&pb.SolveRequest{}))
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		fmt.Println("error:", refusal.Code(), refusal.Details()[0].Type(), refusal.Details()[1].Type())
	}

	game := must(client.PlayGame(ctx, connect.NewRequest(&pb.PlayGameRequest{N: 10})))
	events := 0
	for game.Receive() {
		events++
	}
	fmt.Println("game:", must(events, game.Err()), "events")

	slow := &pb.PlayGameRequest{N: 10, Pace: durationpb.New(time.Minute)}
	game = must(client.PlayGame(ctx, connect.NewRequest(slow)))
	for events = 0; game.Receive(); events++ {
		if game.Msg().GetMove() != nil {
			must(0, syscall.Kill(must(strconv.Atoi(os.Args[2])), syscall.SIGTERM))
		}
	}
	fmt.Println("cut:", events, "events,", connect.CodeOf(game.Err()))
}

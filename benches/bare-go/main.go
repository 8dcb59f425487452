// A grpc-go server with default settings that answers from parity alone, and plays only take-one.
package main

//go:generate buf generate

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"

	pb "divisor-game/gen/divisorgame/v1"
)

type bare struct {
	pb.UnimplementedDivisorGameServiceServer
}

func player(alice bool) pb.Player {
	if alice {
		return pb.Player_PLAYER_ALICE
	}
	return pb.Player_PLAYER_BOB
}

func (bare) Solve(_ context.Context, request *pb.SolveRequest) (*pb.SolveResponse, error) {
	won := request.N%2 == 0
	return &pb.SolveResponse{N: request.N, Winner: player(won), AliceWins: &won, Method: pb.SolveMethod_SOLVE_METHOD_PARITY}, nil
}

func (bare) PlayGame(request *pb.PlayGameRequest, stream grpc.ServerStreamingServer[pb.PlayGameResponse]) error {
	n, winner := request.N, player(request.N%2 == 0)
	started := &pb.GameStarted{N: n, ExpectedWinner: winner}
	err := stream.Send(&pb.PlayGameResponse{Event: &pb.PlayGameResponse_Started{Started: started}})
	for number := int64(1); number < n && err == nil; number++ {
		after := n - number
		move := &pb.Move{Number: number, Player: player(number%2 == 1), Before: after + 1, Take: 1, After: after, ExpectedWinner: winner}
		err = stream.Send(&pb.PlayGameResponse{Event: &pb.PlayGameResponse_Move{Move: move}})
	}
	if err != nil {
		return err
	}
	finished := &pb.GameFinished{Winner: winner, MoveCount: n - 1}
	return stream.Send(&pb.PlayGameResponse{Event: &pb.PlayGameResponse_Finished{Finished: finished}})
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	server := grpc.NewServer()
	pb.RegisterDivisorGameServiceServer(server, bare{})
	log.Fatal(server.Serve(listener))
}

//! The game's results, as messages.

use crate::game::{Event, Move, Player, Solution, SolveMethod};
use crate::proto::{self, play_game_response};

pub fn solution(solution: &Solution, explanation: String) -> proto::SolveResponse {
    let method = match solution.method() {
        SolveMethod::Table => proto::SolveMethod::Table,
        SolveMethod::Parity => proto::SolveMethod::Parity,
        SolveMethod::Search => proto::SolveMethod::MemoizedSearch,
    };
    proto::SolveResponse {
        n: solution.board.get(),
        winner: player(solution.winner),
        alice_wins: Some(solution.winner == Player::Alice),
        best_take: solution.best_take,
        game_length: solution.length.map(i32::from),
        grundy_value: Some(solution.board.nim_value() as i32),
        method: method.into(),
        explanation,
    }
}

pub fn event(event: Event) -> proto::PlayGameResponse {
    let event = match event {
        Event::Started { board, expected_winner, length } => {
            play_game_response::Event::Started(proto::GameStarted {
                n: board.get(),
                expected_winner: player(expected_winner),
                game_length: length.map(i32::from),
            })
        }
        Event::Moved { number, played } => {
            play_game_response::Event::Move(proto::Move { number, ..unnumbered(played) })
        }
        Event::Finished { winner, move_count } => {
            play_game_response::Event::Finished(proto::GameFinished {
                winner: player(winner),
                move_count,
            })
        }
    };
    proto::PlayGameResponse { event: Some(event) }
}

pub fn unnumbered(played: Move) -> proto::Move {
    proto::Move {
        number: 0,
        player: player(played.player),
        before: played.before.get(),
        take: played.take,
        after: played.after.get(),
        expected_winner: player(played.expected_winner),
        moves_left: played.moves_left.map(i32::from),
        blunder: played.missed_take.is_some(),
        missed_take: played.missed_take,
        moves_lost: played.slip.map(|slip| slip.moves_lost.into()),
        better_take: played.slip.map(|slip| slip.better_take),
    }
}

fn player(player: Player) -> i32 {
    match player {
        Player::Alice => proto::Player::Alice.into(),
        Player::Bob => proto::Player::Bob.into(),
    }
}

//! A game as a lazy iterator of events.

use std::sync::Arc;

use super::ranking::best_take;
use super::{Board, IllegalTake, Move, Player, Strategy, Table};

/// A first board, and takes that are legal from it in turn.
#[derive(Clone, Debug)]
pub struct Opening {
    first: Board,
    takes: Box<[i64]>,
}

impl Opening {
    /// Fails with the index of the first illegal take, and the reason.
    pub fn new(first: Board, takes: Vec<i64>) -> Result<Self, (usize, IllegalTake)> {
        let mut board = first;
        for (index, &take) in takes.iter().enumerate() {
            board = board.take(take).map_err(|why| (index, why))?;
        }
        Ok(Self { first, takes: takes.into() })
    }

    /// The board after `played` moves, if the opening goes that far.
    fn board_after(&self, played: i64) -> Option<Board> {
        let takes = self.takes.get(..usize::try_from(played).ok()?)?;
        Some(takes.iter().fold(self.first, |board, &take| board.after(take)))
    }

    fn take_after(&self, played: i64) -> Option<i64> {
        self.takes.get(usize::try_from(played).ok()?).copied()
    }
}

/// How the game goes on after the opening.
#[derive(Clone, Copy, Debug)]
pub struct Players {
    pub alice: Strategy,
    pub bob: Strategy,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Started { board: Board, expected_winner: Player, length: Option<u8> },
    Moved { number: i64, played: Move },
    Finished { winner: Player, move_count: i64 },
}

/// Why a game cannot have reached the point that it is to resume from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadResume {
    NumberBelowOne,
    /// Each move takes at least 1, so the board shows at most `most`.
    Unreachable {
        most: i64,
    },
    ContradictsOpening {
        expected: Board,
    },
}

/// Yields `Started`, the moves, then `Finished`, each computed when it is asked for.
pub struct Replay {
    table: Arc<Table>,
    opening: Opening,
    players: Players,
    board: Board,
    played: i64,
    /// The next take, if it was chosen elsewhere.
    chosen: Option<i64>,
    started: bool,
    finished: bool,
}

impl Replay {
    pub fn new(table: Arc<Table>, opening: Opening, players: Players) -> Self {
        let board = opening.first;
        Self {
            table,
            opening,
            players,
            board,
            played: 0,
            chosen: None,
            started: false,
            finished: false,
        }
    }

    /// Skips to just after move `number`, which left `after` on the board.
    ///
    /// Every strategy depends on the board alone, so nothing needs to be played again.
    pub fn resume(self, number: i64, after: i64) -> Result<Self, BadResume> {
        if number < 1 {
            return Err(BadResume::NumberBelowOne);
        }
        let most = self.opening.first.get() - number;
        let board = Board::new(after).filter(|_| after <= most);
        let board = board.ok_or(BadResume::Unreachable { most })?;
        match self.opening.board_after(number) {
            Some(expected) if expected != board => Err(BadResume::ContradictsOpening { expected }),
            _ => Ok(Self { board, played: number, started: true, ..self }),
        }
    }

    /// Whether the next event is a move.
    pub fn is_mid_game(&self) -> bool {
        self.started && !self.board.is_over()
    }

    /// The choice of the next take, if that is slow. It can then be made on another thread, and
    /// given to [`Self::set_choice`].
    pub fn slow_choice(&self) -> Option<impl FnOnce() -> Option<i64> + use<>> {
        let (strategy, board, seed) = (self.strategy(), self.board, self.players.seed);
        if !strategy.is_slow(&self.table, board) || self.opening.take_after(self.played).is_some() {
            return None;
        }
        let table = Arc::clone(&self.table);
        Some(move || strategy.choose(&table, board, seed))
    }

    /// Has the next move made with `take`, which is what [`Self::slow_choice`] chose.
    pub fn set_choice(&mut self, take: Option<i64>) {
        self.chosen = take;
    }

    fn strategy(&self) -> Strategy {
        match Player::on_turn(self.played) {
            Player::Alice => self.players.alice,
            Player::Bob => self.players.bob,
        }
    }
}

impl Iterator for Replay {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let (table, board) = (&*self.table, self.board);
        let player = Player::on_turn(self.played);
        if self.finished {
            return None;
        }
        if !self.started {
            self.started = true;
            let expected_winner = player.winner_from(board);
            return Some(Event::Started { board, expected_winner, length: table.length(board) });
        }
        if board.is_over() {
            self.finished = true;
            return Some(Event::Finished { winner: player.other(), move_count: self.played });
        }
        let take = match self.opening.take_after(self.played).or(self.chosen.take()) {
            Some(take) => take,
            None => self.strategy().choose(table, board, self.players.seed)?,
        };
        let played = Move::judge(table, player, board, take, || best_take(table, board));
        self.board = played.after;
        self.played += 1;
        Some(Event::Moved { number: self.played, played })
    }
}

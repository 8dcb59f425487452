//! A game as a lazy iterator of events.

use std::sync::Arc;

use super::ranking::best_take;
use super::strategy::roll;
use super::{Board, Effort, IllegalTake, Move, Player, Strategy, Table};

/// A first board, and takes that are legal from it in turn.
#[derive(Clone, Debug)]
pub struct Opening {
    first: Board,
    takes: Arc<[i64]>,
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

/// How the game goes on after the opening. It stops at the turn of a side that has no strategy,
/// since the caller plays that one.
#[derive(Clone, Copy, Debug)]
pub struct Players {
    pub alice: Option<Strategy>,
    pub bob: Option<Strategy>,
    pub seed: u64,
    /// How often in 100 a random take replaces a strategy's own.
    pub random_percent: u8,
}

impl Players {
    /// The strategy by which `player` moves from `board`.
    fn strategy(&self, player: Player, board: Board) -> Option<Strategy> {
        let own = if player == Player::Alice { self.alice } else { self.bob }?;
        let is_random = self.random_percent > 0 && roll(board, self.seed) < self.random_percent;
        Some(if is_random { Strategy::Random } else { own })
    }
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

/// Yields `Started`, the moves, then `Finished` if the game is over. Each is computed when it is
/// asked for.
#[derive(Clone)]
pub struct Replay {
    table: Arc<Table>,
    opening: Opening,
    players: Players,
    board: Board,
    played: i64,
    started: bool,
    finished: bool,
}

impl Replay {
    pub fn new(table: Arc<Table>, opening: Opening, players: Players) -> Self {
        let board = opening.first;
        Self { table, opening, players, board, played: 0, started: false, finished: false }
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

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    pub fn players(&self) -> Players {
        self.players
    }

    /// The next event, if that is a move. Once played, it is given to [`Self::advance`].
    pub fn next_move(&self) -> Option<NextMove> {
        if !self.started || self.board.is_over() {
            return None;
        }
        let player = Player::on_turn(self.played);
        let choice = match self.opening.take_after(self.played) {
            Some(take) => Choice::Given(take),
            None => Choice::By(self.players.strategy(player, self.board)?),
        };
        Some(NextMove { player, board: self.board, choice, seed: self.players.seed })
    }

    /// Plays up to `most` moves, for another copy of this game to [`Self::advance`] by. A move
    /// that needs more than a quick search takes as long as many others, and so is the last.
    pub fn play_ahead(mut self, most: usize) -> Vec<Move> {
        let mut moves = Vec::with_capacity(most);
        while let Some(next) = self.next_move().filter(|_| moves.len() < most) {
            let played = next.play(&self.table);
            self.advance(played);
            moves.push(played);
            if next.effort() > Some(Effort::QUICK) {
                break;
            }
        }
        moves
    }

    pub fn advance(&mut self, played: Move) -> Event {
        self.board = played.after;
        self.played += 1;
        Event::Moved { number: self.played, played }
    }
}

impl Iterator for Replay {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let (board, player) = (self.board, Player::on_turn(self.played));
        if !self.started {
            self.started = true;
            let (expected_winner, length) = (player.winner_from(board), self.table.length(board));
            return Some(Event::Started { board, expected_winner, length });
        }
        if board.is_over() && !self.finished {
            self.finished = true;
            return Some(Event::Finished { winner: player.other(), move_count: self.played });
        }
        let played = self.next_move()?.play(&self.table);
        Some(self.advance(played))
    }
}

/// A move that is still to be chosen and judged.
#[derive(Clone, Copy)]
pub struct NextMove {
    player: Player,
    board: Board,
    choice: Choice,
    seed: u64,
}

#[derive(Clone, Copy)]
enum Choice {
    Given(i64),
    By(Strategy),
}

impl NextMove {
    /// Whether it may need a search, to choose its take or to name the one that a blunder missed.
    pub fn is_slow(self, table: &Table) -> bool {
        self.effort().is_some() && !table.has(self.board)
    }

    /// What it costs past the table.
    fn effort(self) -> Option<Effort> {
        match self.choice {
            // Only an even take can be a blunder.
            Choice::Given(take) => (take % 2 == 0).then_some(Effort::QUICK),
            Choice::By(strategy) => strategy.effort(),
        }
    }

    pub fn play(self, table: &Table) -> Move {
        let Self { player, board, choice, seed } = self;
        let take = match choice {
            Choice::Given(take) => take,
            Choice::By(strategy) => strategy.choose(table, board, seed).expect("it is not over"),
        };
        Move::judge(table, player, board, take, || best_take(table, board))
    }
}

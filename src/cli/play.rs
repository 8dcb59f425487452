//! `play`

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal, Write};

use anstyle::Style;
use anyhow::Context;
use futures_util::TryStreamExt;

use super::backend::{Backend, Where};
use super::names::{Side, Strategy};
use super::output::{BLUNDER, Output, Painted, SLIP, count_moves, printable};
use super::review::{Mistake, Review};
use super::{moves, stdin};
use crate::game::Board;
use crate::proto::play_game_response::Event;
use crate::proto::{GameStarted, Move, PlayGameRequest, Player, SolveRequest};
use crate::typed;

const HELP: &str = "Type a take, or hint, undo or quit.";

#[derive(clap::Args)]
pub struct Play {
    /// The first board
    #[arg(allow_negative_numbers = true, value_parser = typed::board)]
    n: Board,
    /// Your side; Alice moves first
    #[arg(long = "as", default_value = "alice", ignore_case = true)]
    side: Side,
    /// How your opponent plays
    #[arg(long, value_name = "STRATEGY", default_value = "lookahead", ignore_case = true)]
    #[arg(value_parser = Strategy::opponents())]
    against: Strategy,
    /// How often in 100 your opponent takes at random instead, which makes it easier to beat
    #[arg(long, value_name = "P", default_value = "0", allow_negative_numbers = true)]
    #[arg(value_parser = typed::percent)]
    random_percent: i32,
    /// The seed of random takes [default: a new one for each game]
    #[arg(long, allow_negative_numbers = true, value_parser = typed::any_integer)]
    seed: Option<i64>,
    #[command(flatten)]
    backend: Where,
}

impl Play {
    pub async fn run(self) -> anyhow::Result<()> {
        let backend = Backend::open(&self.backend).await?;
        let mut game = Game {
            options: self,
            backend,
            out: Output::for_people(),
            started: None,
            history: Vec::new(),
        };
        tokio::select! {
            // First, so that the handler is in place before the first prompt.
            biased;
            interrupt = tokio::signal::ctrl_c() => {
                interrupt?;
                writeln!(game.out)?;
            }
            played = game.play() => played?,
        }
        Ok(game.close()?)
    }
}

struct Game {
    options: Play,
    backend: Backend,
    out: Output,
    /// The outlook from the first board, once a move has been made.
    started: Option<GameStarted>,
    /// Both players' moves, less those undone.
    history: Vec<Move>,
}

impl Game {
    async fn play(&mut self) -> anyhow::Result<()> {
        let you = self.name(true);
        self.say(format!("You are {you}. Whoever faces a board of 1 loses.\n{HELP}"))?;
        let Play { against, random_percent, seed, .. } = self.options;
        if seed.is_none() && (against == Strategy::Random || random_percent > 0) {
            // Few digits, so that it is easy to type again.
            let seed = (RandomState::new().hash_one(()) % 1_000_000) as i64;
            self.options.seed = Some(seed);
            self.say(format!("To meet this opponent again, add --seed {seed}"))?;
        }
        if !self.is_yours(0) {
            self.advance(None).await?;
        }
        let mut lines = stdin::lines()?;
        while !self.board().is_over() {
            let n = self.board().get();
            let moves = moves::list(&mut self.backend, n).await?;
            let prompt = format!("\nThe board shows {n}. Take {}:", choices(&moves));
            // This leaves a column for the space, after which the user types.
            write!(self.out, "{} ", textwrap::fill(&prompt, (self.out.columns - 1).max(1)))?;
            self.out.flush()?;
            let Some(line) = lines.recv().await else {
                return Ok(writeln!(self.out)?);
            };
            let text = line.context("cannot read stdin")?.text;
            if !io::stdin().is_terminal() {
                writeln!(self.out, "{}", printable(&text))?;
            }
            match text.to_lowercase().as_str() {
                "" | "help" | "?" => self.say(HELP)?,
                "quit" | "q" | "exit" => break,
                "hint" => self.hint().await?,
                "undo" => self.undo()?,
                word if !word.contains(char::is_numeric) => {
                    self.say(format!("{} is not a number. {HELP}", typed::quote(&text)))?;
                }
                _ => match self.legal_take(&text) {
                    Ok(take) => self.advance(Some(take)).await?,
                    Err(why) => self.say(format!("{why}."))?,
                },
            }
        }
        Ok(())
    }

    fn say(&mut self, text: impl Display) -> io::Result<()> {
        self.out.remark(Style::new(), text)
    }

    fn board(&self) -> Board {
        self.history.last().and_then(|last| Board::new(last.after)).unwrap_or(self.options.n)
    }

    /// Whether the move at this index of the history is the user's.
    fn is_yours(&self, index: usize) -> bool {
        index.is_multiple_of(2) == (self.options.side == Side::Alice)
    }

    fn name(&self, you: bool) -> Painted<&'static str> {
        self.out.player(if you == self.is_yours(0) { Player::Alice } else { Player::Bob })
    }

    fn legal_take(&self, text: &str) -> Result<i64, String> {
        let take = typed::any_integer(text)?;
        self.board().take(take).map(|_| take).map_err(|why| why.to_string())
    }

    /// Plays the user's take, if any, and the opponent's reply.
    ///
    /// Strategies depend on the board alone, so each round is asked as a new game, and
    /// the limit on an opening's length puts none on this one.
    async fn advance(&mut self, take: Option<i64>) -> anyhow::Result<()> {
        let (n, you, opponent) = (self.board().get(), Strategy::Caller, self.options.against);
        let (first, second) = if take.is_some() { (you, opponent) } else { (opponent, you) };
        let request = PlayGameRequest {
            n,
            alice_strategy: first.number(),
            bob_strategy: second.number(),
            seed: self.options.seed.unwrap_or(0),
            random_percent: self.options.random_percent,
            opening: take.into_iter().collect(),
            ..Default::default()
        };
        let mut client = self.backend.client(n).await?;
        let round = async { client.play_game(request).await?.into_inner().try_collect().await };
        let round: Vec<_> = round.await.map_err(|status| self.backend.failure(status))?;
        for response in round {
            if let Some(Event::Started(started)) = response.event {
                self.started.get_or_insert(started);
            }
            let Some(Event::Move(played)) = response.event else { continue };
            let Move { take, after, .. } = played;
            if self.is_yours(self.history.len()) {
                self.say(format!("You take {take}, which leaves {after}."))?;
            } else {
                self.say(format!("{} takes {take}, which leaves {after}.", self.name(false)))?;
            }
            self.history.push(played);
        }
        Ok(())
    }

    async fn hint(&mut self) -> anyhow::Result<()> {
        let n = self.board().get();
        let request = SolveRequest { n, ..Default::default() };
        let answer = self.backend.client(n).await?.solve(request).await;
        let answer = answer.map_err(|status| self.backend.failure(status))?.into_inner();
        let (take, wins) = (answer.best_take(), answer.alice_wins());
        let hint = match (wins, answer.game_length.map(|length| count_moves(length.into()))) {
            (true, Some(length)) => format!("Take {take}: you win in {length}."),
            (false, Some(length)) => format!("Take {take} to hold out for {length}."),
            (true, None) => format!("Take {take}: you keep the win."),
            (false, None) => format!("Take {take} to hold out."),
        };
        Ok(self.say(format!("{}{hint}", if wins { "" } else { "Perfect play beats you. " }))?)
    }

    /// Takes back the user's last move and the reply to it.
    fn undo(&mut self) -> io::Result<()> {
        let Some(yours) = self.history.len().checked_sub(2) else {
            return self.say("You have no move to undo.");
        };
        let take = self.history[yours].take;
        self.history.truncate(yours);
        self.say(format!("Your take of {take} is undone."))
    }

    fn close(&mut self) -> io::Result<()> {
        let (board, played) = (self.board(), self.history.len());
        let after = count_moves(played as i64);
        if !board.is_over() {
            self.say(format!("\nThe game stops at {board} after {after}, with no winner."))?;
        } else if self.is_yours(played) {
            self.say(format!("\n{} wins after {after}.", self.name(false)))?;
        } else {
            self.say(format!("\nYou win as {} after {after}.", self.name(true)))?;
        }
        self.review()?;
        self.out.flush()
    }

    /// Lists the user's mistakes. That waits until the end, so that it gives nothing away.
    fn review(&mut self) -> io::Result<()> {
        let (mut review, mut blunders) = (Review::default(), 0);
        review.start(self.started.unwrap_or_default());
        for (index, played) in self.history.iter().enumerate() {
            let Some(mistake) = review.judge(played).filter(|_| self.is_yours(index)) else {
                continue;
            };
            let what =
                format!("move {}: you took {} from {}", index + 1, played.take, played.before);
            let Mistake::Blunder { missed } = mistake else {
                self.out.remark(SLIP, format!("On {what} ({mistake})."))?;
                continue;
            };
            blunders += 1;
            let which = if blunders == 1 { "Your first" } else { "Another" };
            self.out
                .remark(BLUNDER, format!("{which} blunder was {what}, where {missed} wins."))?;
        }
        if blunders == 0 {
            self.say("You made no blunder.")?;
        }
        review.unchecked().map_or(Ok(()), |note| self.say(note))
    }
}

/// The legal takes in rising order, which gives no hint. A long list loses its middle.
fn choices(moves: &[Move]) -> String {
    let mut takes: Vec<_> = moves.iter().map(|listed| listed.take).collect();
    takes.sort_unstable();
    let list = |takes: &[i64]| takes.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    match &takes[..] {
        [most @ .., last] if most.len() > 16 => {
            format!("{}, ... or {last} ({} in all)", list(&most[..8]), takes.len())
        }
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", list(most)),
        only => list(only),
    }
}

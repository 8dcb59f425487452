//! `replay`

use std::io::{self, Write};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use anstyle::Style;

use super::backend::{Backend, Where};
use super::names::Strategy;
use super::output::{Format, HEADING, Output, colour_of, count_moves, width};
use super::resume::{Failure, GIVE_UP_AFTER, ResumingGame};
use super::review::Review;
use crate::game::{Board, Player};
use crate::proto::play_game_response::Event;
use crate::proto::{GameStarted, Move, PlayGameRequest, PlayGameResponse};
use crate::service::MAX_PACE;
use crate::typed;

const BAR_WIDTH: usize = 24;

/// Named, since clap would take a `Vec` in a `Vec` for groups of values.
type Takes = Vec<i64>;

#[derive(clap::Args)]
pub struct Replay {
    /// The first board
    #[arg(allow_negative_numbers = true, value_parser = typed::board)]
    n: Board,
    /// How Alice plays
    #[arg(long, value_name = "STRATEGY", default_value = "optimal", ignore_case = true)]
    alice: Strategy,
    /// How Bob plays
    #[arg(long, value_name = "STRATEGY", default_value = "optimal", ignore_case = true)]
    bob: Strategy,
    /// Takes to play first, like 1,5; with --alice caller --bob caller, only these are judged
    #[arg(long, value_name = "TAKES", allow_negative_numbers = true, value_parser = typed::takes)]
    opening: Vec<Takes>,
    /// The seed of random play; the same seed gives the same game
    #[arg(long, default_value = "0", allow_negative_numbers = true, value_parser = typed::any_integer)]
    seed: i64,
    /// The wait between two moves, like 250ms
    #[arg(long, default_value = "0s", value_parser = |text: &str| typed::duration(text, Duration::ZERO..=MAX_PACE))]
    pace: Duration,
    /// Stop after this many moves; 0 means all
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    #[arg(value_parser = |text: &str| typed::number(text, 0..=i64::MAX))]
    max_moves: i64,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    backend: Where,
}

impl Replay {
    pub async fn run(self) -> anyhow::Result<()> {
        let (n, opening) = (self.n.get(), self.opening.concat());
        let crawls = [self.alice, self.bob] == [Strategy::TakeOne; 2];
        let mut chart = Chart::new(n, if crawls { n } else { 9999 }, opening.len());
        let request = PlayGameRequest {
            n,
            alice_strategy: self.alice.number(),
            bob_strategy: self.bob.number(),
            seed: self.seed,
            opening,
            pace: Some(self.pace.try_into()?),
            ..Default::default()
        };
        let mut backend = Backend::open(&self.backend).await?;
        let game = ResumingGame::start(backend.client(n)?, request).await;
        let mut game = game.map_err(|status| backend.failure(status))?;
        let mut out =
            self.format.open(if self.format.csv { "Move" } else { "PlayGameResponse" })?;
        let (mut moves, mut board) = (0, n);
        loop {
            let mut next = pin!(game.next());
            let event = match futures_util::poll!(&mut next) {
                Poll::Ready(event) => event,
                Poll::Pending => {
                    out.flush()?;
                    next.await
                }
            };
            let event = event.map_err(|failure| match failure {
                Failure::Refused(status) => backend.failure(status),
                Failure::Overdue(status) => {
                    backend.failure(status).context(format!("no move for {GIVE_UP_AFTER:?}"))
                }
            })?;
            let Some(event) = event else { break };
            match (self.format.csv, event) {
                (true, Event::Move(played)) => out.print(&played, |_| Ok(()))?,
                (true, _) => {}
                _ => out.print(&PlayGameResponse { event: Some(event) }, |out| {
                    chart.draw(out, event)
                })?,
            }
            match event {
                Event::Started(_) => {}
                Event::Move(played) => (moves, board) = (played.number, played.after),
                Event::Finished(_) => return Ok(chart.end(&mut out)?),
            }
            // The stream is cut here and not by the server, so a resumed one needs no count.
            if moves > 0 && moves == self.max_moves && board > 1 {
                break;
            }
        }
        let (next, moves) = (Player::on_turn(moves), count_moves(moves));
        let stop = format!("\nThe game stops at {board} after {moves}, with {next} to move.");
        out.remark(Style::new(), stop)?;
        Ok(chart.end(&mut out)?)
    }
}

/// A row for each move, with a bar for the board that it leaves.
struct Chart {
    first: i64,
    number: usize,
    take: usize,
    board: usize,
    opening: usize,
    review: Review,
    is_past_table: bool,
}

impl Chart {
    fn new(first: i64, most_moves: i64, opening: usize) -> Self {
        let (number, take) = (width("move", most_moves), width("take", first / 2));
        Self {
            first,
            number,
            take,
            board: width("board", first),
            opening,
            review: Review::default(),
            is_past_table: false,
        }
    }

    fn draw(&mut self, out: &mut Output, event: Event) -> io::Result<()> {
        match event {
            Event::Started(started) => self.head(out, started),
            Event::Move(played) => self.row(out, played),
            Event::Finished(end) => {
                let (winner, moves) = (out.player(end.winner()), count_moves(end.move_count));
                writeln!(out, "\n{winner} wins after {moves}.")
            }
        }
    }

    /// Sums up each side's mistakes.
    fn end(&self, out: &mut Output) -> io::Result<()> {
        let seen = if self.is_past_table { " that the table can see" } else { "" };
        for (side, made) in self.review.sides() {
            out.remark(Style::new(), format!("{} made {made}{seen}.", out.player(side)))?;
        }
        if self.is_past_table { out.note_past_table() } else { out.flush() }
    }

    fn head(&mut self, out: &mut Output, started: GameStarted) -> io::Result<()> {
        let Self { first, number, take, board, .. } = *self;
        let winner = out.player(started.expected_winner());
        if let Some(length) = started.game_length {
            let moves = count_moves(length.into());
            writeln!(out, "With perfect play from {first}, {winner} wins in {moves}.\n")?;
        } else {
            self.is_past_table = true;
            writeln!(out, "{winner} can force a win from {first}.\n")?;
        }
        let heading = format!(
            "{:>number$}  player  {:>take$}  {:>board$}  log scale",
            "move", "take", "board"
        );
        out.remark(HEADING, heading)?;
        writeln!(out, "{:number$}          {:take$}  {first:>board$}  {}", "", "", self.bar(first))
    }

    fn row(&mut self, out: &mut Output, played: Move) -> io::Result<()> {
        let Self { number, take, board, .. } = *self;
        let player = out.player(played.player());
        let bar = out.paint(colour_of(played.player()), self.bar(played.after));
        write!(
            out,
            "{:>number$}  {player:<6}  {:>take$}  {:>board$}  ",
            played.number, played.take, played.after
        )?;
        match self.review.judge(&played) {
            None => writeln!(out, "{bar}")?,
            Some(mistake) => {
                writeln!(out, "{bar:BAR_WIDTH$}  {}", out.paint(mistake.style(), mistake))?;
            }
        }
        if played.number == self.opening as i64 {
            writeln!(out, "{:number$}  (the opening ends here)", "")?;
        }
        Ok(())
    }

    /// On a log scale, since good play halves the board every few moves.
    fn bar(&self, board: i64) -> String {
        let share = (board as f64).ln() / (self.first.max(2) as f64).ln();
        let eighths = ((share * (8 * BAR_WIDTH) as f64).round() as usize).clamp(1, 8 * BAR_WIDTH);
        "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
    }
}

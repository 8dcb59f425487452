//! `replay`

use std::io::{self, Write};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::backend::Backend;
use super::names::Strategy;
use super::output::{BLUNDER, Format, HEADING, Output, colour_of, count_moves, width};
use super::remote::Remote;
use super::resume::{GIVE_UP_AFTER, ResumingGame};
use crate::game::Board;
use crate::proto::play_game_response::Event;
use crate::proto::{GameStarted, Move, PlayGameRequest, PlayGameResponse};
use crate::service::MAX_PACE;
use crate::typed;

const BAR_WIDTH: usize = 24;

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
    /// Takes to play first, like 1,5; give a whole game to have it annotated
    #[arg(long, value_name = "TAKES", value_delimiter = ',', allow_negative_numbers = true, value_parser = typed::any_integer)]
    opening: Vec<i64>,
    /// The seed of random play; the same seed gives the same game
    #[arg(long, default_value = "0", allow_negative_numbers = true, value_parser = typed::any_integer)]
    seed: i64,
    /// The wait between two moves, like 250ms
    #[arg(long, default_value = "0s", value_parser = |text: &str| typed::duration(text, Duration::ZERO..=MAX_PACE))]
    pace: Duration,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

impl Replay {
    pub async fn run(self) -> anyhow::Result<()> {
        let n = self.n.get();
        let crawls = [self.alice, self.bob] == [Strategy::TakeOne; 2];
        let chart = Chart::new(n, if crawls { n } else { 9999 });
        let request = PlayGameRequest {
            n,
            alice_strategy: self.alice.number(),
            bob_strategy: self.bob.number(),
            seed: self.seed,
            opening: self.opening,
            pace: Some(self.pace.try_into()?),
            ..Default::default()
        };
        let mut backend = Backend::open(&self.remote).await?;
        let game = ResumingGame::start(backend.client(n)?, request).await;
        let mut game = game.map_err(|status| backend.failure(status))?;
        let mut out = self.format.open("PlayGameResponse");
        loop {
            let mut next = pin!(game.next());
            let event = match futures_util::poll!(&mut next) {
                Poll::Ready(event) => event,
                Poll::Pending => {
                    out.flush()?;
                    next.await
                }
            };
            let event = event.map_err(|status| {
                backend.failure(status).context(format!("no move for {GIVE_UP_AFTER:?}"))
            })?;
            out.print(&PlayGameResponse { event: Some(event) }, |out| chart.draw(out, event))?;
            if let Event::Finished(_) = event {
                return Ok(out.flush()?);
            }
        }
    }
}

/// A row for each move, with a bar for the board that it leaves.
struct Chart {
    first: i64,
    number: usize,
    take: usize,
    board: usize,
}

impl Chart {
    fn new(first: i64, most_moves: i64) -> Self {
        let (number, take) = (width("move", most_moves), width("take", first / 2));
        Self { first, number, take, board: width("board", first) }
    }

    fn draw(&self, out: &mut Output, event: Event) -> io::Result<()> {
        match event {
            Event::Started(started) => self.head(out, started),
            Event::Move(played) => self.row(out, played),
            Event::Finished(end) => {
                writeln!(
                    out,
                    "\n{} wins after {}.",
                    out.player(end.winner()),
                    count_moves(end.move_count)
                )
            }
        }
    }

    fn head(&self, out: &mut Output, started: GameStarted) -> io::Result<()> {
        let Self { first, number, take, board } = *self;
        let length =
            started.game_length.map(|length| format!(" in {}", count_moves(length.into())));
        let winner = out.player(started.expected_winner());
        writeln!(
            out,
            "With perfect play from {first}, {winner} wins{}.\n",
            length.unwrap_or_default()
        )?;
        let heading = format!(
            "{:>number$}  player  {:>take$}  {:>board$}  log scale",
            "move", "take", "board"
        );
        out.remark(HEADING, heading)?;
        writeln!(out, "{:number$}          {:take$}  {first:>board$}  {}", "", "", self.bar(first))
    }

    fn row(&self, out: &mut Output, played: Move) -> io::Result<()> {
        let Self { number, take, board, .. } = *self;
        let player = out.player(played.player());
        let bar = out.paint(colour_of(played.player()), self.bar(played.after));
        write!(
            out,
            "{:>number$}  {player:<6}  {:>take$}  {:>board$}  ",
            played.number, played.take, played.after
        )?;
        match played.missed_take {
            None => writeln!(out, "{bar}"),
            Some(missed) => {
                let note = out.paint(BLUNDER, format!("blunder: {missed} wins"));
                writeln!(out, "{bar:BAR_WIDTH$}  {note}")
            }
        }
    }

    /// On a log scale, since good play halves the board every few moves.
    fn bar(&self, board: i64) -> String {
        let share = (board as f64).ln() / (self.first.max(2) as f64).ln();
        let eighths = ((share * (8 * BAR_WIDTH) as f64).round() as usize).clamp(1, 8 * BAR_WIDTH);
        "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
    }
}

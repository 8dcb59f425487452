//! `replay`

use std::io::Write;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use anstyle::Style;

use super::backend::{Backend, Where};
use super::chart::Chart;
use super::names::Strategy;
use super::output::{Format, count_moves};
use super::resume::{Failure, GIVE_UP_AFTER, ResumingGame};
use crate::game::{Board, Player};
use crate::proto::play_game_response::Event;
use crate::proto::{PlayGameRequest, PlayGameResponse};
use crate::service::MAX_PACE;
use crate::typed;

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
    /// How often in 100 each strategy takes at random instead
    #[arg(long, value_name = "P", default_value = "0", allow_negative_numbers = true, value_parser = typed::percent)]
    random_percent: i32,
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
        let crawls = [self.alice, self.bob] == [Strategy::TakeOne; 2] && self.random_percent == 0;
        let (most_moves, opening_length) = (if crawls { n } else { 9999 }, opening.len());
        let request = PlayGameRequest {
            n,
            alice_strategy: self.alice.number(),
            bob_strategy: self.bob.number(),
            seed: self.seed,
            random_percent: self.random_percent,
            opening,
            pace: Some(self.pace.try_into()?),
            ..Default::default()
        };
        let mut backend = Backend::open(&self.backend).await?;
        let game = ResumingGame::start(backend.client(n).await?, request).await;
        let mut game = game.map_err(|status| backend.failure(status))?;
        let mut out =
            self.format.open(if self.format.csv { "Move" } else { "PlayGameResponse" })?;
        let mut chart = Chart::new(n, most_moves, opening_length, out.columns);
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

//! A game as a response stream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use futures_util::future::BoxFuture;
use prometheus::IntCounter;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Sleep, sleep};
use tonic::Status;

use super::request::Play;
use super::{GameService, response, work};
use crate::game::{Move, NextMove};
use crate::limits::{Allowance, Lane, Refusal, Reservation, Ticket, scheduler};
use crate::proto::PlayGameResponse;

/// Moves are counted in runs of up to this many, since all cores share the counter.
const LONGEST_RUN: u64 = 256;
/// Slow moves are played this many at a time, and so share a frame. With a frame for each, h2 would
/// take a game that its client reads slowly for an attack.
const MOVES_PER_STEP: u64 = 16;

/// Computes each event when it is polled, so an unread game costs no CPU, and
/// dropping the stream ends the game.
pub struct GameStream {
    play: Play,
    pause: Option<Pin<Box<Sleep>>>,
    /// Slow moves that the pool is playing, and those that it has played.
    step: Option<BoxFuture<'static, Vec<Move>>>,
    played_ahead: std::vec::IntoIter<Move>,
    /// Where its next step will queue.
    lane: Lane,
    allowance: Arc<Allowance>,
    /// The moves sent since they were last counted.
    run: u64,
    moves_sent: Option<IntCounter>,
    _slot: OwnedSemaphorePermit,
    _opening: Reservation,
}

impl GameStream {
    pub(super) fn open(play: Play, service: &GameService) -> Result<Self, Refusal> {
        Ok(Self {
            _slot: service.allowance.game_slot()?,
            _opening: service.allowance.account.reserve(play.opening_bytes)?,
            lane: work::first_step(&play),
            play,
            pause: None,
            step: None,
            played_ahead: Default::default(),
            allowance: Arc::clone(&service.allowance),
            run: 0,
            moves_sent: service.moves_sent.clone(),
        })
    }

    /// Waits out the pace and for a slice, and plays `next`: here, or in the pool if it is slow.
    fn poll_move(&mut self, next: NextMove, cx: &mut Context<'_>) -> Poll<Move> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
            self.pause = None;
        }
        if let Some(played) = self.played_ahead.next() {
            return Poll::Ready(played);
        }
        // The clock costs as much as a cheap move, so a run reads it only at powers of two.
        if self.run.count_ones() <= 1 {
            ready!(scheduler::poll_proceed(cx));
        }
        let table = self.play.replay.table();
        if !next.is_slow(table) {
            return Poll::Ready(next.play(table));
        }
        let mut step = self.step.take().unwrap_or_else(|| self.next_step());
        let Poll::Ready(moves) = step.as_mut().poll(cx) else {
            self.step = Some(step);
            return Poll::Pending;
        };
        self.played_ahead = moves.into_iter();
        Poll::Ready(self.played_ahead.next().expect("there is a next move"))
    }

    /// Has the pool play the next few moves.
    fn next_step(&mut self) -> BoxFuture<'static, Vec<Move>> {
        let replay = self.play.replay.clone();
        let moves = self.play.max_moves.min(MOVES_PER_STEP) as usize;
        let lane = std::mem::replace(&mut self.lane, Lane::Games);
        Box::pin(Ticket::new(&self.allowance).run_for_game(lane, move || replay.play_ahead(moves)))
    }

    fn end_run(&mut self) {
        let moves = std::mem::take(&mut self.run);
        if let Some(counter) = &self.moves_sent {
            counter.inc_by(moves);
        }
    }
}

impl Stream for GameStream {
    type Item = Result<PlayGameResponse, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(next) = self.play.replay.next_move() else {
            return Poll::Ready(self.play.replay.next().map(|event| Ok(response::event(event))));
        };
        if self.play.max_moves == 0 {
            return Poll::Ready(None);
        }
        let played = self.poll_move(next, cx);
        if played.is_pending() || self.run == LONGEST_RUN {
            self.end_run();
        }
        let event = self.play.replay.advance(ready!(played));
        self.play.max_moves -= 1;
        self.run += 1;
        if !self.play.pace.is_zero() {
            self.pause = Some(Box::pin(sleep(self.play.pace)));
        }
        Poll::Ready(Some(Ok(response::event(event))))
    }
}

impl Drop for GameStream {
    fn drop(&mut self) {
        self.end_run();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, StreamExt};

    use super::*;
    use crate::limits::{Budget, Limits};
    use crate::proto::{PlayGameRequest, Strategy};
    use crate::service::request;

    #[tokio::test]
    async fn on_another_server_an_endless_game_still_lets_its_thread_go() {
        let service = GameService::new(100).unwrap();
        let [alice_strategy, bob_strategy] = [Strategy::TakeOne.into(); 2];
        let endless = PlayGameRequest { n: i64::MAX, ..Default::default() };
        let request = PlayGameRequest { alice_strategy, bob_strategy, ..endless };
        let play = request::play(request, &service.table).unwrap();
        let mut game = GameStream::open(play, &service).unwrap();
        let mut ready = || std::iter::from_fn(|| game.next().now_or_never()).take(100_000).count();
        assert!((1..10_000).contains(&ready()));
        // At the first `Pending`, tonic only sends what it has, and polls again.
        assert_eq!(ready(), 0);
        tokio::task::yield_now().await;
        assert!(ready() > 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_game_stops_soon_after_its_slice_and_leaves_its_slow_moves_to_the_pool() {
        let limits = Limits::new(Budget::new(usize::MAX, 1, |_| ()), 1, 1).unwrap();
        let service =
            GameService { allowance: limits.allowance(), ..GameService::new(100).unwrap() };
        for (strategy, expected) in
            [(Strategy::TakeOne, 31), (Strategy::Optimal, 0), (Strategy::Random, 0)]
        {
            let [alice_strategy, bob_strategy] = [strategy.into(); 2];
            let opened =
                PlayGameRequest { n: i64::MAX, opening: vec![1; 33], ..Default::default() };
            let request = PlayGameRequest { alice_strategy, bob_strategy, ..opened };
            let play = request::play(request, &service.table).unwrap();
            let mut game = GameStream::open(play, &service).unwrap();
            let moves_too_many = async {
                // The start, and the opening.
                assert_eq!(game.by_ref().take(34).count().await, 34);
                if strategy == Strategy::TakeOne {
                    tokio::time::advance(scheduler::SLICE).now_or_never();
                }
                std::iter::from_fn(|| game.next().now_or_never()).take(100).count()
            };
            // This keeps the pool from answering before the game is polled.
            let (_release, released) = std::sync::mpsc::channel::<()>();
            let ticket = Ticket::new(&limits.allowance());
            let mut busy = Box::pin(ticket.run_for_game(Lane::Short, move || released.recv()));
            assert!(futures_util::poll!(&mut busy).is_pending());
            assert_eq!(scheduler::Scheduler::new().run(moves_too_many).await, expected);
        }
    }
}

//! A game as a response stream.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::Stream;
use futures_util::future::BoxFuture;
use tonic::Status;

use super::cutoff::Cutoff;
use super::error::Error;
use super::request::Play;
use super::slots::Slot;
use super::turns::Turns;
use super::{Shared, response};
use crate::game::{Event, Replay};
use crate::proto::PlayGameResponse;

/// The work of one turn, counted in cheap moves.
const TURN: u32 = 1024;
/// What a move counts for when it has to factor a large board.
const FACTORING: u32 = TURN / 8;

/// Computes each event when it is polled, so an unread game costs no CPU, and
/// dropping the stream ends the game.
pub struct GameStream {
    play: Play,
    /// What is left of this turn.
    budget: u32,
    /// The wait before the next move. Deadlines and shutdown take effect here.
    pause: Option<BoxFuture<'static, Result<(), Error>>>,
    /// Moves sent that `shared` has not been told of.
    uncounted: u64,
    cutoff: Cutoff,
    turns: Turns,
    shared: Arc<Shared>,
    _slot: Slot,
}

impl GameStream {
    pub(super) fn open(
        play: Play,
        cutoff: Cutoff,
        turns: Turns,
        shared: Arc<Shared>,
    ) -> Result<Self, Error> {
        let _slot = shared.slots.take(cutoff.deadline())?;
        // A short, cheap game is over before it has to queue.
        let budget = if play.replay.may_factor_large() { 0 } else { TURN };
        Ok(Self { play, budget, pause: None, uncounted: 0, cutoff, turns, shared, _slot })
    }

    /// Waits out the pace, and then for a turn, if the next move has to.
    fn poll_permission(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let cost = cost_of_next_move(&self.play.replay);
        if self.budget < cost {
            self.pause_for(Duration::ZERO);
        }
        if let Some(pause) = &mut self.pause {
            let outcome = ready!(pause.as_mut().poll(cx));
            self.pause = None;
            outcome?;
        }
        self.budget -= cost;
        Poll::Ready(Ok(()))
    }

    fn pause_for(&mut self, pace: Duration) {
        self.count_moves();
        self.budget = TURN;
        let turns = self.turns.clone();
        self.pause = Some(Box::pin(self.cutoff.clone().race(async move {
            if !pace.is_zero() {
                tokio::time::sleep(pace).await;
            }
            turns.wait().await;
        })));
    }

    fn count_moves(&mut self) {
        self.shared.moves_sent.fetch_add(std::mem::take(&mut self.uncounted), Ordering::Relaxed);
    }
}

fn cost_of_next_move(replay: &Replay) -> u32 {
    if replay.may_factor_large() { FACTORING } else { 1 }
}

impl Stream for GameStream {
    type Item = Result<PlayGameResponse, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.play.replay.is_mid_game() {
            if self.play.max_moves == 0 {
                return Poll::Ready(None);
            }
            if let Err(error) = ready!(self.poll_permission(cx)) {
                // Nothing may follow an error.
                self.play.max_moves = 0;
                return Poll::Ready(Some(Err(error.into())));
            }
        }
        let event = self.play.replay.next();
        if let Some(Event::Moved { .. }) = event {
            self.play.max_moves -= 1;
            self.uncounted += 1;
            let pace = self.play.pace;
            if !pace.is_zero() {
                self.pause_for(pace);
            }
        }
        Poll::Ready(event.map(|event| Ok(response::event(event))))
    }
}

impl Drop for GameStream {
    fn drop(&mut self) {
        self.count_moves();
    }
}

//! A game as a response stream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Sleep, sleep};
use tonic::Status;

use super::limits::memory::Hold;
use super::limits::turns;
use super::request::Play;
use super::{Caller, Error, response};
use crate::game::Event;
use crate::proto::PlayGameResponse;

const LONGEST_RUN: u64 = 256;

/// Computes each event when it is polled, so an unread game costs no CPU, and
/// dropping the stream ends the game.
pub struct GameStream {
    play: Play,
    pause: Option<Pin<Box<Sleep>>>,
    /// The moves sent since they were last counted.
    run: u64,
    caller: Arc<Caller>,
    _held: (OwnedSemaphorePermit, Hold),
}

impl GameStream {
    pub(super) fn open(play: Play, caller: &Arc<Caller>) -> Result<Self, Error> {
        let Caller { shared, share } = &**caller;
        let _held = (shared.limits.slot_for_game()?, share.memory.hold(play.opening_bytes)?);
        Ok(Self { play, pause: None, run: 0, caller: Arc::clone(caller), _held })
    }

    /// Waits out the pace, or for a new turn.
    fn poll_permission(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
            self.pause = None;
        }
        // The clock costs as much as a cheap move, so it is read ever more rarely in a run.
        if (self.run.count_ones() <= 1 || self.play.replay.is_slow()) && turns::is_over() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    fn end_run(&mut self) {
        self.caller.shared.moves_sent.inc_by(std::mem::take(&mut self.run));
    }
}

impl Stream for GameStream {
    type Item = Result<PlayGameResponse, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.play.replay.is_mid_game() {
            if self.play.max_moves == 0 {
                return Poll::Ready(None);
            }
            let permission = self.poll_permission(cx);
            if permission.is_pending() || self.run == LONGEST_RUN {
                self.end_run();
            }
            ready!(permission);
        }
        let event = self.play.replay.next();
        if let Some(Event::Moved { .. }) = event {
            self.play.max_moves -= 1;
            self.run += 1;
            if !self.play.pace.is_zero() {
                self.pause = Some(Box::pin(sleep(self.play.pace)));
            }
        }
        Poll::Ready(event.map(|event| Ok(response::event(event))))
    }
}

impl Drop for GameStream {
    fn drop(&mut self) {
        self.end_run();
    }
}

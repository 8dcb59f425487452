//! A game as a response stream.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use tokio::time::{Sleep, sleep};
use tonic::Status;

use super::request::Play;
use super::response;
use crate::game::Event;
use crate::proto::PlayGameResponse;

/// Computes each event when it is polled, so an unread game costs no CPU, and
/// dropping the stream ends the game.
pub struct GameStream {
    play: Play,
    pause: Option<Pin<Box<Sleep>>>,
}

impl GameStream {
    pub fn new(play: Play) -> Self {
        Self { play, pause: None }
    }
}

impl Stream for GameStream {
    type Item = Result<PlayGameResponse, Status>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { play, pause } = self.get_mut();
        if play.max_moves == 0 && play.replay.is_mid_game() {
            return Poll::Ready(None);
        }
        if let Some(sleep) = pause {
            ready!(sleep.as_mut().poll(cx));
            *pause = None;
        }
        let event = play.replay.next();
        if let Some(Event::Moved { .. }) = event {
            play.max_moves -= 1;
            if !play.pace.is_zero() && play.replay.is_mid_game() {
                *pause = Some(Box::pin(sleep(play.pace)));
            }
        }
        Poll::Ready(event.map(|event| Ok(response::event(event))))
    }
}

//! Lets the games on one thread compute one at a time.
//!
//! If each game merely yielded, a new call would wait behind one slice of every open game.
//! Here the thread looks at its sockets after every turn, however many games are queued.

use tokio::sync::{mpsc, oneshot};

/// A turn is a signal and not a lock, because a game whose client has stopped reading is
/// not polled, and would never release one.
#[derive(Clone)]
pub struct Turns(mpsc::UnboundedSender<oneshot::Sender<()>>);

impl Turns {
    /// Starts handing out turns on the current runtime.
    pub fn start() -> Self {
        let (queue, mut waiting) = mpsc::unbounded_channel::<oneshot::Sender<()>>();
        tokio::spawn(async move {
            while let Some(game) = waiting.recv().await {
                if game.send(()).is_ok() {
                    // Returns once the game has run and the runtime has polled for I/O.
                    tokio::task::yield_now().await;
                }
            }
        });
        Self(queue)
    }

    pub async fn wait(&self) {
        let (game, turn) = oneshot::channel();
        // These fail only when the runtime is going away, and the game with it.
        let _ = self.0.send(game);
        let _ = turn.await;
    }
}

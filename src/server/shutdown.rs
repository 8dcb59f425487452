//! The two halves of a shutdown: the server's [`Trigger`] orders it, and each [`Signal`] listens.

use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    /// The table is being built, and only the metrics port answers.
    Starting,
    Serving,
    /// Health is `NOT_SERVING`, and each connection closes once it has no open call.
    Draining,
}

pub struct Trigger(watch::Sender<Phase>);

#[derive(Clone)]
pub struct Signal(watch::Receiver<Phase>);

pub fn channel() -> (Trigger, Signal) {
    let (sender, receiver) = watch::channel(Phase::Starting);
    (Trigger(sender), Signal(receiver))
}

impl Trigger {
    pub fn enter(&self, phase: Phase) {
        self.0.send_replace(phase);
    }
}

impl Signal {
    pub fn phase(&self) -> Phase {
        *self.0.borrow()
    }

    /// Completes when the server is in `phase` or past it, or is gone.
    pub fn reaches(&self, phase: Phase) -> impl Future<Output = ()> + use<> {
        let mut phases = self.0.clone();
        async move {
            let _ = phases.wait_for(|&now| now >= phase).await;
        }
    }
}

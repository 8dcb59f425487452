//! A game's stream that picks itself up when it breaks.

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Status, Streaming};

use super::backend::Client;
use crate::proto::play_game_response::Event;
use crate::proto::{PlayGameRequest, PlayGameResponse};

/// How long a move may be overdue.
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// Why a game cannot go on.
#[derive(Debug)]
pub enum Failure {
    /// The server finds the request wrong, so trying again would not help.
    Refused(Status),
    /// No move came for [`GIVE_UP_AFTER`]. This is how the last attempt ended.
    Overdue(Status),
}

pub struct ResumingGame {
    client: Client,
    request: PlayGameRequest,
    pace: Duration,
    stream: Option<Streaming<PlayGameResponse>>,
    started: bool,
}

impl ResumingGame {
    /// Makes the first call, which is not retried: its failure is a wrong request or address.
    pub async fn start(mut client: Client, request: PlayGameRequest) -> Result<Self, Status> {
        let stream = Some(client.play_game(request.clone()).await?.into_inner());
        let pace = request.pace.and_then(|pace| pace.try_into().ok()).unwrap_or_default();
        Ok(Self { client, request, pace, stream, started: false })
    }

    /// The next event of the unbroken game, or `None` at its end.
    pub async fn next(&mut self) -> Result<Option<Event>, Failure> {
        let mut last_failure = lost("the stream fell silent");
        let (mut time_left, mut retry) = (self.pace + GIVE_UP_AFTER, FIRST_RETRY);
        loop {
            match within(&mut time_left, self.read()).await {
                Some(Ok(event)) => return Ok(event),
                Some(Err(status)) if status.code() == Code::InvalidArgument => {
                    return Err(Failure::Refused(status));
                }
                Some(Err(status)) => last_failure = status,
                None => return Err(Failure::Overdue(last_failure)),
            }
            if self.stream.take().is_some() && io::stderr().is_terminal() {
                eprintln!("The stream broke; trying to resume for up to {GIVE_UP_AFTER:?}.");
            }
            // A resumed stream sends its first move at once, whatever the pace.
            time_left = time_left.min(GIVE_UP_AFTER).saturating_sub(retry);
            if time_left.is_zero() {
                return Err(Failure::Overdue(last_failure));
            }
            sleep(retry).await;
            retry = LONGEST_RETRY.min(retry * 2);
        }
    }

    async fn read(&mut self) -> Result<Option<Event>, Status> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            broken => {
                broken.insert(self.client.play_game(self.request.clone()).await?.into_inner())
            }
        };
        while let Some(response) = stream.message().await? {
            match response.event {
                // A stream that broke before its first move starts over.
                Some(Event::Started(_)) if self.started => {}
                Some(event) => {
                    self.started = true;
                    if let Event::Move(played) = event {
                        self.request.resume_after = Some(played);
                    }
                    return Ok(Some(event));
                }
                None => {}
            }
        }
        Ok(None)
    }
}

/// Waits for `work`, and takes the time off `time_left`. It counts in short steps, so that the time
/// for which the process was suspended, as by Ctrl-Z, counts as one.
async fn within<T>(time_left: &mut Duration, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    while !time_left.is_zero() {
        let (step, start) = (LONGEST_RETRY.min(*time_left), Instant::now());
        let outcome = timeout(step, &mut work).await;
        *time_left -= step.min(start.elapsed());
        if let Ok(done) = outcome {
            return Some(done);
        }
    }
    None
}

/// A status with a source, which marks it as not the server's own.
fn lost(why: &str) -> Status {
    Status::from_error(why.into())
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tower::util::BoxCloneService;
    use tower::{BoxError, service_fn};

    use super::*;

    async fn time_to_give_up(client: Client, pace: Duration) -> Duration {
        let request = PlayGameRequest::default();
        let mut game = ResumingGame { client, request, pace, stream: None, started: true };
        let start = Instant::now();
        assert!(matches!(game.next().await, Err(Failure::Overdue(_))));
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn it_gives_up_once_a_move_is_half_a_minute_overdue() {
        let pace = Duration::from_secs(60);
        let absent = BoxCloneService::new(service_fn(|_| ready(Err(BoxError::from("refused")))));
        assert!((29..=30).contains(&time_to_give_up(Client::new(absent), pace).await.as_secs()));
        let mute = BoxCloneService::new(service_fn(|_| pending()));
        assert_eq!(time_to_give_up(Client::new(mute), pace).await.as_secs(), 90);
    }

    #[tokio::test(start_paused = true)]
    async fn a_suspension_uses_up_no_time_and_silence_is_not_the_servers_word() {
        let suspend = async {
            sleep(FIRST_RETRY).await;
            tokio::time::advance(Duration::from_secs(1000)).await;
        };
        let mute = Client::new(BoxCloneService::new(service_fn(|_| pending())));
        let (took, ()) = tokio::join!(time_to_give_up(mute, Duration::ZERO), suspend);
        assert_eq!(took.as_secs(), 1029);
        let blame = crate::cli::remote::failure(&"host:1".parse().unwrap(), &lost("silence"));
        assert!(blame.to_string().starts_with("no answer from host:1: silence"), "{blame}");
    }
}

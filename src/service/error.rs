//! Every way a call can fail, and the status and log line that each becomes.

use std::collections::HashMap;
use std::fmt::Display;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::game::{BeyondLimit, IllegalTake, Player};
use crate::throttle::warn_rarely;

const DOMAIN: &str = "divisorgame.v1";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{field} {problem}")]
    InvalidField { field: String, problem: String },
    #[error(
        "opening[{index}] is illegal: on move {}, {}'s, {why}",
        index + 1,
        Player::on_turn(*index as i64)
    )]
    IllegalMove { index: usize, why: IllegalTake },
    #[error(transparent)]
    BeyondLimit(#[from] BeyondLimit),
    #[error("all {0} slots for games are taken; try again later or on another replica")]
    TooManyStreams(usize),
    #[error("{0} heavy calls are already under way; try again later or on another replica")]
    TooMuchWork(usize),
    #[error("the deadline passed; allow more time, or resume the game after its last move")]
    DeadlinePassed,
    #[error("the server is shutting down; retry or resume on another replica")]
    ShuttingDown,
    #[error("the server failed; this is a bug")]
    Bug(#[from] tokio::task::JoinError),
}

impl Error {
    /// `problem` continues a sentence that starts with the field's name.
    pub fn invalid(field: impl Display, problem: impl Into<String>) -> Self {
        Self::InvalidField { field: field.to_string(), problem: problem.into() }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let mut metadata = HashMap::new();
        let (code, reason, field) = match error {
            Error::InvalidField { field, .. } => {
                (Code::InvalidArgument, "INVALID_FIELD", Some(field))
            }
            Error::IllegalMove { index, .. } => {
                (Code::InvalidArgument, "ILLEGAL_MOVE", Some(format!("opening[{index}]")))
            }
            Error::BeyondLimit(beyond) => {
                metadata.insert("limit".to_owned(), beyond.limit.to_string());
                (Code::OutOfRange, "BEYOND_METHOD_LIMIT", Some("n".to_owned()))
            }
            Error::TooManyStreams(limit) => {
                warn_rarely!(limit, "refusing games: --max-streams is reached");
                (Code::ResourceExhausted, "TOO_MANY_STREAMS", None)
            }
            Error::TooMuchWork(limit) => {
                warn_rarely!(limit, "refusing heavy calls: the queue is full");
                (Code::ResourceExhausted, "TOO_MUCH_WORK", None)
            }
            Error::DeadlinePassed => (Code::DeadlineExceeded, "DEADLINE_PASSED", None),
            Error::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN", None),
            Error::Bug(cause) => {
                tracing::error!(%cause, "a call failed");
                (Code::Internal, "INTERNAL", None)
            }
        };
        let mut details = ErrorDetails::with_error_info(reason, DOMAIN, metadata);
        if let Some(field) = field {
            details.add_bad_request_violation(field, &message);
        }
        Status::with_error_details(code, message, details)
    }
}

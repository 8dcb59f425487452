//! Every way a call can fail, and the status and log line that each becomes.

use std::collections::HashMap;
use std::fmt::Display;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::MAX_REQUEST_BYTES;
use crate::game::{BeyondLimit, IllegalTake, Player};
use crate::throttle::warn_rarely;

const DOMAIN: &str = "divisorgame.v1";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{field} {problem}")]
    InvalidField { field: String, problem: String, limit: Option<String> },
    #[error(
        "opening[{index}] is illegal: on move {}, {}'s, {why}",
        index + 1,
        Player::on_turn(*index as i64)
    )]
    IllegalMove { index: usize, why: IllegalTake },
    #[error(transparent)]
    BeyondLimit(#[from] BeyondLimit),
    #[error("the JSON request cannot be read: {0}")]
    BadJson(String),
    /// With the code that tonic chose, which differs for a compressed request.
    #[error("the request has more than {MAX_REQUEST_BYTES} bytes, as sent or once unpacked")]
    RequestTooLarge(Code),
    #[error("all {0} slots for games are taken; try again later or on another replica")]
    TooManyStreams(usize),
    #[error("{0} heavy calls are already waiting; try again later or on another replica")]
    TooMuchWork(usize),
    #[error(
        "the server's {0} bytes for calls are in use, or the half that one connection may hold; \
         read or cancel open calls, or try again later or on another replica"
    )]
    TooMuchMemory(usize),
    #[error("the deadline passed; allow more time")]
    DeadlinePassed,
    #[error("the deadline passed; allow more time, or resume the game after its last move")]
    DeadlinePassedInGame,
    #[error("the server is shutting down; retry or resume on another replica")]
    ShuttingDown,
    #[error("the server failed; this is a bug")]
    Bug(#[from] tokio::task::JoinError),
}

impl Error {
    /// `problem` continues a sentence that starts with the field's name.
    pub fn invalid(field: impl Display, problem: impl Into<String>) -> Self {
        Self::InvalidField { field: field.to_string(), problem: problem.into(), limit: None }
    }

    pub fn past_limit(field: &str, problem: String, limit: impl Display) -> Self {
        Self::InvalidField { field: field.to_owned(), problem, limit: Some(limit.to_string()) }
    }

    fn kind(&self) -> (Code, &'static str) {
        match self {
            Self::InvalidField { .. } => (Code::InvalidArgument, "INVALID_FIELD"),
            Self::IllegalMove { .. } => (Code::InvalidArgument, "ILLEGAL_MOVE"),
            Self::BadJson(_) => (Code::InvalidArgument, "INVALID_JSON"),
            Self::BeyondLimit(_) => (Code::OutOfRange, "BEYOND_METHOD_LIMIT"),
            Self::RequestTooLarge(code) => (*code, "REQUEST_TOO_LARGE"),
            Self::TooManyStreams(_) => (Code::ResourceExhausted, "TOO_MANY_STREAMS"),
            Self::TooMuchWork(_) => (Code::ResourceExhausted, "TOO_MUCH_WORK"),
            Self::TooMuchMemory(_) => (Code::ResourceExhausted, "TOO_MUCH_MEMORY"),
            Self::DeadlinePassed | Self::DeadlinePassedInGame => {
                (Code::DeadlineExceeded, "DEADLINE_PASSED")
            }
            Self::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
            Self::Bug(_) => (Code::Internal, "INTERNAL"),
        }
    }

    fn field(&self) -> Option<String> {
        match self {
            Self::InvalidField { field, .. } => Some(field.clone()),
            Self::IllegalMove { index, .. } => Some(format!("opening[{index}]")),
            Self::BeyondLimit(_) => Some("n".to_owned()),
            _ => None,
        }
    }

    fn limit(&self) -> Option<String> {
        match self {
            Self::InvalidField { limit, .. } => limit.clone(),
            Self::BeyondLimit(beyond) => Some(beyond.limit.to_string()),
            Self::RequestTooLarge(_) => Some(MAX_REQUEST_BYTES.to_string()),
            Self::TooManyStreams(limit) | Self::TooMuchWork(limit) | Self::TooMuchMemory(limit) => {
                Some(limit.to_string())
            }
            _ => None,
        }
    }

    /// Tells the operator of what is not the caller's mistake.
    fn log(&self) {
        match self {
            Self::TooManyStreams(limit) => {
                warn_rarely!(limit, "refusing games: --max-streams is reached");
            }
            Self::TooMuchWork(limit) => {
                warn_rarely!(limit, "refusing heavy calls: the queue is full")
            }
            Self::TooMuchMemory(limit) => {
                warn_rarely!(limit, "refusing calls: --max-memory is reached")
            }
            Self::Bug(cause) => tracing::error!(%cause, "a call failed"),
            _ => {}
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        error.log();
        let ((code, reason), message) = (error.kind(), error.to_string());
        let metadata = HashMap::from_iter(error.limit().map(|limit| ("limit".to_owned(), limit)));
        let mut details = ErrorDetails::with_error_info(reason, DOMAIN, metadata);
        if let Some(field) = error.field() {
            details.add_bad_request_violation(field, &message);
        }
        Status::with_error_details(code, message, details)
    }
}

//! Every way a call can fail, and the status that each becomes.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::MAX_REQUEST_BYTES;
use crate::game::{BeyondLimit, IllegalTake, Player};
use crate::limits::{Limit, Refusal};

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
    #[error("the request cannot be read: {0}")]
    Unreadable(String),
    #[error("the request has more than {MAX_REQUEST_BYTES} bytes")]
    RequestTooLarge,
    #[error("the request has more than {MAX_REQUEST_BYTES} bytes once it is decompressed")]
    RequestInflatesTooFar,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(
        "the deadline passed; allow more time{}",
        if *can_resume { ", or resume the game after its last move" } else { "" }
    )]
    DeadlinePassed { can_resume: bool },
    #[error("the rest of the request did not arrive within {0:?}")]
    RequestStalled(Duration),
    #[error("the server is shutting down, or closing this connection; connect again, and resume")]
    ShuttingDown,
    #[error("the server failed; this is a bug")]
    Bug,
}

impl Error {
    /// `problem` continues a sentence that starts with the field's name.
    pub fn invalid(field: impl Display, problem: impl Into<String>) -> Self {
        Self::InvalidField { field: field.to_string(), problem: problem.into(), limit: None }
    }

    pub fn past_limit(field: &str, problem: String, limit: impl Display) -> Self {
        Self::InvalidField { field: field.to_owned(), problem, limit: Some(limit.to_string()) }
    }

    pub fn code_and_reason(&self) -> (Code, &'static str) {
        match self {
            Self::InvalidField { .. } => (Code::InvalidArgument, "INVALID_FIELD"),
            Self::IllegalMove { .. } => (Code::InvalidArgument, "ILLEGAL_MOVE"),
            Self::Unreadable(_) => (Code::InvalidArgument, "INVALID_JSON"),
            Self::BeyondLimit(_) => (Code::OutOfRange, "BEYOND_METHOD_LIMIT"),
            Self::RequestTooLarge => (Code::OutOfRange, "REQUEST_TOO_LARGE"),
            Self::RequestInflatesTooFar => (Code::ResourceExhausted, "REQUEST_TOO_LARGE"),
            Self::Refused(Refusal::Streams(_)) => (Code::ResourceExhausted, "TOO_MANY_STREAMS"),
            Self::Refused(Refusal::Work(_)) => (Code::ResourceExhausted, "TOO_MUCH_WORK"),
            Self::Refused(Refusal::Memory(_)) => (Code::ResourceExhausted, "TOO_MUCH_MEMORY"),
            Self::DeadlinePassed { .. } => (Code::DeadlineExceeded, "DEADLINE_PASSED"),
            Self::RequestStalled(_) => (Code::DeadlineExceeded, "REQUEST_STALLED"),
            Self::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
            Self::Bug => (Code::Internal, "INTERNAL"),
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

    fn limit_value(&self) -> Option<String> {
        match self {
            Self::InvalidField { limit, .. } => limit.clone(),
            Self::BeyondLimit(beyond) => Some(beyond.limit.to_string()),
            _ => self.refused_by().map(|(_, value)| value.to_string()),
        }
    }

    /// The limit that refused the call, if one did, and its value.
    pub fn refused_by(&self) -> Option<(Limit, usize)> {
        match *self {
            Self::RequestTooLarge | Self::RequestInflatesTooFar => {
                Some((Limit::RequestSize, MAX_REQUEST_BYTES))
            }
            Self::Refused(Refusal::Streams(value)) => Some((Limit::Streams, value)),
            Self::Refused(Refusal::Work(value)) => Some((Limit::Work, value)),
            Self::Refused(Refusal::Memory(value)) => Some((Limit::Memory, value)),
            Self::InvalidField { .. }
            | Self::IllegalMove { .. }
            | Self::BeyondLimit(_)
            | Self::Unreadable(_)
            | Self::DeadlinePassed { .. }
            | Self::RequestStalled(_)
            | Self::ShuttingDown
            | Self::Bug => None,
        }
    }

    /// The error that `status` was made from.
    pub fn behind(status: &Status) -> Option<&Self> {
        std::error::Error::source(status)?.downcast_ref()
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = error.code_and_reason();
        let message = error.to_string();
        let limit = error.limit_value().map(|value| ("limit".to_owned(), value));
        let mut details = ErrorDetails::with_error_info(reason, DOMAIN, HashMap::from_iter(limit));
        if let Some(field) = error.field() {
            details.add_bad_request_violation(field, &message);
        }
        let mut status = Status::with_error_details(code, message, details);
        status.set_source(Arc::new(error));
        status
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        Error::from(refusal).into()
    }
}

//! The schema's enums, as they are typed on the command line.

use crate::proto;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    Optimal,
    TakeOne,
    TakeLargest,
    Random,
    Lookahead,
}

impl Strategy {
    pub fn number(self) -> i32 {
        i32::from(match self {
            Self::Optimal => proto::Strategy::Optimal,
            Self::TakeOne => proto::Strategy::TakeOne,
            Self::TakeLargest => proto::Strategy::TakeLargest,
            Self::Random => proto::Strategy::Random,
            Self::Lookahead => proto::Strategy::Lookahead,
        })
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Method {
    Table,
    Parity,
    #[value(alias = "memoised-search")]
    MemoizedSearch,
}

impl Method {
    pub fn number(self) -> i32 {
        i32::from(match self {
            Self::Table => proto::SolveMethod::Table,
            Self::Parity => proto::SolveMethod::Parity,
            Self::MemoizedSearch => proto::SolveMethod::MemoizedSearch,
        })
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Side {
    Alice,
    Bob,
}

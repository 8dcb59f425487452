//! The schema's enums, as they are typed on the command line.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::proto;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Strategy {
    Optimal,
    TakeOne,
    TakeLargest,
    Random,
    Lookahead,
    Caller,
}

impl Strategy {
    /// Reads any strategy that the server can play.
    pub fn opponents() -> impl TypedValueParser<Value = Self> {
        let opponents = Self::value_variants().iter().filter(|&&one| one != Self::Caller);
        PossibleValuesParser::new(opponents.filter_map(Self::to_possible_value))
            .try_map(|name| Self::from_str(&name, true))
    }

    pub fn number(self) -> i32 {
        i32::from(match self {
            Self::Optimal => proto::Strategy::Optimal,
            Self::TakeOne => proto::Strategy::TakeOne,
            Self::TakeLargest => proto::Strategy::TakeLargest,
            Self::Random => proto::Strategy::Random,
            Self::Lookahead => proto::Strategy::Lookahead,
            Self::Caller => proto::Strategy::Caller,
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MethodName {
    Table,
    Parity,
    #[value(alias = "memoised-search")]
    MemoizedSearch,
}

impl MethodName {
    pub fn number(self) -> i32 {
        i32::from(match self {
            Self::Table => proto::SolveMethod::Table,
            Self::Parity => proto::SolveMethod::Parity,
            Self::MemoizedSearch => proto::SolveMethod::MemoizedSearch,
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Side {
    Alice,
    Bob,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name as it is typed, and the number, of each value of a schema's enum but "unspecified".
    fn schema_values(name: &str, prefix: &str) -> Vec<(String, i32)> {
        let schema = proto::SCHEMA.get_enum_by_name(&format!("divisorgame.v1.{name}")).unwrap();
        let typed = |name: &str| name.trim_start_matches(prefix).to_lowercase().replace('_', "-");
        let values = schema.values().filter(|value| value.number() != 0);
        values.map(|value| (typed(value.name()), value.number())).collect()
    }

    #[test]
    fn the_command_line_offers_every_strategy_and_method() {
        for (name, number) in schema_values("Strategy", "STRATEGY_") {
            assert_eq!(Strategy::from_str(&name, false).map(Strategy::number), Ok(number));
        }
        for (name, number) in schema_values("SolveMethod", "SOLVE_METHOD_") {
            assert_eq!(MethodName::from_str(&name, false).map(MethodName::number), Ok(number));
        }
    }

    #[test]
    fn the_page_offers_every_strategy() {
        let setup = include_str!("../../web/setup.js");
        for (name, _) in schema_values("Strategy", "STRATEGY_") {
            let name = name.replace("caller", "you");
            assert!(
                setup.contains(&format!("[\"{name}\", ")),
                "SIDES in web/setup.js lacks {name}"
            );
        }
    }
}

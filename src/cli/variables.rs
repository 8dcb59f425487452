//! The `DIVISOR_GAME_*` variables, as templates and env files write them.
//!
//! clap would take their values verbatim, so they are cleaned here and passed to it as arguments.

use std::ffi::{OsStr, OsString};

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Command};

/// A variable's value without the spaces and quotes around it. Empty text and a template's nil
/// count as unset.
pub fn read(name: impl AsRef<OsStr>) -> Option<String> {
    let value = std::env::var_os(name)?;
    let value = value.to_string_lossy();
    let value = value.trim();
    let unquoted =
        ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
    match unquoted.unwrap_or(value).trim() {
        "" | "<nil>" | "<no value>" | "null" => None,
        value => Some(value.to_owned()),
    }
}

/// The argument that `flag`'s variable stands for, unless `args` have that flag already.
pub fn as_argument(flag: &Arg, args: &[OsString]) -> Option<OsString> {
    let name = flag.get_env()?;
    let long = format!("--{}", flag.get_long()?);
    if args.iter().any(|arg| arg.to_string_lossy().split('=').next() == Some(&long)) {
        return None;
    }
    let value = match read(name) {
        Some(value) => value,
        // clap refuses the empty path, so a template's gap cannot turn TLS off.
        None if long.starts_with("--tls-") && std::env::var_os(name).is_some() => String::new(),
        None => return None,
    };
    Some(format!("{long}={value}").into())
}

/// Adds a tip to `error` if the value that it refuses came from a variable.
pub fn blame(mut error: clap::Error, command: &Command, args: &[OsString]) -> clap::Error {
    let refused = error.get(ContextKind::InvalidArg);
    let variable = command
        .get_arguments()
        .find(|flag| refused == Some(&ContextValue::String(flag.to_string())))
        .filter(|flag| as_argument(flag, args).is_some())
        .and_then(Arg::get_env);
    if let Some(name) = variable {
        let tip = format!("the value comes from {}", name.display());
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// A mistyped name would leave its setting off without a word, mutual TLS for one.
pub fn warn_of_unknown(command: &Command) {
    for (variable, _) in std::env::vars_os() {
        let name = variable.to_string_lossy();
        let is_known = command.get_arguments().any(|flag| flag.get_env() == Some(&variable));
        // Kubernetes sets these in every pod beside a Service whose name begins like ours.
        let is_service_link = name.contains("_PORT") || name.ends_with("_SERVICE_HOST");
        if name.starts_with("DIVISOR_GAME_") && !is_known && !is_service_link {
            tracing::warn!(?variable, "ignoring a variable that names no flag");
        }
    }
}

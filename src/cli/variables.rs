//! The `DIVISOR_GAME_*` variables, as templates and env files write them.
//!
//! clap would take their values verbatim, and name only the flag in an error. So they are
//! cleaned here, and passed to it as arguments.

use std::ffi::OsString;

use clap::Command;

const PREFIX: &str = "DIVISOR_GAME_";

/// Those that stand in for a flag.
#[derive(Default)]
pub struct Variables(Vec<Variable>);

struct Variable {
    name: String,
    flag: String,
    value: String,
}

impl Variables {
    /// Those of `command`'s flags that `args` leave out.
    pub fn read(command: &Command, args: &[OsString]) -> Self {
        let read = |arg: &clap::Arg| {
            let (name, flag) = (arg.get_env()?.to_str()?, format!("--{}", arg.get_long()?));
            let value = clean(&std::env::var_os(name)?.to_string_lossy()).to_owned();
            let is_given =
                args.iter().any(|arg| arg.to_string_lossy().split('=').next() == Some(&flag));
            // An empty TLS variable goes on to be refused, so that TLS is never off by accident.
            let is_set = !value.is_empty() || flag.starts_with("--tls-");
            (is_set && !is_given).then(|| Variable { name: name.to_owned(), flag, value })
        };
        Self(command.get_arguments().filter_map(read).collect())
    }

    pub fn as_args(&self) -> impl Iterator<Item = OsString> {
        self.0.iter().map(|Variable { flag, value, .. }| format!("{flag}={value}").into())
    }

    /// Says which variables are behind the flags, files and addresses that `problem` names.
    pub fn blame(&self, problem: &str) -> String {
        let named = self.0.iter().filter(|Variable { flag, value, .. }| {
            let is_quoted =
                problem.contains(&format!("{value:?}")) || problem.contains(&format!(" {value}:"));
            let lacks_partner =
                flag.starts_with("--tls-") && problem.contains("required arguments");
            is_quoted || lacks_partner || problem.contains(&format!("'{flag} "))
        });
        named.map(|Variable { name, flag, .. }| format!("; {flag} comes from {name}")).collect()
    }
}

/// A value without the spaces, line ends and quotes around it, and empty if it is a template's nil.
pub fn clean(value: &str) -> &str {
    let value = value.trim();
    let unquoted =
        ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
    match unquoted.unwrap_or(value).trim() {
        "<nil>" | "<no value>" | "null" => "",
        value => value,
    }
}

/// A mistyped name would leave its setting off without a word, mutual TLS for one.
pub fn warn_of_unknown(command: &Command) {
    for (variable, value) in std::env::vars_os() {
        let Some(name) = variable.to_str().filter(|name| name.starts_with(PREFIX)) else {
            continue;
        };
        // What Kubernetes sets in every pod beside a Service whose name begins like ours.
        let is_link = name.contains("_SERVICE_HOST")
            || name.contains("_SERVICE_PORT")
            || (name.contains("_PORT_") && ["_TCP", "_UDP"].iter().any(|kind| name.contains(kind)))
            || (name.ends_with("_PORT") && value.to_string_lossy().contains("://"));
        if !is_link && command.get_arguments().all(|flag| flag.get_env() != Some(&variable)) {
            let hint = if name.ends_with("_PORT") {
                "; the port is part of DIVISOR_GAME_LISTEN"
            } else {
                ""
            };
            tracing::warn!(?variable, "ignoring a variable that names no flag{hint}");
        }
    }
}

//! Flags and variables, as templates and env files write them.

#[cfg(unix)]
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::*;
use crate::raw::http1;

fn with(variables: &[(&str, &str)]) -> tokio::process::Command {
    let mut command = program(BINARY);
    command.envs(variables.iter().map(|(name, value)| (format!("DIVISOR_GAME_{name}"), value)));
    command
}

#[tokio::test]
async fn a_command_reads_its_table_limit_as_the_server_does() {
    let csv = run("solve 1000 1001 --table-limit 1e+03 --csv").await.success();
    assert!(csv.contains(",125,33,3,SOLVE_METHOD_TABLE") && csv.contains("SOLVE_METHOD_PARITY"));
}

#[tokio::test]
async fn what_a_template_does_to_a_value_does_not_matter() {
    for limit in ["1.5e+04", "15000.0", "\"15000\"", " '15000'\r", "15000\n", "15E3"] {
        let mut server = Server::spawn(&mut with(&[
            ("TABLE_LIMIT", limit),
            ("METRICS_LISTEN", ""),
            ("MAX_STREAMS", "\"\""),
            ("KEEPALIVE", "<nil>"),
            ("MAX_MEMORY", "5.36870912e+08"),
            ("LOG_FORMAT", "JSON "),
            ("ALLOW_ORIGIN", "[https://a.example https://b.example,]"),
        ]))
        .await;
        assert!(server.log_line("built the table").await.contains("\"limit\":15000,"), "{limit}");
        let (head, _) =
            http1(server.address, "OPTIONS /", &["origin: https://b.example"], b"").await;
        assert!(head.contains("allow-origin: https://b.example"));
    }
}

#[tokio::test]
async fn a_flag_overrides_its_variable() {
    let server = Server::spawn(with(&[("MAX_STREAMS", "nonsense")]).arg("--max-streams=1")).await;
    server.assert_free_slots(1).await;
}

#[tokio::test]
async fn an_error_names_its_variable_in_either_format() {
    for variables in [
        &[("TABLE_LIMIT", "1.000")][..],
        &[("TABLE_LIMIT", "1.5e+00")],
        &[("TLS_CERT", ""), ("TLS_KEY", "")],
        &[("TLS_CLIENT_CA", "<nil>"), ("TLS_CERT", "cert.pem"), ("TLS_KEY", "key.pem")],
    ] {
        let name = format!("comes from DIVISOR_GAME_{}", variables[0].0);
        let mut command = with(variables);
        command.env("DIVISOR_GAME_LISTEN", "127.0.0.1:0");
        Exit::of(command.spawn().unwrap()).await.assert_failure(2, &["error: ", &name]);
        let exit = Exit::of(command.args(["--log-format", "json"]).spawn().unwrap()).await;
        exit.assert_failure(2, &[&name]);
        assert_eq!(exit.stderr.parse::<Value>().unwrap()["level"], "ERROR");
    }
}

#[tokio::test]
async fn a_bad_flag_is_not_blamed_on_a_variable() {
    for variable in [("SHUTDOWN_GRACE", "0"), ("MAX_STREAMS", "5")] {
        let child = with(&[variable]).args(["serve", "--max-streams", "0"]).spawn().unwrap();
        let exit = Exit::of(child).await;
        exit.assert_failure(2, &["--max-streams", "too small"]);
        assert!(!exit.stderr.contains("DIVISOR_GAME_"), "{exit:?}");
    }
}

#[tokio::test]
async fn a_tls_variable_is_refused_without_its_partners() {
    let variables = [("TLS_CLIENT_CA", "ca.pem"), ("LISTEN", "127.0.0.1:0")];
    Exit::of(with(&variables).spawn().unwrap()).await.assert_failure(2, &["--tls-cert"]);
}

#[tokio::test]
async fn help_and_version_work_after_a_flag() {
    assert!(run("--table-limit 1000 --help").await.success().contains("DIVISOR_GAME_LISTEN"));
    assert!(run("--table-limit 1000 -V").await.success().contains(env!("CARGO_PKG_VERSION")));
}

#[cfg(unix)]
#[tokio::test]
async fn a_mistyped_variable_gets_a_warning_and_those_of_kubernetes_do_not() {
    let link = "tcp://127.0.0.1:9090";
    let injected = ["PORT", "PORT_50051_TCP_ADDR", "METRICS_PORT", "METRICS_SERVICE_PORT_HTTP"];
    for (variables, warnings) in [
        (injected.map(|name| (name, link)).to_vec(), 0),
        (vec![("TLS_CLIENTCA", "x"), ("SERVICE_NAME", "x")], 2),
    ] {
        let log = Server::spawn(&mut with(&variables)).await.stop(Signal::SIGTERM).await.stderr;
        assert_eq!(log.matches("names no flag").count(), warnings, "{log}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_limit_on_open_files_is_raised_to_fit_or_warned_of() {
    for (ulimit, is_raised) in [("-Sn 100", true), ("-n 300", false)] {
        let script = format!("ulimit {ulimit}; exec \"$0\" --max-connections 300");
        let server = Server::spawn(program("/bin/sh").args(["-c", &script, BINARY])).await;
        let limits =
            std::fs::read_to_string(format!("/proc/{}/limits", server.child.id().unwrap()));
        let soft = limits
            .unwrap()
            .split_once("open files")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .to_owned();
        assert_eq!(soft.parse::<u64>().unwrap() > 300, is_raised);
        let log = server.stop(Signal::SIGTERM).await.stderr;
        assert_eq!(log.contains("raise the limit on open files"), !is_raised);
    }
}

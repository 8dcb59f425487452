//! What `serve` does before its first call, and what it offers beside the game.

#[cfg(unix)]
use nix::sys::signal::Signal;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::harness::*;

#[cfg(unix)]
#[tokio::test]
async fn without_arguments_it_serves_until_interrupted() {
    let server = Server::spawn(&mut program(BINARY)).await;
    let answer = server.client().await.solve(solve(1000)).await.unwrap();
    assert_eq!(answer.get_ref().game_length, Some(33));
    assert_eq!(server.stop(Signal::SIGINT).await.success(), "", "only the ready line is printed");
}

#[tokio::test]
async fn the_wildcard_of_ipv6_takes_either_family() {
    let mut server = Server::start("--listen [::]:0 --metrics-listen [::]:0").await;
    let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    for port in [server.metrics_address().await.port(), server.address.port()] {
        for host in ["127.0.0.1"].into_iter().chain(has_ipv6.then_some("[::1]")) {
            let address = format!("{host}:{port}").parse().unwrap();
            assert!(crate::raw::http1(address, "GET /healthz", &[], b"").await.0.contains(" 200 "));
        }
    }
}

#[tokio::test]
async fn a_taken_port_fails_before_the_table_is_built() {
    let server = Server::start("").await;
    let address = server.address.to_string();
    let exit = run(&format!("serve --listen {address} --table-limit 2147483647")).await;
    let in_use = std::net::TcpListener::bind(&address).unwrap_err().to_string();
    exit.assert_failure(1, &[&address, &in_use]);
    assert!(!exit.stderr.contains("the table"), "{exit:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_table_that_does_not_fit_is_an_error_with_its_size() {
    let script = "ulimit -v 1000000; exec \"$0\" serve --listen 127.0.0.1:0 --table-limit 2e9";
    let exit = Exit::of(program("/bin/sh").args(["-c", script, BINARY]).spawn().unwrap()).await;
    exit.assert_failure(1, &["cannot allocate 2000000001 bytes"]);
}

#[tokio::test]
async fn bad_flags_are_usage_errors() {
    for (flags, phrase) in [
        ("--table-limit 0", "from 1 to 2147483647"),
        ("--table-limit 2^31", "from 1 to 2147483647"),
        ("--max-streams 0", "too small"),
        ("--threads 0", "from 1 to 4096"),
        ("--max-memory 512", "from 16MiB"),
        ("--max-memory lots", "like 512MiB"),
        ("--keepalive 0s", "from 1ms to 1day"),
        ("--allow-origin *", "not one origin"),
        ("--allow-origin https://example.com/page", "not one origin"),
        ("--tls-client-ca ca.pem", "--tls-cert"),
        ("--tls-cert cert.pem", "--tls-key"),
        ("--listen 50051", "like 127.0.0.1:50051"),
    ] {
        run(flags).await.assert_failure(2, &[phrase]);
        run(&format!("serve {flags}")).await.assert_failure(2, &[phrase]);
    }
}

#[tokio::test]
async fn health_answers_for_the_server_and_the_service() {
    let server = Server::start("").await;
    let mut health = HealthClient::new(server.channel().await);
    for service in ["", SERVICE] {
        let answer = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(answer.get_ref().status(), ServingStatus::Serving);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn threads_follow_the_flag_or_else_the_cores_and_the_budget() {
    let cores = std::thread::available_parallelism().unwrap().get();
    for (flags, expected) in [("--threads 5", 5), ("--max-memory 64MiB", 1), ("", cores.min(6))] {
        let server = Server::start(flags).await;
        let count = |name: &str| {
            let threads = std::fs::read_dir(format!("/proc/{}/task", server.child.id().unwrap()));
            let name_of =
                |thread: std::fs::DirEntry| std::fs::read(thread.path().join("comm")).ok();
            let names = threads.unwrap().filter_map(|thread| name_of(thread.ok()?));
            names.filter(|found| found.trim_ascii() == name.as_bytes()).count()
        };
        eventually(async || ([count("worker"), count("pool")] == [expected; 2]).then_some(()))
            .await;
    }
}

#[tokio::test]
async fn a_thread_that_cannot_be_started_is_an_error() {
    for args in ["serve --listen 127.0.0.1:0", "solve 4"] {
        // No system has room for a stack of this size.
        let mut command = program(BINARY);
        command.args(args.split(' ')).env("RUST_MIN_STACK", (1_u64 << 60).to_string());
        Exit::of(command.spawn().unwrap()).await.assert_failure(1, &["error: cannot start"]);
    }
}

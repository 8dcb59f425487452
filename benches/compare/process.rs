//! Servers as child processes, and what they use.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, ensure};
use tonic::transport::{Certificate, Channel, ClientTlsConfig};

use crate::proto::divisor_game_service_client::DivisorGameServiceClient;
use crate::raw::SERVICE;

pub type Client = DivisorGameServiceClient<Channel>;

/// Killed on drop.
pub struct Server {
    pub name: &'static str,
    pub address: SocketAddr,
    /// Its certificate, if it speaks TLS.
    certificate: Option<String>,
    /// The size of the file that it answers with, if it knows no gRPC.
    pub file_size: Option<usize>,
    child: Child,
}

impl Server {
    /// The shipped binary, or the one in `$BINARY`.
    pub fn binary() -> String {
        std::env::var("BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_divisor-game").to_owned())
    }

    /// That binary, and the one in `$BASELINE` if there is one, each with a label.
    pub fn builds() -> Vec<(&'static str, String)> {
        let baseline = std::env::var("BASELINE").ok().map(|binary| ("baseline", binary));
        [("ours", Self::binary())].into_iter().chain(baseline).collect()
    }

    pub fn ours(name: &'static str, flags: &[&str]) -> anyhow::Result<Self> {
        Self::of(&Self::binary(), name, flags)
    }

    /// A build of ours, with its defaults but for `flags` and a free port.
    pub fn of(binary: &str, name: &'static str, flags: &[&str]) -> anyhow::Result<Self> {
        let mut command = Command::new(binary);
        command.env_clear().args(["serve", "--listen", "127.0.0.1:0"]).args(flags);
        Self::start(name, &mut command)
    }

    pub fn with_tls(binary: &str) -> anyhow::Result<Self> {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        // A file for each build, since a server would reload one that another has overwritten.
        let key = crc32fast::hash(binary.as_bytes());
        let pem = &format!("{}/identity-{key}.pem", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(pem, made.cert.pem() + &made.signing_key.serialize_pem())?;
        let mut server = Self::of(binary, "ours, TLS", &["--tls-cert", pem, "--tls-key", pem])?;
        server.certificate = Some(made.cert.pem());
        Ok(server)
    }

    /// Answers `Solve` with a file of an answer's size. It does no gRPC and no work.
    pub fn nghttpd() -> anyhow::Result<Self> {
        let (root, answer) = (env!("CARGO_TARGET_TMPDIR"), [0; 24]);
        std::fs::create_dir_all(format!("{root}/{SERVICE}"))?;
        std::fs::write(format!("{root}/{SERVICE}/Solve"), answer)?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = Command::new("nghttpd");
        command.args(["--no-tls", "-a127.0.0.1", "-d", root, &address.port().to_string()]);
        let child = command.spawn().context("cannot run nghttpd")?;
        Ok(Self {
            name: "nghttpd",
            address,
            certificate: None,
            file_size: Some(answer.len()),
            child,
        })
    }

    pub fn bare_tonic() -> anyhow::Result<Self> {
        Self::start("bare tonic", Command::new(std::env::current_exe()?).arg("bare-tonic"))
    }

    /// Our service on tonic's server. On Unix, `cargo run` becomes the program that it has built.
    pub fn on_tonic(name: &'static str, layout: &str) -> anyhow::Result<Self> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--release", "--example", "on_tonic", layout]);
        Self::start(name, cargo.current_dir(env!("CARGO_MANIFEST_DIR")))
    }

    pub fn bare_go() -> anyhow::Result<Self> {
        let binary = concat!(env!("CARGO_TARGET_TMPDIR"), "/bare-go");
        for args in [&["generate"][..], &["build", "-o", binary]] {
            let mut go = Command::new("go");
            go.args(args).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/bare-go"));
            ensure!(go.status().context("cannot run go")?.success(), "go {} failed", args[0]);
        }
        Self::start("bare grpc-go", &mut Command::new(binary))
    }

    fn start(name: &'static str, command: &mut Command) -> anyhow::Result<Self> {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.take().context("no stdout")?).read_line(&mut line)?;
        let address =
            line.strip_prefix("listening on ").with_context(|| format!("{name} did not start"))?;
        Ok(Self {
            name,
            address: address.trim().parse()?,
            certificate: None,
            file_size: None,
            child,
        })
    }

    pub fn url(&self) -> String {
        format!("http{}://{}", if self.certificate.is_some() { "s" } else { "" }, self.address)
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        // grpc-go sends a frame for each move, and h2 bears small frames in step with this window.
        let mut endpoint =
            Channel::from_shared(self.url())?.initial_connection_window_size(1 << 30);
        if let Some(pem) = &self.certificate {
            endpoint = endpoint
                .tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))?;
        }
        Ok(Client::new(endpoint.connect().await?))
    }

    /// User and system time, over all threads.
    #[cfg(target_os = "linux")]
    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        use nix::time::ClockId;
        use nix::unistd::Pid;

        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.child.id() as i32))?;
        Ok(std::time::Duration::from(clock.now()?).as_secs_f64())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        anyhow::bail!("measuring a server needs Linux")
    }

    /// `VmRSS` is resident memory, and `VmHWM` its peak.
    pub fn megabytes(&self, field: &str) -> anyhow::Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
        Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

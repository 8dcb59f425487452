//! Drives a server with nghttp2's `h2load`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use prost::Message;
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::process::{Client, Server};
use crate::proto::{BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveRequest};
use crate::raw::{SERVICE, framed, http1};
use crate::report::quantile;

#[derive(Clone)]
pub enum Call {
    Solve(SolveRequest),
    /// `Solve` in Connect, with this codec and message.
    Connect(&'static str, Vec<u8>),
    Play(PlayGameRequest),
    List(ListMovesRequest),
    Batch(BatchSolveRequest),
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub calls: usize,
    pub connections: usize,
    pub open_on_each: usize,
}

/// Rates count answers, moves or numbers. Latencies are of whole calls, in microseconds.
#[derive(Clone, Copy)]
pub struct Run {
    pub per_cpu_second: f64,
    pub per_second: f64,
    pub p50: f64,
    pub p99: f64,
}

impl Call {
    /// An `h2load` command that makes this call. It reads the returned file.
    pub fn command(
        &self,
        server: &Server,
        shape: Shape,
    ) -> anyhow::Result<(Command, NamedTempFile)> {
        let (method, kind, request) = match self {
            Self::Solve(request) => ("Solve", "grpc", framed(request)),
            Self::Connect(codec, request) => ("Solve", *codec, request.clone()),
            Self::Play(request) => ("PlayGame", "grpc", framed(request)),
            Self::List(request) => ("ListMoves", "grpc", framed(request)),
            Self::Batch(request) => ("BatchSolve", "grpc", framed(request)),
        };
        let mut body = NamedTempFile::new()?;
        body.write_all(&request)?;
        let mut command = Command::new("h2load");
        command
            .kill_on_drop(true)
            .args([
                format!("-n{}", shape.calls),
                format!("-c{}", shape.connections),
                format!("-m{}", shape.open_on_each),
            ])
            .args([&format!("-Hcontent-type: application/{kind}"), "-Hte: trailers", "-d"])
            .arg(body.path())
            .arg(format!("{}/{SERVICE}/{method}", server.url()));
        Ok((command, body))
    }

    /// Makes the call once with a real client, which checks its status. Returns the
    /// answer's units of work and its bytes.
    pub async fn probe(&self, server: &Server) -> anyhow::Result<(usize, usize)> {
        if let Some(bytes) = server.file_size {
            return Ok((1, bytes));
        }
        let Self::Connect(codec, request) = self else {
            return self.make(&mut server.client().await?).await;
        };
        let call = format!("POST /{SERVICE}/Solve");
        let kind = format!("content-type: application/{codec}");
        let (head, answer) = http1(server.address, &call, &[&kind], request).await;
        ensure!(head.contains(" 200 "), "{head}");
        Ok((1, answer.len()))
    }

    /// [`Self::probe`], for a call in gRPC.
    pub async fn make(&self, client: &mut Client) -> anyhow::Result<(usize, usize)> {
        Ok(match self.clone() {
            Self::Connect(..) => bail!("the client speaks only gRPC"),
            Self::Solve(request) => (1, 5 + client.solve(request).await?.get_ref().encoded_len()),
            Self::List(request) => {
                (1, 5 + client.list_moves(request).await?.get_ref().encoded_len())
            }
            Self::Batch(request) => {
                let answer = client.batch_solve(request).await?.into_inner();
                (answer.results.len(), 5 + answer.encoded_len())
            }
            Self::Play(request) => {
                let mut stream = client.play_game(request).await?.into_inner();
                let (mut events, mut bytes) = (0, 0);
                while let Some(event) = stream.message().await? {
                    (events, bytes) = (events + 1, bytes + 5 + event.encoded_len());
                }
                (events - 2, bytes)
            }
        })
    }

    pub async fn run(&self, server: &Server, shape: Shape) -> anyhow::Result<Run> {
        let (units, bytes) = self.probe(server).await?;
        let log = NamedTempFile::new()?;
        let (mut command, _body) = self.command(server, shape)?;
        command.arg("--log-file").arg(log.path());

        let (cpu, start) = (server.cpu_seconds()?, Instant::now());
        let output =
            String::from_utf8(command.output().await.context("cannot run h2load")?.stdout)?;
        let (seconds, cpu) = (start.elapsed().as_secs_f64(), server.cpu_seconds()? - cpu);

        // h2load does not read grpc-status, but a failed call lacks some of the answer's bytes.
        let whole =
            [format!(" {} succeeded", shape.calls), format!("({}) data", shape.calls * bytes)];
        ensure!(
            whole.iter().all(|phrase| output.contains(phrase)),
            "calls to {} failed:\n{output}",
            server.name
        );
        let log = std::fs::read_to_string(log)?;
        let latencies: Vec<f64> =
            log.lines().filter_map(|line| line.split('\t').nth(2)?.parse().ok()).collect();
        let work = (units * shape.calls) as f64;
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(latencies.clone(), share));
        Ok(Run { per_cpu_second: work / cpu, per_second: work / seconds, p50, p99 })
    }
}

//! An overload that lasts: one channel offers more heavy work than the server can do, at a steady
//! rate, and gives each call up after a time. With `$BASELINE`, that build is measured too.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::{interval, sleep, timeout};
use tonic::Request;

use crate::calls::{advice, far_batch};
use crate::process::{Client, Server};
use crate::report::Report;
use crate::report::Target::AtLeast;

const ALONE: Duration = Duration::from_secs(4);
/// Long enough for the queue to grow until its oldest calls are given up.
const WARM_UP: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Load {
    Batches,
    Lookahead,
}

/// How a caller gives up. Either way it resets its stream.
#[derive(Clone, Copy, Debug, PartialEq)]
enum GivesUp {
    ByDeadline,
    ByCancelling,
}

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    let mut servers = vec![(Server::on_tonic("on tonic", "default")?, GivesUp::ByDeadline)];
    for (label, binary) in Server::builds() {
        for gives_up in [GivesUp::ByDeadline, GivesUp::ByCancelling] {
            servers.push((Server::of(&binary, label, &[])?, gives_up));
        }
    }
    for (name, load, times_capacity, patience) in [
        ("Batches at 3 times capacity", Load::Batches, 3.0, 12),
        ("Lookahead at twice capacity", Load::Lookahead, 2.0, 80),
    ] {
        for (server, gives_up) in &servers {
            let alone = load.alone(server).await?;
            let cores = std::thread::available_parallelism()?.get() as f64;
            let gap = alone.div_f64(cores * times_capacity);
            let offered = load.offered(server, gap, alone * patience, *gives_up).await?;
            let name = format!("{name}, over a lone caller: {}, {gives_up:?}", server.name);
            report.add(name, [offered * alone.as_secs_f64()], AtLeast(0.8));
        }
    }
    Ok(())
}

impl Load {
    async fn call(self, mut client: Client, deadline: Option<Duration>) -> tonic::Result<()> {
        fn request<T>(message: T, deadline: Option<Duration>) -> Request<T> {
            let mut request = Request::new(message);
            deadline.inspect(|&deadline| request.set_timeout(deadline));
            request
        }
        match self {
            Self::Batches => client.batch_solve(request(far_batch(1000), deadline)).await.map(drop),
            Self::Lookahead => client.solve(request(advice(), deadline)).await.map(drop),
        }
    }

    /// The server's CPU time for each call of a lone caller, who waits for every answer.
    async fn alone(self, server: &Server) -> anyhow::Result<Duration> {
        let client = server.client().await?;
        let (start, cpu, mut calls) = (Instant::now(), server.cpu_seconds()?, 0);
        while start.elapsed() < ALONE {
            self.call(client.clone(), None).await?;
            calls += 1;
        }
        Ok(Duration::from_secs_f64(server.cpu_seconds()? - cpu) / calls)
    }

    /// Makes a call after each `gap`. Returns the answers for each second of the server's CPU time.
    async fn offered(
        self,
        server: &Server,
        gap: Duration,
        patience: Duration,
        gives_up: GivesUp,
    ) -> anyhow::Result<f64> {
        let (client, answers) = (server.client().await?, Arc::new(AtomicUsize::new(0)));
        let deadline = (gives_up == GivesUp::ByDeadline).then_some(patience);
        let offer = async {
            let (mut ticks, mut calls) = (interval(gap), JoinSet::new());
            loop {
                ticks.tick().await;
                let call = timeout(patience, self.call(client.clone(), deadline));
                let answers = Arc::clone(&answers);
                calls.spawn(async move {
                    if let Ok(Ok(())) = call.await {
                        answers.fetch_add(1, Relaxed);
                    }
                });
            }
        };
        let count = async {
            sleep(WARM_UP).await;
            let (cpu, before) = (server.cpu_seconds()?, answers.load(Relaxed));
            sleep(MEASURED).await;
            Ok((answers.load(Relaxed) - before) as f64 / (server.cpu_seconds()? - cpu))
        };
        tokio::select! {
            rate = count => rate,
            never = offer => never,
        }
    }
}

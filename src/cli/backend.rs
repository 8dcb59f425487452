//! The generated client, in front of a running server or of the service in this process.

use anyhow::{anyhow, ensure};
use http::{Request, Response, Uri};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::util::BoxCloneService;
use tower::{BoxError, ServiceExt};

use super::BadUsage;
use super::output::printable;
use super::progress::Progress;
use super::remote::{self, Remote};
use crate::game::Table;
use crate::proto::{DivisorGameServiceClient, DivisorGameServiceServer, SolveRequest};
use crate::service::GameService;
use crate::{thread, typed};

pub type Client =
    DivisorGameServiceClient<BoxCloneService<Request<Body>, Response<Body>, BoxError>>;

#[derive(clap::Args)]
pub struct Where {
    /// Without --server, the last board whose game length is known [default: 1e7]
    #[arg(long, value_name = "N", conflicts_with = "server", allow_negative_numbers = true)]
    #[arg(value_parser = typed::table_limit)]
    table_limit: Option<u32>,
    #[command(flatten)]
    remote: Remote,
}

pub enum Backend {
    Remote {
        server: Uri,
        client: Client,
    },
    /// Its table is `built` only as far as it is needed.
    Local {
        limit: u32,
        built: u32,
        client: Client,
    },
}

impl Backend {
    pub async fn open(Where { table_limit, remote }: &Where) -> anyhow::Result<Self> {
        let Some(server) = remote.server.clone() else {
            ensure!(!remote.has_tls_flags(), BadUsage("TLS flags need --server".to_owned()));
            return Self::local(table_limit.unwrap_or(Table::DEFAULT_LIMIT), 1).await;
        };
        let channel = remote.connect(&server).await?;
        let client = Client::new(BoxCloneService::new(channel.map_err(BoxError::from)));
        Ok(Self::Remote { server, client })
    }

    async fn local(limit: u32, built: u32) -> anyhow::Result<Self> {
        // On a thread of its own, so that `play` can be interrupted meanwhile.
        let service = thread::run(move || {
            let progress = Progress::new("Building the table", Some(built.into()));
            GameService::with_progress(built, |done| progress.set(done as u64))
        });
        let server = DivisorGameServiceServer::new(service.await??);
        let server = ServiceExt::<Request<Body>>::map_err(server, BoxError::from);
        Ok(Self::Local { limit, built, client: Client::new(BoxCloneService::new(server)) })
    }

    /// A client that knows the lengths up to `reach` as far as a server with our limit does.
    pub async fn client(&mut self, reach: i64) -> anyhow::Result<Client> {
        if let Self::Local { limit, built, .. } = *self
            && let needed = reach.min(limit.into()) as u32
            && built < needed
        {
            // Large steps, so that a rising range spends little on tables that it outgrows.
            *self = Self::local(limit, built.saturating_mul(16).clamp(needed, limit)).await?;
        }
        let (Self::Remote { client, .. } | Self::Local { client, .. }) = self;
        Ok(client.clone())
    }

    pub async fn is_past_table(&self, n: i64) -> anyhow::Result<bool> {
        match self {
            Self::Local { limit, .. } => Ok(n > i64::from(*limit)),
            Self::Remote { client, .. } => {
                let answer = client.clone().solve(SolveRequest { n, ..Default::default() }).await;
                Ok(answer.map_err(|status| self.failure(status))?.get_ref().game_length.is_none())
            }
        }
    }

    /// Tells the user what `caveat` holds past the table, and how to get a longer one.
    pub fn table_note(&self, caveat: &str) -> String {
        let note = format!("Past the table, {caveat}.");
        match self.table_advice() {
            Some(advice) => format!("{note}\n{advice}"),
            None => note,
        }
    }

    /// How to get a longer table, if that is up to the user.
    pub fn table_advice(&self) -> Option<String> {
        let Self::Local { limit, .. } = self else { return None };
        let most = Table::MAX_LIMIT;
        (*limit < most).then(|| format!("--table-limit is {limit}, and may be up to {most}."))
    }

    /// What to tell the user about a failed call.
    pub fn failure(&self, status: Status) -> anyhow::Error {
        let message = printable(status.message());
        match (status.code(), self) {
            (Code::InvalidArgument | Code::OutOfRange, _) => BadUsage(message).into(),
            (_, Self::Remote { server, .. }) => remote::failure(server, &status),
            (_, Self::Local { .. }) => anyhow!(message),
        }
    }
}

//! The generated client, in front of a running server or of the service in this process.

use anyhow::{anyhow, ensure};
use http::{Request, Response, Uri};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::util::BoxCloneService;
use tower::{BoxError, ServiceExt};

use super::BadUsage;
use super::output::printable;
use super::remote::{self, Remote};
use crate::game::Table;
use crate::proto::{DivisorGameServiceClient, DivisorGameServiceServer};
use crate::service::limits::Limits;
use crate::service::{Caller, GameService, Shared};

pub type Client =
    DivisorGameServiceClient<BoxCloneService<Request<Body>, Response<Body>, BoxError>>;

pub enum Backend {
    Remote { server: Uri, client: Client },
    Local { limit: u32, client: Client },
}

impl Backend {
    pub async fn open(remote: &Remote) -> anyhow::Result<Self> {
        let Some(server) = remote.server.clone() else {
            ensure!(!remote.has_tls_flags(), BadUsage("TLS flags need --server".to_owned()));
            return Self::local(1);
        };
        let channel = remote.connect(&server).await?;
        let client = Client::new(BoxCloneService::new(channel.map_err(BoxError::from)));
        Ok(Self::Remote { server, client })
    }

    fn local(limit: u32) -> anyhow::Result<Self> {
        let shared = Shared::new(Table::build(limit, |_| ())?, Limits::new(usize::MAX, 1));
        let share = shared.limits.share();
        let server = DivisorGameServiceServer::new(GameService(shared))
            .map_request(move |mut request: Request<Body>| {
                request.extensions_mut().insert(Caller::new(&share));
                request
            })
            .map_err(BoxError::from);
        Ok(Self::Local { limit, client: Client::new(BoxCloneService::new(server)) })
    }

    /// A client that knows the lengths up to `reach` as far as a default server does.
    pub fn client(&mut self, reach: i64) -> anyhow::Result<Client> {
        let needed = reach.min(Table::DEFAULT_LIMIT.into()) as u32;
        if let Self::Local { limit, .. } = *self
            && limit < needed
        {
            // Large steps, so that a rising range spends little on tables that it outgrows.
            *self = Self::local((limit * 16).clamp(needed, Table::DEFAULT_LIMIT))?;
        }
        let (Self::Remote { client, .. } | Self::Local { client, .. }) = self;
        Ok(client.clone())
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

/// The reach needed to rank the moves from `n`. No move takes more than half, so far
/// past the default table none of them lands in it.
pub fn reach_of_moves(n: i64) -> i64 {
    if n - n / 2 > Table::DEFAULT_LIMIT.into() { 1 } else { n }
}

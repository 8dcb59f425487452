//! `health`

use std::io::{self, Write};

use anyhow::ensure;
use http::Uri;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::remote::{self, ANSWER_TIMEOUT, Remote};
use super::serve::{DEFAULT_LISTEN, LISTEN_VARIABLE};
use super::{BadUsage, variables};
use crate::typed;

#[derive(clap::Args)]
pub struct Health {
    #[command(flatten)]
    remote: Remote,
}

impl Health {
    pub async fn run(self) -> anyhow::Result<()> {
        let server = self.remote.server.clone().map_or_else(own_server, Ok)?;
        let mut client = HealthClient::new(self.remote.connect(&server).await?);
        let answer =
            tokio::time::timeout(ANSWER_TIMEOUT, client.check(HealthCheckRequest::default()))
                .await
                .map_err(|elapsed| remote::unreachable(&server, &elapsed))?
                .map_err(|status| remote::failure(&server, &status))?;
        ensure!(answer.get_ref().status() == ServingStatus::Serving, "{server} is not serving");
        Ok(writeln!(io::stdout(), "{server} is serving")?)
    }
}

/// Where `serve` would listen in this environment.
fn own_server() -> anyhow::Result<Uri> {
    let listen = variables::read(LISTEN_VARIABLE);
    let address = typed::listen_address(listen.as_deref().unwrap_or(DEFAULT_LISTEN))
        .map_err(|why| BadUsage(format!("{LISTEN_VARIABLE}: {why}")))?;
    Ok(typed::reachable(address).to_string().parse()?)
}

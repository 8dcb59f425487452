//! Reaching a running server.

use std::error::Error;
use std::time::Duration;

use anyhow::anyhow;
use http::Uri;
use tonic::transport::{Channel, Endpoint};

use super::output::printable;
use crate::typed::quote;

/// How long a connection or a ping may go unanswered.
pub const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Remote {
    /// Call the server at this address, like 127.0.0.1:50051 or https://host
    #[arg(long, value_name = "URL", value_parser = address)]
    pub server: Option<Uri>,
}

impl Remote {
    pub async fn connect(&self, server: &Uri) -> anyhow::Result<Channel> {
        let mut parts = server.clone().into_parts();
        parts.scheme.get_or_insert(http::uri::Scheme::HTTP);
        parts.path_and_query = Some("/".parse()?);
        let endpoint = Endpoint::from(Uri::from_parts(parts)?)
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(PATIENCE)
            .keep_alive_timeout(PATIENCE);
        endpoint.connect().await.map_err(|error| unreachable(server, &error))
    }
}

/// Names the address and the deepest cause; the layers above it say only "transport error".
pub fn unreachable(server: &Uri, error: &(dyn Error + 'static)) -> anyhow::Error {
    let cause = anyhow::Chain::new(error).last().unwrap_or(error).to_string();
    anyhow!(
        "no answer from {server}: {}; check that `divisor-game serve` is running there",
        printable(&cause)
    )
}

fn address(text: &str) -> Result<Uri, String> {
    let usable = |uri: &Uri| match uri.scheme_str() {
        None => uri.port().is_some(),
        Some(scheme) => matches!(scheme, "http" | "https") && uri.path() == "/",
    };
    text.parse().ok().filter(usable).ok_or_else(|| {
        format!("{} is not an address; write one like 127.0.0.1:50051 or https://host", quote(text))
    })
}

//! The messages and the stubs, generated from `proto/divisorgame/v1/divisor_game.proto`.
//!
//! Build requests with `..Default::default()`, and give a `match` on an enum or an event
//! a catch-all arm: as the schema grows, so do these types.

mod codec;
#[cfg(feature = "server")]
mod schema;

#[allow(missing_docs, reason = "prost does not document oneof modules or the client's setters")]
mod generated {
    tonic::include_proto!("divisorgame.v1");
}

use codec::Codec;
pub use generated::divisor_game_service_client::DivisorGameServiceClient;
#[cfg(feature = "server")]
pub(crate) use generated::divisor_game_service_server::SERVICE_NAME;
#[cfg(feature = "server")]
pub use generated::divisor_game_service_server::{DivisorGameService, DivisorGameServiceServer};
pub use generated::{
    BatchSolveRequest, BatchSolveResponse, GameFinished, GameStarted, ListMovesRequest,
    ListMovesResponse, Move, PlayGameRequest, PlayGameResponse, Player, SolveMethod, SolveRequest,
    SolveResponse, Strategy, play_game_response,
};
#[cfg(feature = "server")]
pub(crate) use schema::SCHEMA;

/// The schema and its imports, with their comments, as an encoded `FileDescriptorSet`. Give it to
/// `tonic-reflection`, so that grpcurl can call and describe the service.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");

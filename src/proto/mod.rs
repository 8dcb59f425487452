//! The messages and the client, generated from `proto/divisorgame/v1/divisor_game.proto`.
//!
//! Build requests with `..Default::default()`, and give a `match` on an enum or an event
//! a catch-all arm: as the schema grows, so do these types.

mod codec;

#[allow(missing_docs, reason = "prost does not document oneof modules or the client's setters")]
mod generated {
    tonic::include_proto!("divisorgame.v1");
}

use std::sync::LazyLock;

use codec::Codec;
pub use generated::divisor_game_service_client::DivisorGameServiceClient;
pub(crate) use generated::divisor_game_service_server::{
    DivisorGameService, DivisorGameServiceServer, SERVICE_NAME,
};
pub use generated::{
    BatchSolveRequest, BatchSolveResponse, GameFinished, GameStarted, ListMovesRequest,
    ListMovesResponse, Move, PlayGameRequest, PlayGameResponse, Player, SolveMethod, SolveRequest,
    SolveResponse, Strategy, play_game_response,
};
use prost_reflect::DescriptorPool;

/// All that the port serves, with comments. It has the errors' details too, since grpcurl decodes
/// those only if reflection describes them.
pub(crate) static SCHEMA: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    for set in [
        tonic::include_file_descriptor_set!("descriptors"),
        tonic_types::pb::FILE_DESCRIPTOR_SET,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    ] {
        pool.decode_file_descriptor_set(set).expect("a build made these");
    }
    pool
});

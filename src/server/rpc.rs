//! The RPCs that the server answers, and how the call layer treats each.

use std::sync::LazyLock;

use http::Uri;
use prost_reflect::MethodDescriptor;
use tonic_health::pb::health_server;
use tonic_reflection::pb::{v1, v1alpha};

use crate::proto::{self, SCHEMA};

/// A new RPC needs a row here. A test compares the rows with the schema.
const TABLE: &[(ServiceId, &str, Class)] = &[
    (ServiceId::Game, "Solve", Class::Inline),
    (ServiceId::Game, "PlayGame", Class::Game),
    (ServiceId::Game, "ListMoves", Class::Scheduled),
    (ServiceId::Game, "BatchSolve", Class::Scheduled),
    (ServiceId::Health, "Check", Class::Inline),
    (ServiceId::Health, "Watch", Class::Background),
    (ServiceId::Reflection, "ServerReflectionInfo", Class::Background),
    (ServiceId::ReflectionAlpha, "ServerReflectionInfo", Class::Background),
];

pub static RPCS: LazyLock<Vec<Rpc>> = LazyLock::new(|| (0..TABLE.len()).map(Rpc::new).collect());

#[derive(Clone, Copy)]
pub enum ServiceId {
    Game,
    Health,
    Reflection,
    ReflectionAlpha,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// A unary call that takes microseconds, and so need not wait for a slice.
    Inline,
    /// A call that computes in the scheduler's slices.
    Scheduled,
    /// A scheduled stream that its client can resume, and is told to when its deadline passes.
    Game,
    /// A scheduled stream that stays open for as long as its client lives. In a drain it ends once
    /// the connection's other calls are over.
    Background,
}

pub struct Rpc {
    /// Its place in [`RPCS`].
    pub index: usize,
    pub service: ServiceId,
    pub name: &'static str,
    pub class: Class,
    pub path: Uri,
    pub descriptor: MethodDescriptor,
    /// Whether its response is a stream.
    pub streams: bool,
    /// Whether its request begins with a board, `n`, which the log then shows.
    pub has_board: bool,
}

impl ServiceId {
    pub fn name(self) -> &'static str {
        match self {
            Self::Game => proto::SERVICE_NAME,
            Self::Health => health_server::SERVICE_NAME,
            Self::Reflection => v1::server_reflection_server::SERVICE_NAME,
            Self::ReflectionAlpha => v1alpha::server_reflection_server::SERVICE_NAME,
        }
    }
}

impl Rpc {
    fn new(index: usize) -> Self {
        let (service, name, class) = TABLE[index];
        let descriptor = SCHEMA
            .get_service_by_name(service.name())
            .and_then(|service| service.methods().find(|method| method.name() == name))
            .expect("the schema has every RPC of the table");
        // Each call clones the path, which costs no reference count if it is static.
        let path = Uri::from_static(format!("/{}/{name}", service.name()).leak());
        let has_board = descriptor.input().get_field(1).is_some_and(|field| field.name() == "n");
        let streams = descriptor.is_server_streaming();
        Self { index, service, name, class, path, descriptor, streams, has_board }
    }

    pub fn is_reflection(&self) -> bool {
        matches!(self.service, ServiceId::Reflection | ServiceId::ReflectionAlpha)
    }

    pub fn at(path: &str) -> Option<&'static Self> {
        RPCS.iter().find(|rpc| rpc.path.path() == path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rpc_of_the_schema_has_a_row_that_suits_it() {
        for service in SCHEMA.services() {
            for method in service.methods() {
                let path = format!("/{}/{}", service.full_name(), method.name());
                let rpc = Rpc::at(&path).unwrap_or_else(|| panic!("rpc.rs needs a row for {path}"));
                match rpc.class {
                    Class::Inline => assert!(!method.is_server_streaming(), "{path} streams"),
                    Class::Game | Class::Background => assert!(method.is_server_streaming()),
                    Class::Scheduled => {}
                }
                assert!(
                    !method.is_client_streaming() || rpc.is_reflection(),
                    "{path} would be called once for each of its request messages"
                );
            }
        }
    }
}

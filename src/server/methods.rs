//! The methods that the server answers.

use crate::proto;

#[derive(Clone, Copy)]
pub enum Target {
    Game,
    Health,
    Reflection,
    ReflectionAlpha,
    Unknown,
}

/// A method as the log and the metrics name it. Callers choose among these, and can add none.
pub struct Method {
    pub service: &'static str,
    pub name: &'static str,
    pub target: Target,
    /// False for the streams that stay open for as long as their client lives.
    pub delays_shutdown: bool,
}

const fn method(service: &'static str, name: &'static str, target: Target) -> Method {
    Method { service, name, target, delays_shutdown: true }
}

const fn standing(service: &'static str, name: &'static str, target: Target) -> Method {
    Method { service, name, target, delays_shutdown: false }
}

/// The last one stands for every other path.
pub static METHODS: [Method; 9] = [
    method(proto::SERVICE_NAME, "Solve", Target::Game),
    method(proto::SERVICE_NAME, "PlayGame", Target::Game),
    method(proto::SERVICE_NAME, "ListMoves", Target::Game),
    method(proto::SERVICE_NAME, "BatchSolve", Target::Game),
    method("grpc.health.v1.Health", "Check", Target::Health),
    standing("grpc.health.v1.Health", "Watch", Target::Health),
    standing("grpc.reflection.v1.ServerReflection", "ServerReflectionInfo", Target::Reflection),
    standing(
        "grpc.reflection.v1alpha.ServerReflection",
        "ServerReflectionInfo",
        Target::ReflectionAlpha,
    ),
    method("unknown", "unknown", Target::Unknown),
];

/// The index in [`METHODS`] for a request's path.
pub fn find(path: &str) -> usize {
    let names = path.strip_prefix('/').and_then(|path| path.rsplit_once('/'));
    let known = METHODS.iter().position(|method| Some((method.service, method.name)) == names);
    known.unwrap_or(METHODS.len() - 1)
}

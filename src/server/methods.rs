//! The methods that the server answers, read from the descriptors.

use std::sync::LazyLock;

use prost_reflect::MethodDescriptor;

use crate::proto::{SCHEMA, SERVICE_NAME};

pub static METHODS: LazyLock<Vec<Method>> = LazyLock::new(|| {
    let all = SCHEMA.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    all.enumerate().map(|(index, descriptor)| Method::new(index, descriptor)).collect()
});

pub struct Method {
    /// Its place in [`METHODS`].
    pub index: usize,
    pub descriptor: MethodDescriptor,
    path: String,
    /// It answers with one message that has no list, so it need not wait for a turn.
    pub is_brief: bool,
    /// A stream that stays open for as long as its client lives, like a health `Watch`.
    pub is_standing: bool,
}

impl Method {
    fn new(index: usize, descriptor: MethodDescriptor) -> Self {
        let (service, streams) = (descriptor.parent_service(), descriptor.is_server_streaming());
        Self {
            index,
            path: format!("/{}/{}", service.full_name(), descriptor.name()),
            is_brief: !streams && !descriptor.output().fields().any(|field| field.is_list()),
            is_standing: streams && service.full_name() != SERVICE_NAME,
            descriptor,
        }
    }

    pub fn at(path: &str) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.path == path)
    }

    pub fn service(&self) -> &str {
        self.descriptor.parent_service().full_name()
    }

    /// The service and the name. Callers choose among these, and can add none.
    pub fn labels(method: Option<&Self>) -> [&str; 2] {
        method.map_or(["unknown"; 2], |method| [method.service(), method.descriptor.name()])
    }
}

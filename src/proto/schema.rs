//! The descriptors, for reflection and for JSON.

use std::sync::LazyLock;

use prost_reflect::DescriptorPool;

/// All that the port serves, with comments. It has the errors' details too, since grpcurl decodes
/// those only if reflection describes them.
pub static SCHEMA: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    for set in [
        super::FILE_DESCRIPTOR_SET,
        tonic_types::pb::FILE_DESCRIPTOR_SET,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    ] {
        pool.decode_file_descriptor_set(set).expect("a build made these");
    }
    pool
});

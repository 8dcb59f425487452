//! `grpc.reflection`, whose v1 and v1alpha have the same messages.
//!
//! tonic's own service ends the stream after a name that it lacks, and sends a file without its
//! imports. The protocol asks otherwise, and Python's client relies on that.

use bytes::Bytes;
use prost::Message;
use prost_reflect::FileDescriptor;
use tonic::{Code, Result, Status};
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{
    ErrorResponse, ExtensionNumberResponse, FileDescriptorResponse, ListServiceResponse,
    ServerReflectionRequest, ServerReflectionResponse, ServiceResponse,
};

use crate::proto::SCHEMA;

/// Answers one request of the stream. Both are encoded.
pub fn respond(request: Bytes) -> Result<Vec<u8>> {
    let request = ServerReflectionRequest::decode(request)
        .map_err(|error| Status::internal(error.to_string()))?;
    let Some(question) = &request.message_request else {
        return Err(Status::invalid_argument("the request asks nothing"));
    };
    let not_found = || {
        let error_message = "the server's schema has no such name".to_owned();
        let error_code = Code::NotFound.into();
        MessageResponse::ErrorResponse(ErrorResponse { error_code, error_message })
    };
    let response = ServerReflectionResponse {
        message_response: Some(answer(question).unwrap_or_else(not_found)),
        valid_host: request.host.clone(),
        original_request: Some(request),
    };
    Ok(response.encode_to_vec())
}

fn answer(question: &MessageRequest) -> Option<MessageResponse> {
    match question {
        MessageRequest::ListServices(_) => {
            let names = SCHEMA.services().map(|service| service.full_name().to_owned());
            let service = names.map(|name| ServiceResponse { name }).collect();
            Some(MessageResponse::ListServicesResponse(ListServiceResponse { service }))
        }
        MessageRequest::FileByFilename(name) => SCHEMA.get_file_by_name(name).map(with_imports),
        MessageRequest::FileContainingSymbol(symbol) => file_of(symbol).map(with_imports),
        // The schema has no extensions.
        MessageRequest::FileContainingExtension(_) => None,
        MessageRequest::AllExtensionNumbersOfType(name) => {
            let base_type_name = SCHEMA.get_message_by_name(name)?.full_name().to_owned();
            let numbers = ExtensionNumberResponse { base_type_name, extension_number: Vec::new() };
            Some(MessageResponse::AllExtensionNumbersResponse(numbers))
        }
    }
}

/// The file that defines a service, a message or an enum, or a member of one.
fn file_of(symbol: &str) -> Option<FileDescriptor> {
    let (parent, member) = symbol.rsplit_once('.')?;
    let service = SCHEMA.get_service_by_name(symbol).or_else(|| {
        let service = SCHEMA.get_service_by_name(parent)?;
        let has_member = service.methods().any(|method| method.name() == member);
        has_member.then_some(service)
    });
    let message = SCHEMA.get_message_by_name(symbol).or_else(|| {
        let message = SCHEMA.get_message_by_name(parent)?;
        let has_member = message.get_field_by_name(member).is_some()
            || message.oneofs().any(|oneof| oneof.name() == member);
        has_member.then_some(message)
    });
    // Protobuf puts an enum's values beside it, but people also name them as its members.
    let enumeration = SCHEMA.all_enums().find(|it| {
        let is_scope = parent == it.full_name() || parent == it.package_name();
        symbol == it.full_name() || (is_scope && it.get_value_by_name(member).is_some())
    });
    (service.map(|it| it.parent_file()))
        .or(message.map(|it| it.parent_file()))
        .or(enumeration.map(|it| it.parent_file()))
}

fn with_imports(file: FileDescriptor) -> MessageResponse {
    let (mut files, mut next) = (vec![file], 0);
    while let Some(file) = files.get(next) {
        let imports: Vec<_> = file.dependencies().filter(|it| !files.contains(it)).collect();
        files.extend(imports);
        next += 1;
    }
    let file_descriptor_proto = files.iter().map(FileDescriptor::encode_to_vec).collect();
    MessageResponse::FileDescriptorResponse(FileDescriptorResponse { file_descriptor_proto })
}

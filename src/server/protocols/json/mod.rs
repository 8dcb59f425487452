//! The JSON codec, for any message that the descriptors know.

mod parse;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use http::StatusCode;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::proto::SCHEMA;
use crate::service::Error;

pub fn to_protobuf(kind: MessageDescriptor, json: &[u8]) -> Result<Bytes, Error> {
    Ok(parse::request(kind, json)?.encode_to_vec().into())
}

pub fn write(kind: MessageDescriptor, protobuf: Bytes, json: &mut Vec<u8>) {
    let message = DynamicMessage::decode(kind, protobuf).expect("we encoded it");
    serde_json::to_writer(json, &message).expect("it has no Any");
}

/// An error in Connect's form, with each of its details also readable, under `debug`.
pub fn error(status: &Status) -> Value {
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let details = details.iter().map(|detail| {
        let name = detail.type_url.rsplit('/').next().unwrap_or_default();
        let kind = SCHEMA.get_message_by_name(name);
        let readable = kind.and_then(|kind| DynamicMessage::decode(kind, &*detail.value).ok());
        let value = BASE64_STANDARD_NO_PAD.encode(&detail.value);
        json!({ "type": name, "value": value, "debug": readable })
    });
    let (code, _) = connect_code(status.code());
    json!({ "code": code, "message": status.message(), "details": Value::from_iter(details) })
}

/// Connect's name and HTTP status for each code.
pub fn connect_code(code: Code) -> (&'static str, StatusCode) {
    match code {
        Code::Ok => ("ok", StatusCode::OK),
        Code::Cancelled => ("canceled", StatusCode::from_u16(499).expect("three digits")),
        Code::Unknown => ("unknown", StatusCode::INTERNAL_SERVER_ERROR),
        Code::InvalidArgument => ("invalid_argument", StatusCode::BAD_REQUEST),
        Code::DeadlineExceeded => ("deadline_exceeded", StatusCode::GATEWAY_TIMEOUT),
        Code::NotFound => ("not_found", StatusCode::NOT_FOUND),
        Code::AlreadyExists => ("already_exists", StatusCode::CONFLICT),
        Code::PermissionDenied => ("permission_denied", StatusCode::FORBIDDEN),
        Code::ResourceExhausted => ("resource_exhausted", StatusCode::TOO_MANY_REQUESTS),
        Code::FailedPrecondition => ("failed_precondition", StatusCode::BAD_REQUEST),
        Code::Aborted => ("aborted", StatusCode::CONFLICT),
        Code::OutOfRange => ("out_of_range", StatusCode::BAD_REQUEST),
        Code::Unimplemented => ("unimplemented", StatusCode::NOT_IMPLEMENTED),
        Code::Internal => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
        Code::Unavailable => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        Code::DataLoss => ("data_loss", StatusCode::INTERNAL_SERVER_ERROR),
        Code::Unauthenticated => ("unauthenticated", StatusCode::UNAUTHORIZED),
    }
}

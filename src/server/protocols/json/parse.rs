//! Reads a request in canonical protobuf JSON.
//!
//! prost-reflect's own reader takes `1.5e18` through a float, which loses digits, and its errors
//! name neither the field nor what would be right.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use prost_types::Duration;
use serde_json::{Map, Value as Json};

use crate::service::Error;
use crate::typed::{decimal, quote};

const FORM: &str = r#"send an object, like {"n": 1000}"#;

pub fn request(kind: MessageDescriptor, bytes: &[u8]) -> Result<DynamicMessage, Error> {
    match encoding_rs::UTF_8.decode(bytes).0.parse() {
        Ok(Json::Object(fields)) => message(kind, &fields, ""),
        Ok(_) => Err(Error::BadJson(FORM.into())),
        Err(why) => Err(Error::BadJson(format!("{why}; {FORM}"))),
    }
}

fn message(
    kind: MessageDescriptor,
    fields: &Map<String, Json>,
    prefix: &str,
) -> Result<DynamicMessage, Error> {
    let mut message = DynamicMessage::new(kind.clone());
    for (name, json) in fields {
        let field = kind.get_field_by_json_name(name).or_else(|| kind.get_field_by_name(name));
        let Some(field) = field else {
            let known = list(kind.fields().map(|field| field.json_name().to_owned()));
            let path = format!("{prefix}{:.60}", name.escape_debug().to_string());
            return Err(Error::invalid(
                path,
                format!("is no field of {}, which has {known}", kind.name()),
            ));
        };
        let path = [prefix, field.name()].concat();
        let value = match json {
            Json::Null => continue,
            _ if !field.is_list() => value(&field, json, &path)?,
            Json::Array(items) => {
                let item = |(index, json)| value(&field, json, &format!("{path}[{index}]"));
                Value::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            _ => return Err(wrong(&path, json, "a list, in [ ]")),
        };
        message.set_field(&field, value);
    }
    Ok(message)
}

fn value(field: &FieldDescriptor, json: &Json, path: &str) -> Result<Value, Error> {
    let or = |value: Option<Value>, right: &str| value.ok_or_else(|| wrong(path, json, right));
    match field.kind() {
        Kind::Bool => or(json.as_bool().map(Value::Bool), "true or false, with no quotes"),
        Kind::String => or(json.as_str().map(|text| Value::String(text.into())), "text in quotes"),
        Kind::Int32 => {
            or(whole(json).map(Value::I32), "a whole number in plain digits, below 2^31 in size")
        }
        Kind::Int64 => {
            or(whole(json).map(Value::I64), "a whole number in plain digits, below 2^63 in size")
        }
        Kind::Enum(names) => {
            let named = |name| Some(names.get_value_by_name(name)?.number());
            json.as_str().map_or_else(|| whole(json), named).map(Value::EnumNumber).ok_or_else(
                || {
                    let known = list(names.values().map(|value| value.name().to_owned()));
                    wrong(path, json, &format!("one of {known}"))
                },
            )
        }
        Kind::Message(kind) if kind.full_name() == "google.protobuf.Duration" => {
            let read = |text: &str| {
                let mut message = DynamicMessage::new(kind);
                message.transcode_from(&text.parse::<Duration>().ok()?).ok()?;
                Some(Value::Message(message))
            };
            or(json.as_str().and_then(read), r#"seconds in quotes, like "0.5s""#)
        }
        Kind::Message(kind) => {
            let fields = json.as_object().ok_or_else(|| wrong(path, json, "an object, in { }"))?;
            message(kind, fields, &format!("{path}.")).map(Value::Message)
        }
        _ => Err(Error::invalid(path, "has a type that this server cannot read from JSON")),
    }
}

/// Bare or in quotes.
fn whole<T: TryFrom<i128>>(json: &Json) -> Option<T> {
    let text = json.as_str().or_else(|| Some(json.as_number()?.as_str()))?;
    decimal(text)?.try_into().ok()
}

fn wrong(path: &str, json: &Json, right: &str) -> Error {
    let found = json.as_str().map_or_else(|| format!("{:.60}", json.to_string()), quote);
    Error::invalid(path, format!("is {found}, but must be {right}"))
}

fn list(names: impl Iterator<Item = String>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::rpc::RPCS;

    /// A message with every field set, at any depth.
    fn filled(kind: MessageDescriptor) -> DynamicMessage {
        let mut message = DynamicMessage::new(kind.clone());
        for field in kind.fields() {
            let value = match field.kind() {
                Kind::Message(inner) => Value::Message(filled(inner)),
                Kind::Bool => Value::Bool(true),
                Kind::String => Value::String("é\n".into()),
                Kind::Int32 => Value::I32(-7),
                Kind::Int64 => Value::I64(-9),
                Kind::Enum(_) => Value::EnumNumber(1),
                other => panic!("`value` needs an arm for {other:?}"),
            };
            message.set_field(
                &field,
                if field.is_list() { Value::List(vec![value; 2]) } else { value },
            );
        }
        message
    }

    #[test]
    fn every_request_is_read_as_prost_reflect_writes_it() {
        for rpc in RPCS.iter() {
            let whole = filled(rpc.descriptor.input());
            let json = serde_json::to_vec(&whole).unwrap();
            assert_eq!(request(rpc.descriptor.input(), &json).unwrap(), whole);
        }
    }
}

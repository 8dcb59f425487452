//! Reads a request in canonical protobuf JSON.
//!
//! prost-reflect's own reader takes `1.5e18` through a float, which loses digits, and its errors
//! name neither the field nor what would be right. Values stay raw text until the schema asks for
//! them, since a tree of nested lists can take 160 times the memory of its text.

use std::collections::BTreeMap;

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use prost_types::Duration;
use serde_json::from_str;
use serde_json::value::RawValue as Json;

use crate::service::{Error, few_enough};
use crate::typed::{self, decimal, quote};

const FORM: &str = r#"send an object, like {"n": 1000}"#;

pub fn request(kind: MessageDescriptor, bytes: &[u8]) -> Result<DynamicMessage, Error> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let fields = from_str(&text).map_err(|error| {
        let why = if error.is_data() { String::new() } else { format!("{error}; ") };
        let lacks_quotes = text.contains(':') && !text.contains('"');
        let hint = if lacks_quotes { ", so a shell may have stripped its quotes" } else { "" };
        Error::Unreadable(format!("{why}{FORM}; what arrived is {}{hint}", quote(&text)))
    })?;
    message(kind, fields, "")
}

fn message(
    kind: MessageDescriptor,
    fields: BTreeMap<String, &Json>,
    prefix: &str,
) -> Result<DynamicMessage, Error> {
    let mut message = DynamicMessage::new(kind.clone());
    for (name, json) in fields {
        let field = kind.get_field_by_json_name(&name).or_else(|| kind.get_field_by_name(&name));
        let Some(field) = field else {
            // A client sends a move back as it got it, perhaps from a newer replica.
            if kind.full_name() == "divisorgame.v1.Move" {
                continue;
            }
            let known = list(kind.fields().map(|field| field.json_name().to_owned()));
            let path = format!("{prefix}{:.60}", name.escape_debug().to_string());
            let problem = format!("is no field of {}, which has {known}", kind.name());
            return Err(Error::invalid(path, problem));
        };
        if json.get() != "null" {
            let read = if field.is_list() { values } else { value };
            message.set_field(&field, read(&field, json, &[prefix, field.name()].concat())?);
        }
    }
    Ok(message)
}

fn values(field: &FieldDescriptor, json: &Json, path: &str) -> Result<Value, Error> {
    let items = from_str(json.get()).map_err(|_| wrong(path, json, "a list, in [ ]"))?;
    let items = few_enough(path, items)?.into_iter().enumerate();
    let values = items.map(|(index, json)| value(field, json, &format!("{path}[{index}]")));
    Ok(Value::List(values.collect::<Result<_, _>>()?))
}

fn value(field: &FieldDescriptor, json: &Json, path: &str) -> Result<Value, Error> {
    let or = |value: Option<Value>, right: &str| value.ok_or_else(|| wrong(path, json, right));
    let string = string(json);
    // A number may be bare or in quotes.
    let number = string.as_deref().unwrap_or(json.get());
    match field.kind() {
        Kind::Bool => or(json.get().parse().ok().map(Value::Bool), "true or false, with no quotes"),
        Kind::String => or(string.map(Value::String), "text in quotes"),
        Kind::Int32 => {
            or(whole(number).map(Value::I32), "a whole number in plain digits, below 2^31 in size")
        }
        Kind::Int64 if typed::looks_rounded(number) => {
            Err(Error::invalid(path, format!("{}; write {number:.60} out in full", typed::ROUNDED)))
        }
        Kind::Int64 => {
            or(whole(number).map(Value::I64), "a whole number in plain digits, below 2^63 in size")
        }
        Kind::Enum(names) => {
            let found = match &string {
                Some(name) => names.get_value_by_name(name).map(|value| value.number()),
                None => whole(number),
            };
            found.map(Value::EnumNumber).ok_or_else(|| {
                let known = list(names.values().map(|value| value.name().to_owned()));
                wrong(path, json, &format!("one of {known}"))
            })
        }
        Kind::Message(kind) if kind.full_name() == "google.protobuf.Duration" => {
            let read = |text: String| {
                let mut message = DynamicMessage::new(kind);
                message.transcode_from(&text.parse::<Duration>().ok()?).ok()?;
                Some(Value::Message(message))
            };
            or(string.and_then(read), r#"seconds in quotes, like "0.5s""#)
        }
        Kind::Message(kind) => {
            let fields =
                from_str(json.get()).map_err(|_| wrong(path, json, "an object, in { }"))?;
            message(kind, fields, &format!("{path}.")).map(Value::Message)
        }
        _ => Err(Error::invalid(path, "has a type that this server cannot read from JSON")),
    }
}

fn string(json: &Json) -> Option<String> {
    json.get().starts_with('"').then(|| from_str(json.get()).ok())?
}

fn whole<T: TryFrom<i128>>(number: &str) -> Option<T> {
    decimal(number)?.try_into().ok()
}

fn wrong(path: &str, json: &Json, right: &str) -> Error {
    let bare = || format!("{:.60}", json.get()).replace(char::is_control, " ");
    let found = string(json).map_or_else(bare, |text| quote(&text));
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

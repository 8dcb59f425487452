//! Reads a request in canonical protobuf JSON.

use std::str::FromStr;

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor};
use prost_types::Duration;
use serde_json::Value;

use crate::service::Error;
use crate::typed::{decimal, quote};

pub fn message(kind: MessageDescriptor, bytes: &[u8]) -> Result<DynamicMessage, Error> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut json: Value =
        serde_json::from_str(&text).map_err(|why| Error::BadJson(why.to_string()))?;
    if !json.is_object() {
        return Err(Error::BadJson("it must be an object, in { }".into()));
    }
    check(&mut json, &Kind::Message(kind.clone()), "")?;
    let mut track = serde_path_to_error::Track::new();
    let message =
        DynamicMessage::deserialize(kind, serde_path_to_error::Deserializer::new(json, &mut track));
    // The reason may quote any amount of the request.
    message
        .map_err(|why| Error::invalid(track.path(), format!("is wrong: {:.200}", why.to_string())))
}

/// Names unknown fields and enum values with those that exist, and spells whole numbers out:
/// prost-reflect would read `1.5e18` through a float, and lose digits.
fn check(json: &mut Value, kind: &Kind, path: &str) -> Result<(), Error> {
    match (&mut *json, kind) {
        (Value::Array(items), _) => {
            for (index, item) in items.iter_mut().enumerate() {
                check(item, kind, &format!("{path}[{index}]"))?;
            }
        }
        (Value::Null, _) => {}
        (value, Kind::Message(message))
            if message.full_name() == "google.protobuf.Duration"
                && value.as_str().is_none_or(|text| Duration::from_str(text).is_err()) =>
        {
            return Err(Error::invalid(path, r#"must be seconds in quotes, like "0.5s""#));
        }
        (Value::Object(fields), Kind::Message(message)) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (name, value) in fields {
                let field = message
                    .get_field_by_json_name(name)
                    .or_else(|| message.get_field_by_name(name));
                let Some(field) = field else {
                    let known = list(message.fields().map(|field| field.json_name().to_owned()));
                    let problem = format!("is no field of {}, which has {known}", message.name());
                    return Err(Error::invalid(
                        format!("{path}{dot}{:.60}", name.escape_debug().to_string()),
                        problem,
                    ));
                };
                check(value, &field.kind(), &format!("{path}{dot}{}", field.name()))?;
            }
        }
        (Value::String(name), Kind::Enum(names)) if names.get_value_by_name(name).is_none() => {
            let known = list(names.values().map(|value| value.name().to_owned()));
            return Err(Error::invalid(
                path,
                format!("is {}, but must be one of {known}", quote(name)),
            ));
        }
        (Value::Number(number), Kind::Int32 | Kind::Int64) => *json = whole(number.as_str(), path)?,
        (Value::String(text), Kind::Int32 | Kind::Int64) => *json = whole(text, path)?,
        _ => {}
    }
    Ok(())
}

fn whole(text: &str, path: &str) -> Result<Value, Error> {
    let number = decimal(text).and_then(|number| i64::try_from(number).ok());
    number.map(Value::from).ok_or_else(|| {
        let problem = format!("is {}, but must be a whole number up to {}", quote(text), i64::MAX);
        Error::invalid(path, problem)
    })
}

fn list(names: impl Iterator<Item = String>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

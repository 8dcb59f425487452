//! Translates a call's messages between JSON and gRPC. Its status stays in gRPC's form.

use std::io::Read;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use flate2::read::GzDecoder;
use futures_util::{FutureExt, stream};
use http::{HeaderMap, Request, Response, header};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use tonic::body::Body;
use tonic::{Code, Result, Status};

use super::{TIMEOUT, parse};
use crate::server::router::{Answer, Route};
use crate::service::limits::Share;
use crate::service::{Error, MAX_REQUEST_BYTES};

/// A stream is translated about this much at a time, and a message that is larger in the pool.
const PIECE: usize = 6 << 10;

/// [`Route::call`], taking and giving JSON.
pub fn translate(route: Route, request: Request<Body>) -> Answer {
    async { Ok(call(route, request).await.unwrap_or_else(Status::into_http)) }.boxed()
}

async fn call(route: Route, request: Request<Body>) -> Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let (method, game) = (&route.method.descriptor, Arc::clone(&route.game));
    let share = &game.caller.share;
    let json = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
    let json = json.map_err(|_| Error::RequestTooLarge(Code::OutOfRange))?;
    let json = unpack(&head.headers, json.to_bytes())?;
    let encode = |json: Bytes| Ok(parse::request(method.input(), &json)?.encode_to_vec());
    let message = convert(share, json, encode).await?;
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    drop(message);

    head.headers.clear();
    let Ok(response) = route.call(Request::from_parts(head, Body::new(Full::from(framed)))).await;
    let (head, body) = response.into_parts();
    let body = if body.is_end_stream() {
        body
    } else if method.is_server_streaming() {
        lines(method.output(), body)
    } else {
        let whole = body.collect().await?;
        let trailers = Frame::trailers(whole.trailers().cloned().unwrap_or_default());
        let write = |mut message| Ok(write_lines(&method.output(), &mut message));
        let frames = [Frame::data(convert(share, whole.to_bytes(), write).await?), trailers];
        Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Status>))))
    };
    Ok(Response::from_parts(head, body))
}

/// Checks the headers that the Connect protocol adds, and undoes gzip.
fn unpack(headers: &HeaderMap, body: Bytes) -> Result<Bytes> {
    let is_number = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    if headers.get(TIMEOUT).is_some_and(|timeout| !is_number(timeout.as_bytes())) {
        return Err(Error::BadJson("Connect-Timeout-Ms is not a whole number".into()).into());
    }
    match headers.get(header::CONTENT_ENCODING).map(|name| name.as_bytes()) {
        None | Some(b"identity") => Ok(body),
        Some(b"gzip") => {
            let mut json = Vec::new();
            match GzDecoder::new(&*body).take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut json) {
                Ok(..=MAX_REQUEST_BYTES) => Ok(json.into()),
                Ok(_) => Err(Error::RequestTooLarge(Code::ResourceExhausted).into()),
                Err(why) => Err(Error::BadJson(format!("it is not gzip: {why}")).into()),
            }
        }
        Some(_) => Err(Status::unimplemented("the only Content-Encoding here is gzip")),
    }
}

/// Runs `work` on the spot, or in the pool if `input` is large.
async fn convert<T: Send + 'static>(
    share: &Share,
    input: Bytes,
    work: impl FnOnce(Bytes) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if input.len() <= PIECE {
        return work(input);
    }
    let _held = share.memory.hold(input.len())?;
    // A `DynamicMessage` is some fifty times as large as its bytes, or 1 KB for each list item.
    share.pool.run((50 * input.len()).min(10 << 20), move || work(input)).await
}

fn lines(kind: MessageDescriptor, body: Body) -> Body {
    let next = async |(kind, mut body, mut messages): (_, Body, Bytes)| {
        if messages.is_empty() {
            match body.frame().await.transpose()?.map(Frame::into_data) {
                Some(Ok(more)) => messages = more,
                Some(Err(trailers)) => return Ok(Some((trailers, (kind, body, messages)))),
                None => return Ok::<_, Status>(None),
            }
        }
        Ok(Some((Frame::data(write_lines(&kind, &mut messages)), (kind, body, messages))))
    };
    Body::new(StreamBody::new(stream::try_unfold((kind, body, Bytes::new()), next)))
}

/// Takes a piece's worth off `messages`, which tonic always gives whole and uncompressed.
fn write_lines(kind: &MessageDescriptor, messages: &mut Bytes) -> Bytes {
    let mut lines = Vec::with_capacity(256);
    while messages.has_remaining() && lines.len() < PIECE {
        let (_flag, length) = (messages.get_u8(), messages.get_u32());
        let message = DynamicMessage::decode(kind.clone(), messages.split_to(length as usize));
        serde_json::to_writer(&mut lines, &message.expect("we encoded it")).expect("it has no Any");
        lines.push(b'\n');
    }
    lines.into_boxed_slice().into()
}

//! Page tokens: a place in the ranking, tied to the board and the table that made it.
//!
//! A token is URL-safe base64 of a CRC-32 and a [`Token`]. The checksum catches damage
//! only. It need not stop forgery, since any page may be had by asking.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use prost::Message;

use super::error::Error;
use crate::game::Board;
use crate::typed::quote;

/// Replicas of different releases exchange these, so the tags are fixed.
#[derive(Message)]
struct Token {
    #[prost(int64, tag = "1")]
    n: i64,
    #[prost(uint32, tag = "2")]
    table_limit: u32,
    #[prost(uint32, tag = "3")]
    start: u32,
}

pub fn encode(start: usize, board: Board, table_limit: u32) -> String {
    let body = Token { n: board.get(), table_limit, start: start as u32 }.encode_to_vec();
    BASE64_URL_SAFE_NO_PAD.encode([&crc32fast::hash(&body).to_be_bytes(), &body[..]].concat())
}

/// The place where the page starts.
pub fn decode(text: &str, board: Board, table_limit: u32) -> Result<usize, Error> {
    if text.is_empty() {
        return Ok(0);
    }
    let problem = match parse(text) {
        None => "is damaged; pass next_page_token unchanged".to_owned(),
        Some(token) if token.n != board.get() => {
            format!("belongs to n = {}, not {board}; keep n the same on every page", token.n)
        }
        // The order of the moves depends on which lengths are known.
        Some(token) if token.table_limit != table_limit => format!(
            "comes from a server with table limit {}, not {table_limit}; start again without it",
            token.table_limit
        ),
        Some(token) => return Ok(token.start as usize),
    };
    Err(Error::invalid("page_token", format!("{} {problem}", quote(text))))
}

fn parse(text: &str) -> Option<Token> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
    let (checksum, body) = bytes.split_first_chunk()?;
    (*checksum == crc32fast::hash(body).to_be_bytes()).then(|| Token::decode(body).ok())?
}

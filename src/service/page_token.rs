//! Page tokens: a place in the ranking, tied to the board and the table that made it.
//!
//! A token is URL-safe base64 of a CRC-32 and a [`Token`]. The checksum catches damage
//! only. It need not stop forgery, since any page may be had by asking.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use prost::Message;

use super::error::Error;
use crate::game::{Board, Table};
use crate::typed::quote;

/// Merely starting again would fail for ever behind a proxy that takes replicas in turn.
const WHILE_THEY_DIFFER: &str = "while replicas differ, get every page from one of them";

/// Replicas of different releases exchange these, so the tags are fixed.
#[derive(Message)]
struct Token {
    #[prost(int64, tag = "1")]
    n: i64,
    #[prost(uint32, tag = "2")]
    table_limit: u32,
    #[prost(uint32, tag = "3")]
    start: u32,
    /// Empty in the table, where every release ranks the moves alike.
    #[prost(string, tag = "4")]
    release: String,
}

impl Token {
    fn new(start: usize, board: Board, table: &Table) -> Self {
        let release = if table.has(board) { "" } else { env!("CARGO_PKG_VERSION") }.to_owned();
        Self { n: board.get(), table_limit: table.limit(), start: start as u32, release }
    }

    fn to_text(&self) -> String {
        let body = self.encode_to_vec();
        BASE64_URL_SAFE_NO_PAD.encode([&crc32fast::hash(&body).to_be_bytes(), &body[..]].concat())
    }
}

pub fn encode(start: usize, board: Board, table: &Table) -> String {
    Token::new(start, board, table).to_text()
}

/// The place where the page starts.
pub fn decode(text: &str, board: Board, table: &Table) -> Result<usize, Error> {
    if text.is_empty() {
        return Ok(0);
    }
    let Token { table_limit, release, .. } = Token::new(0, board, table);
    let problem = match parse(text) {
        None => "is damaged; pass next_page_token unchanged".to_owned(),
        Some(token) if token.n != board.get() => {
            format!("belongs to n = {}, not {board}; keep n the same on every page", token.n)
        }
        // The order of the moves depends on which lengths are known.
        Some(token) if token.table_limit != table_limit => format!(
            "comes from a replica with table limit {}, not {table_limit}; {WHILE_THEY_DIFFER}",
            token.table_limit
        ),
        Some(token) if token.release != release => format!(
            "comes from a replica of another release, which may rank these moves otherwise; \
             {WHILE_THEY_DIFFER}"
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_of_another_release_works_only_in_the_table() {
        let table = Table::build(100, |_| ()).unwrap();
        let [inside, past] = [100, 120].map(|n| {
            let token = Token { n, table_limit: 100, start: 3, release: String::new() };
            decode(&token.to_text(), Board::new(n).unwrap(), &table)
        });
        assert_eq!(inside.unwrap(), 3);
        assert!(past.unwrap_err().to_string().contains("another release"));
    }
}

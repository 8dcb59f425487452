//! `moves`

use std::io::Write;
use std::ops::RangeInclusive;

use anstyle::Style;

use super::backend::{Backend, Where};
use super::output::{BLUNDER, Format, HEADING, or, width};
use super::review::Mistake;
use crate::proto::{ListMovesRequest, Move};
use crate::service::MAX_ITEMS;
use crate::typed;

#[derive(clap::Args)]
pub struct Moves {
    /// Boards, or ranges like 1..12 (both ends included), with Alice to move
    #[arg(value_name = "N", required = true, allow_negative_numbers = true, value_parser = typed::boards)]
    boards: Vec<RangeInclusive<i64>>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    backend: Where,
}

impl Moves {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut backend = Backend::open(&self.backend).await?;
        let mut out = self.format.open("Move")?;
        let largest = self.boards.iter().map(|range| *range.end()).max().unwrap_or(1);
        let (take, after) = (width("take", largest / 2), width("leaves", largest));
        let heading = format!("{:>take$}  {:>after$}  winner  moves left", "take", "leaves");
        // Several boards get a column of their own, or a line each if there is no room for that.
        let is_one = matches!(&self.boards[..], [only] if only.start() == only.end());
        let has_column = !is_one && width("board", largest) + 2 + heading.len() <= out.columns;
        let board = |cell: &str| match has_column {
            true => format!("{cell:>0$}  ", width("board", largest)),
            false => String::new(),
        };
        let heading = board("board") + &heading;
        let row_width = heading.len();
        if out.is_for_people() && backend.is_past_table(largest).await? {
            let caveat = "a search chose the first take, and slips are not marked";
            out.note(&backend.table_note(caveat))?;
        }
        if largest > 1 {
            out.remark(HEADING, heading)?;
        }
        for n in self.boards.iter().cloned().flatten() {
            let (moves, mut cell) = (list(&mut backend, n).await?, board(&n.to_string()));
            if !is_one && !has_column {
                out.remark(HEADING, format!("From {n}:"))?;
            }
            if moves.is_empty() {
                out.remark(
                    Style::new(),
                    format!("{cell}There is no move from 1, so Alice has lost."),
                )?;
            }
            for listed in &moves {
                out.print(listed, |out| {
                    let winner = out.player(listed.expected_winner());
                    let (cell, left) =
                        (std::mem::replace(&mut cell, board("")), or(listed.moves_left, "unknown"));
                    write!(
                        out,
                        "{cell}{:>take$}  {:>after$}  {winner:<6}  {left:>10}",
                        listed.take, listed.after
                    )?;
                    match Mistake::of(listed) {
                        None => writeln!(out),
                        Some(Mistake::Blunder { .. }) => out.end_row(row_width, BLUNDER, "blunder"),
                        Some(slip) => out.end_row(row_width, slip.style(), slip),
                    }
                })?;
            }
            out.flush()?;
        }
        Ok(())
    }
}

/// Every move from `n`, best first.
pub async fn list(backend: &mut Backend, n: i64) -> anyhow::Result<Vec<Move>> {
    let mut client = backend.client(n).await?;
    let mut request = ListMovesRequest { n, page_size: MAX_ITEMS as i32, ..Default::default() };
    let mut moves = Vec::new();
    loop {
        let page = client.list_moves(request.clone()).await;
        let page = page.map_err(|status| backend.failure(status))?.into_inner();
        moves.extend(page.moves);
        if page.next_page_token.is_empty() {
            return Ok(moves);
        }
        request.page_token = page.next_page_token;
    }
}

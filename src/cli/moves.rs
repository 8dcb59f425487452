//! `moves`

use std::io::Write;

use anstyle::Style;

use super::backend::{Backend, reach_of_moves};
use super::output::{BLUNDER, Format, HEADING, or, width};
use super::remote::Remote;
use crate::game::Board;
use crate::proto::{ListMovesRequest, Move};
use crate::service::MAX_ITEMS;
use crate::typed;

#[derive(clap::Args)]
pub struct Moves {
    /// The board, with Alice to move
    #[arg(allow_negative_numbers = true, value_parser = typed::board)]
    n: Board,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

impl Moves {
    pub async fn run(self) -> anyhow::Result<()> {
        let n = self.n.get();
        let moves = list(&mut Backend::open(&self.remote).await?, n).await?;
        let mut out = self.format.open("Move");
        let (take, after) = (width("take", n / 2), width("leaves", n));
        if moves.is_empty() {
            out.remark(Style::new(), "There is no move from 1, so Alice has lost.")?;
        } else {
            out.remark(
                HEADING,
                format!("{:>take$}  {:>after$}  winner  moves left", "take", "leaves"),
            )?;
        }
        for listed in &moves {
            out.print(listed, |out| {
                let winner = out.player(listed.expected_winner());
                let left = or(listed.moves_left, "unknown");
                write!(
                    out,
                    "{:>take$}  {:>after$}  {winner:<6}  {left:>10}",
                    listed.take, listed.after
                )?;
                if listed.blunder {
                    write!(out, "  {}", out.paint(BLUNDER, "blunder"))?;
                }
                writeln!(out)
            })?;
        }
        Ok(out.flush()?)
    }
}

/// Every move from `n`, best first.
pub async fn list(backend: &mut Backend, n: i64) -> anyhow::Result<Vec<Move>> {
    let mut client = backend.client(reach_of_moves(n))?;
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

//! `solve`

use std::io::{self, Write};
use std::ops::RangeInclusive;

use anstyle::Style;
use anyhow::Context;
use tonic::{Code, Status};

use super::backend::{Backend, Where};
use super::names::MethodName;
use super::output::{Format, HEADING, Output, or, printable, width};
use super::progress::Progress;
use super::{BadUsage, stdin};
use crate::proto::{BatchSolveRequest, SolveRequest, SolveResponse};
use crate::service::MAX_ITEMS;
use crate::typed;

#[derive(clap::Args)]
pub struct Solve {
    /// Boards, ranges like 1..20 (both ends included), or - to read one a line from stdin
    #[arg(value_name = "N", required = true, allow_negative_numbers = true, value_parser = Source::parse)]
    sources: Vec<Source>,
    /// How to decide the winner [default: the table where it reaches, else parity]
    #[arg(long, ignore_case = true)]
    method: Option<MethodName>,
    /// Say why the winner wins
    #[arg(long)]
    explain: bool,
    /// Past the table, search longer for a good take, as the lookahead strategy does
    #[arg(long)]
    look_ahead: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    backend: Where,
}

#[derive(Clone)]
enum Source {
    Range(RangeInclusive<i64>),
    Stdin,
}

impl Source {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "-" { Ok(Self::Stdin) } else { typed::boards(text).map(Self::Range) }
    }

    fn count(&self) -> Option<u64> {
        match self {
            Self::Range(range) => Some(range.end().abs_diff(*range.start()) + 1),
            Self::Stdin => None,
        }
    }

    fn largest(&self) -> Option<i64> {
        match self {
            Self::Range(range) => Some(*range.end()),
            Self::Stdin => None,
        }
    }
}

impl Solve {
    pub async fn run(self) -> anyhow::Result<()> {
        let total = self.sources.iter().try_fold(0_u64, |sum, one| sum.checked_add(one.count()?));
        // Rows that go to a terminal or a pipe may appear where the bar would be.
        let is_into_file = std::fs::metadata("/dev/stdout").is_ok_and(|out| out.is_file());
        let (backend, out) =
            (Backend::open(&self.backend).await?, self.format.open("SolveResponse")?);
        // The method `table` prints no row past the table, but fails there.
        let owes_note = out.is_for_people() && self.method != Some(MethodName::Table);
        let goes_past_table = match self.sources.iter().filter_map(Source::largest).max() {
            Some(largest) if owes_note => backend.is_past_table(largest).await?,
            _ => false,
        };
        let widest = self.sources.iter().map(|source| source.largest().unwrap_or(i64::MAX)).max();
        let mut solver = Solver {
            progress: is_into_file.then(|| Progress::new("Solving", total)),
            solved: 0,
            backend,
            out,
            owes_note,
            goes_past_table,
            columns: Columns::new(widest.unwrap_or(1)),
            method: self.method,
            explain: self.explain,
            look_ahead: self.look_ahead,
        };
        for source in self.sources {
            match source {
                Source::Range(range) => solver.solve_range(range).await?,
                Source::Stdin => solver.solve_stdin().await?,
            }
        }
        Ok(solver.out.flush()?)
    }
}

struct Solver {
    progress: Option<Progress>,
    solved: u64,
    backend: Backend,
    out: Output,
    /// Whether the note about the table is still to be printed, should a board be past it.
    owes_note: bool,
    /// Whether an argument is past the table. The note then stands above the header, and otherwise
    /// above the first such row from stdin.
    goes_past_table: bool,
    columns: Columns,
    method: Option<MethodName>,
    explain: bool,
    look_ahead: bool,
}

impl Solver {
    async fn solve_range(&mut self, mut range: RangeInclusive<i64>) -> anyhow::Result<()> {
        while !range.is_empty() {
            self.solve(range.by_ref().take(MAX_ITEMS).collect()).await?;
        }
        Ok(())
    }

    /// Solves whatever lines have arrived, so that a slow writer gets its answers at once.
    async fn solve_stdin(&mut self) -> anyhow::Result<()> {
        let (mut lines, mut arrived) = (stdin::lines()?, Vec::new());
        while lines.recv_many(&mut arrived, MAX_ITEMS).await > 0 {
            let mut numbers = Vec::new();
            let read = arrived.drain(..).try_for_each(|line| {
                numbers.extend(number_on(&line.context("cannot read stdin")?)?);
                anyhow::Ok(())
            });
            // The lines before a bad one still get their answers.
            self.solve(numbers).await?;
            read?;
        }
        Ok(())
    }

    async fn solve(&mut self, numbers: Vec<i64>) -> anyhow::Result<()> {
        let mut client = self.backend.client(numbers.iter().copied().max().unwrap_or(1)).await?;
        if self.method.is_none() && !self.explain && !self.look_ahead {
            let answer = client.batch_solve(BatchSolveRequest { numbers }).await;
            let results =
                answer.map_err(|status| self.backend.failure(status))?.into_inner().results;
            return Ok(self.print(&results)?);
        }
        for n in numbers {
            let method = self.method.map_or(0, MethodName::number);
            let Self { explain, look_ahead, .. } = *self;
            let answer = client.solve(SolveRequest { n, method, explain, look_ahead }).await;
            self.print(&[answer.map_err(|status| self.failure(status))?.into_inner()])?;
        }
        Ok(())
    }

    fn failure(&self, status: Status) -> anyhow::Error {
        let is_past_table =
            status.code() == Code::OutOfRange && self.method == Some(MethodName::Table);
        match self.backend.table_advice().filter(|_| is_past_table) {
            Some(advice) => BadUsage(format!("{}\n{advice}", status.message())).into(),
            None => self.backend.failure(status),
        }
    }

    fn print(&mut self, results: &[SolveResponse]) -> io::Result<()> {
        for result in results {
            if self.owes_note && (self.goes_past_table || result.game_length.is_none()) {
                let caveat = "the take is a search's choice, and may not be the best";
                self.out.note(&self.backend.table_note(caveat))?;
                self.owes_note = false;
            }
            self.out.print(result, |out| self.columns.row(out, result))?;
        }
        self.solved += results.len() as u64;
        self.progress.iter().for_each(|progress| progress.set(self.solved));
        self.out.flush()
    }
}

fn number_on(line: &stdin::Line) -> Result<Option<i64>, BadUsage> {
    // A spreadsheet may quote a cell, or save an empty column beside it.
    let cell = line.text.trim_end_matches([',', ';']);
    let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    if cell.is_empty() {
        return Ok(None);
    }
    typed::board(cell).map(|board| Some(board.get())).map_err(|why| {
        let heading = line.number == 1 && !cell.starts_with(char::is_numeric);
        let hint = if heading { "; if this line is a heading, leave it out" } else { "" };
        BadUsage(format!("line {} of stdin: {why}{hint}", line.number))
    })
}

struct Columns {
    n: usize,
    take: usize,
    headed: bool,
}

impl Columns {
    fn new(largest: i64) -> Self {
        Self { n: width("n", largest), take: width("best take", largest / 2), headed: false }
    }

    fn row(&mut self, out: &mut Output, result: &SolveResponse) -> io::Result<()> {
        let Self { n, take, .. } = *self;
        if !std::mem::replace(&mut self.headed, true) {
            out.remark(
                HEADING,
                format!("{:>n$}  winner  {:>take$}    moves  nim-value", "n", "best take"),
            )?;
        }
        writeln!(
            out,
            "{:>n$}  {:<6}  {:>take$}  {:>7}  {:>9}",
            result.n,
            out.player(result.winner()),
            or(result.best_take, "none"),
            or(result.game_length, "unknown"),
            result.grundy_value(),
        )?;
        for sentence in printable(&result.explanation).split_inclusive(". ") {
            out.paragraph(4, Style::new(), sentence.trim_end())?;
        }
        Ok(())
    }
}

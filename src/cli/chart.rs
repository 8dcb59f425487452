//! A game for people, as `replay` draws it.

use std::io::{self, Write};

use anstyle::Style;

use super::output::{HEADING, Output, colour_of, count_moves, is_dumb_terminal, width};
use super::review::Review;
use crate::proto::play_game_response::Event;
use crate::proto::{GameStarted, Move, Player};

const WIDEST_BAR: usize = 24;
const BAR_HEADING: &str = "log scale";

/// A row for each move, with a bar for the board that it leaves.
pub struct Chart {
    first: i64,
    // The widths of the columns. That of the bars is 0 if the terminal has no room for them.
    number: usize,
    take: usize,
    board: usize,
    bar: usize,
    /// The width of a row, with the widest bar.
    row: usize,
    is_plain: bool,
    opening: usize,
    review: Review,
}

impl Chart {
    pub fn new(first: i64, most_moves: i64, opening: usize, columns: usize) -> Self {
        let (number, take) = (width("move", most_moves), width("take", first / 2));
        let board = width("board", first);
        let figures = number + "  player  ".len() + take + 2 + board + 2;
        let room = columns.saturating_sub(figures).min(WIDEST_BAR);
        let bar = if room < BAR_HEADING.len() { 0 } else { room };
        Self {
            first,
            number,
            take,
            board,
            bar,
            row: figures + bar,
            is_plain: is_dumb_terminal(),
            opening,
            review: Review::default(),
        }
    }

    pub fn draw(&mut self, out: &mut Output, event: Event) -> io::Result<()> {
        match event {
            Event::Started(started) => self.head(out, started),
            Event::Move(played) => self.row(out, played),
            Event::Finished(end) => {
                let (winner, moves) = (out.player(end.winner()), count_moves(end.move_count));
                writeln!(out, "\n{winner} wins after {moves}.")
            }
        }
    }

    /// Sums up each side's mistakes.
    pub fn end(&self, out: &mut Output) -> io::Result<()> {
        for side in [Player::Alice, Player::Bob] {
            out.remark(
                Style::new(),
                format!("{} made {}.", out.player(side), self.review.summary(side)),
            )?;
        }
        if let Some(note) = self.review.unchecked() {
            out.remark(Style::new(), note)?;
        }
        out.flush()
    }

    fn head(&mut self, out: &mut Output, started: GameStarted) -> io::Result<()> {
        let Self { first, number, take, board, bar, .. } = *self;
        self.review.start(started);
        let winner = out.player(started.expected_winner());
        if let Some(length) = started.game_length {
            let moves = count_moves(length.into());
            let outlook = format!("With perfect play from {first}, {winner} wins in {moves}.\n");
            out.remark(Style::new(), outlook)?;
        } else {
            out.remark(Style::new(), format!("{winner} can force a win from {first}.\n"))?;
        }
        let heading = format!(
            "{:>number$}  player  {:>take$}  {:>board$}  {BAR_HEADING:.bar$}",
            "move", "take", "board"
        );
        out.remark(HEADING, heading)?;
        writeln!(out, "{:number$}          {:take$}  {first:>board$}  {}", "", "", self.bar(first))
    }

    fn row(&mut self, out: &mut Output, played: Move) -> io::Result<()> {
        let Self { number, take, board, .. } = *self;
        let player = out.player(played.player());
        let bar = out.paint(colour_of(played.player()), self.bar(played.after));
        write!(
            out,
            "{:>number$}  {player:<6}  {:>take$}  {:>board$}  ",
            played.number, played.take, played.after
        )?;
        match self.review.judge(&played) {
            None => writeln!(out, "{bar}")?,
            Some(mistake) => {
                write!(out, "{bar:0$}", self.bar)?;
                out.end_row(self.row, mistake.style(), mistake)?;
            }
        }
        if played.number == self.opening as i64 {
            writeln!(out, "{:number$}  (the opening ends here)", "")?;
        }
        Ok(())
    }

    /// On a log scale, since good play halves the board every few moves.
    fn bar(&self, board: i64) -> String {
        let share = (board as f64).ln() / (self.first.max(2) as f64).ln();
        let widest = 8 * self.bar;
        let eighths = ((share * widest as f64).round() as usize).max(1).min(widest);
        if self.is_plain {
            return "#".repeat(eighths.div_ceil(8));
        }
        "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
    }
}

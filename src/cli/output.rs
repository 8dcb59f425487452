//! Standard output, for people, as JSON or as CSV.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anstyle::{AnsiColor, Style};
use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor, Value};

use super::progress;
use crate::proto::{self, Player};

pub const HEADING: Style = Style::new().bold();
pub const SLIP: Style = AnsiColor::Magenta.on_default();
pub const BLUNDER: Style = AnsiColor::Red.on_default().bold();

#[derive(clap::Args)]
pub struct Format {
    /// Print each response as one line of canonical protobuf JSON
    #[arg(long)]
    json: bool,
    /// Print a table with the schema's field names as its header, and empty cells for unknowns
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

impl Format {
    /// Opens the output for a command that prints the schema's `message`.
    pub fn open(&self, message: &str) -> io::Result<Output> {
        let name = format!("divisorgame.v1.{message}");
        let kind = || proto::SCHEMA.get_message_by_name(&name).expect("a message of ours");
        let mut out = Output::for_people();
        if self.json {
            out.form = Form::Json(kind());
        } else if self.csv {
            let names: Vec<_> = kind().fields().map(|field| field.name().to_owned()).collect();
            writeln!(out, "{}", names.join(","))?;
            out.form = Form::Csv(kind());
        }
        Ok(out)
    }
}

enum Form {
    People,
    Json(MessageDescriptor),
    Csv(MessageDescriptor),
}

/// Buffered: flush it before waiting for anything.
pub struct Output {
    stdout: BufWriter<StdoutLock<'static>>,
    form: Form,
    colour: bool,
    /// The terminal's width. A file or a pipe has no limit, and so gets each row on one line.
    pub columns: usize,
}

impl Output {
    pub fn for_people() -> Self {
        let stdout = io::stdout().lock();
        let size = terminal_size::terminal_size_of(&stdout);
        Self {
            colour: wants_colour(&stdout),
            columns: size.map_or(usize::MAX, |(width, _)| width.0.into()),
            stdout: BufWriter::new(stdout),
            form: Form::People,
        }
    }

    /// Prints `message` in the form that was asked for, which may be `for_people`.
    pub fn print(
        &mut self,
        message: &impl prost::Message,
        for_people: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let (Form::Json(kind) | Form::Csv(kind)) = &self.form else {
            return for_people(self);
        };
        let message = DynamicMessage::decode(kind.clone(), &message.encode_to_vec()[..])?;
        if let Form::Csv(_) = self.form {
            let cells: Vec<_> = kind.fields().map(|field| cell(&message, &field)).collect();
            return writeln!(self, "{}", cells.join(","));
        }
        serde_json::to_writer(&mut self.stdout, &message)?;
        writeln!(self)
    }

    /// Prints a line that JSON and CSV have no place for.
    pub fn remark(&mut self, style: Style, line: impl Display) -> io::Result<()> {
        match self.form {
            Form::People => self.paragraph(0, style, &line.to_string()),
            _ => Ok(()),
        }
    }

    /// Prints `text`, broken between words where it is wider than the terminal.
    pub fn paragraph(&mut self, indent: usize, style: Style, text: &str) -> io::Result<()> {
        for line in textwrap::wrap(text, self.columns.saturating_sub(indent).max(1)) {
            writeln!(self, "{:indent$}{}", "", self.paint(style, line))?;
        }
        Ok(())
    }

    /// Ends a row that is `width` wide with a note, which goes below the row if it does not fit.
    pub fn end_row(&mut self, width: usize, style: Style, note: impl Display) -> io::Result<()> {
        let note = note.to_string();
        if width + 2 + note.len() <= self.columns {
            return writeln!(self, "  {}", self.paint(style, note));
        }
        writeln!(self)?;
        self.paragraph(6, style, &note)
    }

    pub fn is_for_people(&self) -> bool {
        matches!(self.form, Form::People)
    }

    /// Prints a note after all that has been printed. Scripts read the rows, so it goes to stderr.
    pub fn note(&mut self, note: &str) -> io::Result<()> {
        self.flush()?;
        progress::print_note(note);
        Ok(())
    }

    pub fn paint<T: Display>(&self, style: Style, text: T) -> Painted<T> {
        Painted(self.colour.then_some(style), text)
    }

    /// The player's name, in the player's colour.
    pub fn player(&self, player: Player) -> Painted<&'static str> {
        let name = match player {
            Player::Alice => "Alice",
            Player::Bob => "Bob",
            Player::Unspecified => "?",
        };
        self.paint(colour_of(player), name)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdout.write(bytes)
    }

    // Padding arrives a character at a time, which a `String` takes fastest.
    fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> io::Result<()> {
        let mut line = String::with_capacity(128);
        fmt::write(&mut line, text).map_err(io::Error::other)?;
        self.stdout.write_all(line.as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

fn cell(message: &DynamicMessage, field: &FieldDescriptor) -> String {
    match &*message.get_field(field) {
        _ if field.supports_presence() && !message.has_field(field) => String::new(),
        Value::String(text) if text.is_empty() => String::new(),
        Value::String(text) => format!("\"{}\"", printable(text).replace('"', "\"\"")),
        Value::EnumNumber(number) => {
            let known = field.kind().as_enum().and_then(|names| names.get_value(*number));
            known.map_or(number.to_string(), |value| value.name().to_owned())
        }
        other => other.to_string(),
    }
}

pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !is_refused && !is_dumb_terminal()
}

/// Whether the user says that their terminal shows only plain characters.
pub fn is_dumb_terminal() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

pub fn colour_of(player: Player) -> Style {
    if player == Player::Alice { AnsiColor::Cyan } else { AnsiColor::Yellow }.on_default()
}

/// Text whose padding ignores its colour codes.
pub struct Painted<T>(Option<Style>, T);

impl<T: Display> Display for Painted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(style) = self.0 else {
            return self.1.fmt(f);
        };
        write!(f, "{style}")?;
        self.1.fmt(f)?;
        write!(f, "{style:#}")
    }
}

/// A cell that shows a word when the value is absent.
pub fn or(value: Option<impl Display>, absent: &'static str) -> impl Display {
    fmt::from_fn(move |f| match &value {
        Some(value) => value.fmt(f),
        None => absent.fmt(f),
    })
}

/// The width of a column of numbers up to `largest`.
pub fn width(heading: &str, largest: i64) -> usize {
    heading.len().max(largest.to_string().len())
}

pub fn count_moves(count: i64) -> String {
    format!("{count} move{}", if count == 1 { "" } else { "s" })
}

/// A server's text, without the control characters that would drive a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

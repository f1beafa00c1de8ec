//! Text that knows its place in the file.

use std::str::FromStr;

use serde::Deserialize;

/// What people and spreadsheets put between squares, beside white space.
const SEPARATORS: &str = ",;\"|│║";

/// What is wrong with a file, and where. Lines and columns count from 1, as in an editor.
#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct ReadError {
    line: usize,
    column: usize,
    cause: String,
}

/// A slice of the file's text, which can report an error with its line and column.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    file: &'a str,
    pub text: &'a str,
}

pub fn is_separator(c: char) -> bool {
    c.is_whitespace() || SEPARATORS.contains(c)
}

impl<'a> Piece<'a> {
    pub fn whole(file: &'a str) -> Self {
        Self { file, text: file }
    }

    /// The piece for a slice of the same file.
    pub fn part(&self, text: &'a str) -> Self {
        Self { text, ..*self }
    }

    /// From the start of this piece to the end of a later one.
    pub fn through(&self, last: &Self) -> Self {
        self.part(&self.file[self.offset()..last.offset() + last.text.len()])
    }

    /// The empty piece just after the last non-blank character.
    pub fn end(&self) -> Self {
        self.part(&self.text[self.text.trim_end().len()..])
    }

    /// Each character that is not a separator.
    pub fn symbols(&self) -> impl Iterator<Item = Self> + use<'a> {
        let whole = *self;
        self.text
            .matches(|c| !is_separator(c))
            .map(move |symbol| whole.part(symbol))
    }

    /// The number of characters that are not separators.
    pub fn width(&self) -> usize {
        self.symbols().count()
    }

    pub fn words(&self) -> Vec<Self> {
        self.text
            .split(is_separator)
            .filter(|word| !word.is_empty())
            .map(|word| self.part(word))
            .collect()
    }

    /// Parses a whole number. `what` names the value in the error.
    pub fn number<T: FromStr>(&self, what: &str) -> Result<T, ReadError> {
        self.text
            .parse()
            .map_err(|_| self.error(format!("{what} must be a whole number in plain digits")))
    }

    /// Parses JSON. `wanted` is the advice at the end of the error.
    pub fn json<T: Deserialize<'a>>(&self, wanted: &str) -> Result<T, ReadError> {
        serde_json::from_str(self.text).map_err(|error| {
            let message = error.to_string();
            let cause = message
                .rsplit_once(" at line ")
                .map_or(&*message, |(cause, _)| cause);
            let start = self.error(format!("{cause}: {wanted}"));
            let indent = if error.line() > 1 {
                0
            } else {
                start.column - 1
            };
            let line = start.line + error.line().saturating_sub(1);
            ReadError {
                line,
                column: indent + error.column().max(1),
                ..start
            }
        })
    }

    pub fn error(&self, cause: impl Into<String>) -> ReadError {
        let before = &self.file[..self.offset()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        ReadError {
            line: before.matches('\n').count() + 1,
            column,
            cause: cause.into(),
        }
    }

    fn offset(&self) -> usize {
        self.text.as_ptr().addr() - self.file.as_ptr().addr()
    }
}

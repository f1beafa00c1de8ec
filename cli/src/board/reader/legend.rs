//! What the characters and numbers of a board file mean.

use super::piece::{Piece, is_separator};

/// The user's `--*-mark` options, and what the reader has inferred about the file.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Legend {
    /// A character that marks a queen in the board file, besides Q, such as '*' or x.
    #[arg(long, value_name = "CHAR", value_parser = parse_mark, requires = "board", help_heading = "Board")]
    pub queen_mark: Option<char>,
    /// A character that marks a blocked square in the board file, besides x, such as '#' or '*'.
    #[arg(long, value_name = "CHAR", value_parser = parse_mark, requires = "board", help_heading = "Board")]
    pub blocked_mark: Option<char>,
    /// A character that marks an empty square in the board file, besides the dot, such as o or x.
    #[arg(long, value_name = "CHAR", value_parser = parse_mark, requires = "board", help_heading = "Board")]
    pub empty_mark: Option<char>,
    /// Whether the board is drawn in 0 and 1.
    #[arg(skip)]
    pub has_digits: bool,
    #[arg(skip)]
    pub numbering: Numbering,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Queen,
    Blocked,
    Empty,
}

/// How a list gives the column of each row's queen. In each, -1 is a row without one.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Numbering {
    /// From 0, unless the list has n and no 0.
    #[default]
    Usual,
    /// From 1, with 0 for a row without a queen.
    FromOne,
    /// The board's size, and then columns from 1, as programming contests write it.
    SizeFirst,
}

impl Legend {
    /// A character that is given to two of the options, if any.
    pub fn repeated_mark(self) -> Option<char> {
        let marks = [self.queen_mark, self.blocked_mark, self.empty_mark];
        (0..3).find_map(|at| marks[at].filter(|_| marks[..at].contains(&marks[at])))
    }

    /// This legend with `symbol` as the character for `mark`, unless the user gave one for that mark.
    pub fn with(mut self, symbol: char, mark: Mark) -> Self {
        match mark {
            Mark::Queen => self.queen_mark.get_or_insert(symbol),
            Mark::Blocked => self.blocked_mark.get_or_insert(symbol),
            Mark::Empty => self.empty_mark.get_or_insert(symbol),
        };
        self
    }

    /// The mark that the user's options give a character. Case is ignored unless the options name both cases.
    pub fn named(self, symbol: char) -> Option<Mark> {
        let marks = [
            (self.queen_mark, Mark::Queen),
            (self.blocked_mark, Mark::Blocked),
            (self.empty_mark, Mark::Empty),
        ];
        let spellings = [
            symbol,
            symbol.to_ascii_lowercase(),
            symbol.to_ascii_uppercase(),
        ];
        let found = spellings
            .iter()
            .find_map(|&spelling| marks.iter().find(|named| named.0 == Some(spelling)));
        found.map(|named| named.1)
    }

    /// What a square's text means: by the user's options, or else by the usual marks.
    pub fn mark(self, square: &Piece) -> Option<Mark> {
        let usual = match square.text {
            "Q" | "q" => Some(Mark::Queen),
            "X" | "x" => Some(Mark::Blocked),
            "." | "#" | "_" | "-" | "" => Some(Mark::Empty),
            "0" if self.has_digits && self.empty_mark != Some('1') => Some(Mark::Empty),
            "1" if self.has_digits => match self.named('0') {
                None | Some(Mark::Empty) => Some(Mark::Queen),
                Some(_) => Some(Mark::Empty),
            },
            _ => None,
        };
        square
            .text
            .parse()
            .ok()
            .and_then(|symbol| self.named(symbol))
            .or(usual)
    }

    pub fn is_row(self, line: &Piece) -> bool {
        line.symbols().all(|symbol| self.mark(&symbol).is_some())
    }

    /// Whether the line is a row, but for a few typing mistakes.
    pub fn resembles_row(self, line: &Piece) -> bool {
        let known = line
            .symbols()
            .filter_map(|symbol| self.mark(&symbol))
            .count();
        2 * known >= line.width()
    }
}

fn parse_mark(text: &str) -> Result<char, &'static str> {
    let mark = text.parse().ok().filter(|&c| !is_separator(c));
    mark.ok_or(
        "give one character, such as '*', that is no space, comma, semicolon, bar or double quote",
    )
}

//! Reads a board from text in any of several formats.
//!
//! [`parse`] strips the `margins`, and then tries `columns`, `essence`, `json`, `sheet` and `drawing`. Each returns
//! `None` if the text is not in its format. Those that find rows pass them to `squares`, which reads the marks by
//! a [`Legend`]. [`ambiguity`] then checks whether the result is plausible, or another legend fits better.
//!
//! Text is passed around as [`Piece`]s, which know their place in the file for the sake of errors.

mod ambiguity;
mod columns;
mod drawing;
mod essence;
mod json;
mod legend;
mod margins;
mod piece;
mod position;
mod sheet;
mod squares;

pub use self::legend::Legend;
use self::piece::Piece;
pub use self::position::Position;

const NO_BOARD: &str = "this is no board. A board is rows such as .Q.x or 0100, in text, a spreadsheet or JSON; \
                        a line with each row's column; or a parameter file of CSPLib. \
                        For a list of squares, such as b2 f5, give N and each as --queen ROW,COL or --block ROW,COL";

pub fn read(text: &str, legend: Legend) -> Result<Position, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    ambiguity::choose(legend, |legend| parse(&text, legend))
}

fn parse(text: &str, mut legend: Legend) -> Result<Position, String> {
    let file = Piece::whole(text);
    let mut lines: Vec<Piece> = text.lines().map(|line| file.part(line)).collect();
    lines.retain(|line| !line.text.starts_with("```"));
    margins::remove_frames(&mut lines, legend);

    legend.has_digits = drawing::is_in_digits(&lines, legend);
    if legend.has_digits {
        // A size such as 10 would pass for a row.
        lines.retain(|line| line.text.trim().len() > 2 || line.text.trim().parse::<u8>().is_err());
    } else {
        margins::remove_row_numbers(&mut lines, legend);
    }

    // Only a sheet has a use for lines that hold nothing but separators.
    let written: Vec<Piece> = lines
        .iter()
        .copied()
        .filter(|line| line.width() > 0)
        .collect();

    columns::read_svg(file)
        .or_else(|| essence::read(text))
        .or_else(|| json::read(&written, legend))
        .or_else(|| columns::read_line(&written, legend))
        .or_else(|| sheet::read(&lines, legend))
        .or_else(|| drawing::read(&written, legend))
        .ok_or(NO_BOARD)?
        .map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests;

//! Rows of text in aligned columns.

use console::{Alignment, measure_text_width, pad_str};

/// The first `text_columns` are set to the left, and the others to the right.
pub fn table<const N: usize>(rows: &[[String; N]], text_columns: usize) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let side = |column| {
            if column < text_columns {
                Alignment::Left
            } else {
                Alignment::Right
            }
        };
        let cells = (0..N).map(|column| pad_str(&row[column], widths[column], side(column), None));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

//! Rows of text in aligned columns.

use console::{Alignment, measure_text_width, pad_str};

/// Lays out a table. The first `text_columns` columns are left-aligned, and the others right-aligned.
pub fn table<const N: usize>(rows: &[[String; N]], text_columns: usize) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
    });

    let mut lines = Vec::new();
    for row in rows {
        let mut cells = Vec::new();
        for (column, cell) in row.iter().enumerate() {
            let alignment = if column < text_columns {
                Alignment::Left
            } else {
                Alignment::Right
            };
            cells.push(pad_str(cell, widths[column], alignment, None));
        }
        lines.push(cells.join("  ").trim_end().to_owned());
    }
    lines.join("\n")
}

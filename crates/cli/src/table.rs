//! Plain tables.

/// Text without the control characters that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Rows with their columns aligned.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0).min(200)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}  ", printable(cell)))
            .collect::<String>()
            .trim_end()
            .to_string()
            + "\n"
    };
    rows.iter().map(line).collect()
}

/// Labelled lines; a label with several lines is written once.
pub fn labelled(blocks: &[(&str, Vec<String>)]) -> String {
    let rows = blocks.iter().flat_map(|(label, lines)| {
        lines
            .iter()
            .enumerate()
            .map(move |(at, line)| vec![if at == 0 { label.to_string() } else { String::new() }, line.clone()])
    });
    aligned(&rows.collect::<Vec<_>>())
}

//! Writes rows of cells, as CSV that a spreadsheet reads as it is meant or as plain lines.

/// Rows that are being written.
pub struct Writer {
    text: String,
    separator: char,
    starts_row: bool,
}

impl Writer {
    /// CSV.
    pub fn new() -> Writer {
        Writer { text: String::new(), separator: ',', starts_row: true }
    }

    /// Cells with spaces between them, whose text is quoted only if it would break its line.
    pub fn plain() -> Writer {
        Writer { separator: ' ', ..Writer::new() }
    }

    fn cell(&mut self) -> &mut String {
        if !std::mem::replace(&mut self.starts_row, false) {
            self.text.push(self.separator);
        }
        &mut self.text
    }

    /// Adds text. In CSV, an apostrophe goes before what a spreadsheet would run as a formula.
    pub fn text(&mut self, text: &str) {
        let is_csv = self.separator == ',';
        let is_formula = is_csv
            && text.trim_start().starts_with(['=', '+', '-', '@'])
            && !text.trim().replace(',', ".").parse().is_ok_and(f64::is_finite);
        let guard = if is_formula { "'" } else { "" };
        if text.contains(['\n', '\r']) || is_csv && text.contains([',', ';', '\t', '"']) {
            self.cell().extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
        } else {
            self.cell().extend([guard, text]);
        }
    }

    /// Adds a number, in the fewest digits that read back exactly.
    pub fn number(&mut self, value: f64) {
        self.cell().push_str(zmij::Buffer::new().format(value));
    }

    /// Adds texts and ends the row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        cells.into_iter().for_each(|cell| self.text(cell.as_ref()));
        self.end_row();
    }

    pub fn end_row(&mut self) {
        self.text.push('\n');
        self.starts_row = true;
    }

    pub fn finish(self) -> String {
        self.text
    }
}

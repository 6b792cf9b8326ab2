//! Where statements end. Comments and the line breaks inside a statement become spaces, byte for byte, so that the
//! grammar sees one statement a line and spans still point into the source.

use crate::Diagnostic;

/// The longest model, in bytes.
pub const MAX_LENGTH: usize = 1 << 18;
/// The deepest nesting of brackets and powers.
const MAX_NESTING: usize = 64;

/// The source with every statement on one line.
pub fn join(source: &str) -> Result<String, Diagnostic> {
    if source.len() > MAX_LENGTH {
        let message = format!("this is longer than the {} KiB that a model may be", MAX_LENGTH >> 10);
        return Err(Diagnostic::new(&(0..1), message).help("is this a data file? The model comes first, then the data"));
    }
    let mut joined = String::with_capacity(source.len());
    let (mut open, mut last) = (Vec::new(), None);
    for line in source.split_inclusive('\n') {
        let code = line.split(['#', '\n']).next().unwrap_or_default().replace('\u{feff}', "   ");
        let start = joined.len();
        if let Some((at, symbol)) =
            code.char_indices().find(|(_, symbol)| symbol.is_control() && !symbol.is_whitespace())
        {
            return Err(Diagnostic::new(
                &(start + at..start + at + 1),
                format!("the control character {symbol:?} is not part of the language"),
            )
            .help("save the model as plain text"));
        }
        if !open.is_empty() || code.split_whitespace().next() != Some("param") {
            track_brackets(&code, start, &mut open)?;
        }
        if code.split(['+', '*', '/', ',']).any(|run| run.matches(['^', '(']).count() > 4 * MAX_NESTING) {
            return Err(too_deep(start));
        }
        joined += &code;
        last = code.trim_end_matches([' ', '\t', '\r']).chars().next_back().or(last);
        let goes_on = !open.is_empty() || last.is_some_and(|last| "+-−*/^,=<>≤≥".contains(last));
        joined.extend(std::iter::repeat_n(' ', line.len() - code.len()));
        if !goes_on && line.ends_with('\n') {
            joined.pop();
            joined.push('\n');
        }
    }
    match open.pop() {
        Some((at, bracket)) => Err(Diagnostic::new(&(at..at + 1), format!("this `{bracket}` is never closed"))
            .help("a statement goes on while a bracket is open; add the closing one")),
        None => Ok(joined),
    }
}

fn too_deep(at: usize) -> Diagnostic {
    Diagnostic::new(&(at..at + 1), format!("brackets and powers may nest {MAX_NESTING} deep"))
        .help("name a part with `let`")
}

fn track_brackets(code: &str, start: usize, open: &mut Vec<(usize, char)>) -> Result<(), Diagnostic> {
    for (at, symbol) in code.char_indices().map(|(offset, symbol)| (start + offset, symbol)) {
        match symbol {
            '(' | '[' if open.len() == MAX_NESTING => return Err(too_deep(at)),
            '(' | '[' => open.push((at, symbol)),
            ')' | ']' if open.pop().is_none_or(|(_, opener)| (opener == '(') != (symbol == ')')) => {
                return Err(Diagnostic::new(&(at..at + 1), format!("this `{symbol}` closes nothing"))
                    .help("remove it, or add the bracket that it should close"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The leading comment, as one line.
pub fn description(source: &str) -> String {
    let comments =
        source.trim_start_matches('\u{feff}').trim_start().lines().map_while(|line| line.trim().strip_prefix('#'));
    comments.map(str::trim).collect::<Vec<_>>().join(" ")
}

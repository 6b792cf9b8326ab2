//! Pieces of HTML. Every function takes plain text and escapes it.

use pulldown_latex::{Parser, RenderConfig, Storage, config::DisplayMode};

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// An element that holds text.
pub fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}

/// A titled part of the page around some markup; nothing if there is none.
pub fn section(title: &str, markup: &str) -> String {
    if markup.is_empty() { String::new() } else { format!("<section>{}\n{markup}</section>\n", element("h2", title)) }
}

/// Markup that opens on a click.
pub fn folded(title: &str, markup: &str) -> String {
    format!("<details>{}{markup}</details>\n", element("summary", title))
}

/// A table whose first row is its header.
pub fn table(rows: &[Vec<String>]) -> String {
    let row = |(at, cells): (usize, &Vec<String>)| {
        let cells: String = cells.iter().map(|cell| element(if at == 0 { "th" } else { "td" }, cell)).collect();
        format!("<tr>{cells}</tr>\n")
    };
    format!("<div class=\"wide\"><table>\n{}</table></div>\n", rows.iter().enumerate().map(row).collect::<String>())
}

/// Labels with their lines.
pub fn definitions(blocks: &[(&str, Vec<String>)]) -> String {
    let block = |(label, lines): &(&str, Vec<String>)| {
        lines.iter().fold(element("dt", label), |all, line| all + &element("dd", line)) + "\n"
    };
    format!("<dl>\n{}</dl>\n", blocks.iter().filter(|own| !own.1.is_empty()).map(block).collect::<String>())
}

/// The body of LaTeX's `aligned` environment, as MathML.
pub fn formulas(aligned: &str) -> String {
    let (latex, storage, mut markup) =
        (format!("\\begin{{aligned}}{aligned}\\end{{aligned}}"), Storage::new(), String::new());
    let config = RenderConfig { display_mode: DisplayMode::Block, ..RenderConfig::default() };
    match pulldown_latex::push_mathml(&mut markup, Parser::new(&latex, &storage), config) {
        Ok(()) => format!("<div class=\"wide\">{markup}</div>\n"),
        Err(_) => element("pre", aligned),
    }
}

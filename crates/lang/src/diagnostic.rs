//! Errors in a model, with the place, the cause and a remedy.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::ops::Range;

/// What is wrong with a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The cause.
    pub message: String,
    /// The bytes of the source that it concerns.
    pub span: Range<usize>,
    /// What to do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    pub(crate) fn new(span: &Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), span: span.clone(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the nearest candidate, or else gives the general advice.
    pub(crate) fn suggest<'a>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = &'a str>,
        advice: &str,
    ) -> Diagnostic {
        self.help(
            crate::names::closest(name, candidates).map_or(advice.into(), |near| format!("did you mean `{near}`?")),
        )
    }

    /// The message with the file's name, the line and the marked source.
    pub fn render(&self, source: &str, path: &str) -> String {
        let span = source.floor_char_boundary(self.span.start)..source.ceil_char_boundary(self.span.end);
        let snippet = Snippet::source(source).path(path).annotation(AnnotationKind::Primary.span(span));
        let group = Level::ERROR.primary_title(&self.message).element(snippet);
        Renderer::plain().render(&[group.elements(self.help.iter().map(|help| Level::HELP.message(help)))])
    }
}

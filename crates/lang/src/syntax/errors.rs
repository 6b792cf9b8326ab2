//! Syntax errors in the user's words.

use super::Rule;
use crate::{Diagnostic, names};
use pest::error::{Error, ErrorVariant, InputLocation};

/// Each statement with an example of it.
const STATEMENTS: [(&str, &str); 9] = [
    ("data", "data x: features"),
    ("kernel", "kernel x = poly(degree = 2)"),
    ("param", "param nu = 0.3 in (0, 1]"),
    ("var", "var w in space(x), b, xi[i] >= 0"),
    ("let", "let f[i] = dot(w, x[i]) + b"),
    ("minimize", "minimize sqnorm(w) / 2 + C * sum(i, xi[i])"),
    ("maximize", "maximize sum(i, alpha[i])"),
    ("subject", "subject to"),
    ("predict", "predict sign(f[i])"),
];

fn describe(rule: &Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::name | Rule::variable | Rule::setting | Rule::label => "a name",
        Rule::power | Rule::number | Rule::group | Rule::sum_word | Rule::infinity => "an expression",
        Rule::plus | Rule::minus | Rule::times | Rule::over | Rule::caret => "an operator",
        Rule::relation => "a comparison",
        Rule::assign => "`=`",
        Rule::colon => "`:`",
        Rule::comma => "`,`",
        Rule::open => "`(`",
        Rule::close => "`)`",
        Rule::range_open | Rule::range_close => "a bracket",
        Rule::space_word => "`space`",
        _ => return None,
    })
}

fn expected(rules: &[Rule]) -> String {
    let mut words: Vec<_> = rules.iter().filter_map(describe).collect();
    words.sort_unstable();
    words.dedup();
    if words.contains(&"an expression") {
        words = vec!["an expression"];
    } else if words.contains(&"an operator") {
        words.retain(|word| !matches!(*word, "`(`" | "`:`"));
    }
    if words.is_empty() { "a statement".into() } else { words.join(" or ") }
}

/// The diagnostic for text that the grammar rejects.
pub fn explain(text: &str, error: &Error<Rule>) -> Diagnostic {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return Diagnostic::new(&(at..at), "the expression nests too deeply").help("name a part with `let`");
    };
    let (before, rest) = (&text[text[..at].rfind('\n').map_or(0, |end| end + 1)..at], &text[at..]);
    let is_letter = |symbol: char| symbol.is_alphanumeric() || symbol == '_';
    let length = rest.find(|symbol| !is_letter(symbol)).unwrap_or(rest.len());
    let token = &rest[..length.max(rest.chars().next().map_or(0, char::len_utf8))];
    let found = if token.trim().is_empty() { "the end of the line".into() } else { format!("`{token}`") };
    let diagnostic =
        Diagnostic::new(&(at..at + token.trim().len()), format!("expected {}, found {found}", expected(positives)));

    let first = before.split(|symbol| !is_letter(symbol)).find(|word| !word.is_empty()).unwrap_or(token);
    let example =
        |keyword: &str| STATEMENTS.iter().find(|statement| statement.0 == keyword).map(|statement| statement.1);
    let is_first = before.trim() == first;
    match (token, example(first), names::closest(first, STATEMENTS.map(|statement| statement.0))) {
        (_, None, Some(keyword)) if is_first => diagnostic.help(format!("did you mean `{keyword}`?")),
        ("=", None, _) => diagnostic.help("an equality is written `==`, and a definition starts with `let`"),
        ("=", ..) if before.contains("where ") => diagnostic.help("an equality is written `==`"),
        ("for", ..) => diagnostic.help("a constraint with an index holds for all its values; `where` limits them"),
        (".", ..) if before.trim() == "s" => diagnostic.help("write `subject to` on a line of its own, or nothing"),
        ("|", ..) => diagnostic.help("a norm is written `norm(w)` or `sqnorm(w)`, and an absolute value `abs(e)`"),
        ("*", ..) if before.ends_with('*') => diagnostic.help("a power is written `e^2`"),
        ("[", ..) if rest.split(']').next().is_some_and(|inside| inside.contains(',')) => {
            diagnostic.help("coordinate j of sample i is written `x[i][j]`")
        }
        _ if before.ends_with('[') => diagnostic.help("an index is a name, such as `i`, and stands for all its values"),
        _ if before.contains("sum(") && positives.contains(&Rule::where_word) => {
            diagnostic.help("a sum names its index first: `sum(i, xi[i])`")
        }
        _ if positives.contains(&Rule::times) && (length > 0 || token == "(") => {
            diagnostic.help("a product needs a `*`, as in `2 * C`")
        }
        (_, Some(example), _) => diagnostic.help(format!("for example: {example}")),
        _ => diagnostic.help(
            "a constraint reads like `alpha[i]: y[i] * f[i] >= 1`; to go on with a long line, end it with an operator",
        ),
    }
}

//! The syntax tree, built from the pest grammar.

mod errors;
mod tree;

pub use tree::{Declaration, Ends, Kind, Label, Node, Span, Statement, Test, Word};

use crate::{Comparison, Diagnostic, Rational, Sense};
use num_bigint::BigInt;
use pest::Parser;
use pest::iterators::Pair;

#[derive(pest_derive::Parser)]
#[grammar = "src/fp.pest"]
struct Grammar;

type Parsed<'a> = Pair<'a, Rule>;

/// The statements of a model.
pub fn parse(source: &str) -> Result<Vec<Statement>, Diagnostic> {
    let joined = crate::lines::join(source)?;
    let pairs = Grammar::parse(Rule::model, &joined).map_err(|error| errors::explain(&joined, &error))?;
    for number in pairs.clone().flatten().filter(|pair| pair.as_rule() == Rule::number) {
        if exact(number.as_str()).is_none() {
            return Err(Diagnostic::new(&span(&number), "this number is outside the range of double precision"));
        }
    }
    Ok(pairs.filter_map(statement).collect())
}

/// The exact value of a decimal literal.
pub fn exact(text: &str) -> Option<Rational> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent =
        exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() <= 300 && mantissa.len() <= 340)?;
    let digits: BigInt = format!("{whole}{fraction}").parse().ok()?;
    let value = Rational::from(digits) * Rational::from(BigInt::from(10)).pow(exponent - fraction.len() as i32);
    text.parse::<f64>().ok()?.is_finite().then_some(value)
}

fn span(pair: &Parsed) -> Span {
    let start = pair.as_span().start();
    start..start + pair.as_str().trim_end().len()
}

fn all<'a>(pair: &Parsed<'a>, rule: Rule) -> impl Iterator<Item = Parsed<'a>> + use<'a> {
    pair.clone().into_inner().filter(move |child| child.as_rule() == rule)
}

fn child<'a>(pair: &Parsed<'a>, rule: Rule) -> Parsed<'a> {
    all(pair, rule).next().expect("the grammar requires this part")
}

fn word(pair: Parsed) -> Word {
    Word { text: pair.as_str().into(), span: span(&pair) }
}

fn name(pair: &Parsed) -> Word {
    word(child(pair, Rule::name))
}

fn label(pair: &Parsed) -> Label {
    Label { name: name(pair), index: all(pair, Rule::index).next().map(|index| name(&index)) }
}

fn sums(pair: &Parsed) -> Vec<Node> {
    all(pair, Rule::sum).map(node).collect()
}

fn relations(pair: &Parsed) -> Vec<(Comparison, Span)> {
    let comparison = |text: &str| match text {
        "<" => Comparison::Less,
        "<=" | "≤" => Comparison::AtMost,
        "==" => Comparison::Equal,
        ">=" | "≥" => Comparison::AtLeast,
        ">" => Comparison::Greater,
        _ => Comparison::Unequal,
    };
    all(pair, Rule::relation).map(|relation| (comparison(relation.as_str()), span(&relation))).collect()
}

fn test(pair: Parsed) -> Test {
    let [left, right] = <[Node; 2]>::try_from(sums(&pair)).expect("a comparison has two sides");
    Test { left, comparison: relations(&pair)[0].0, right, span: span(&pair) }
}

fn conditions(pair: &Parsed) -> Vec<Test> {
    all(pair, Rule::conditions).flat_map(|conditions| all(&conditions, Rule::comparison)).map(test).collect()
}

fn statement(pair: Parsed) -> Option<Statement> {
    let mut names = all(&pair, Rule::name).map(word).collect::<Vec<_>>();
    let body = || node(child(&pair, Rule::sum));
    Some(match pair.as_rule() {
        Rule::data => Statement::Data { kind: names.pop()?, names },
        Rule::kernel => {
            let settings = all(&pair, Rule::setting).map(|own| (name(&own), node(child(&own, Rule::sum)))).collect();
            Statement::Kernel { kind: names.pop()?, input: names.pop()?, settings }
        }
        Rule::param => Statement::Parameter {
            name: names.pop()?,
            default: sums(&pair).pop(),
            range: all(&pair, Rule::range).next().map(range),
        },
        Rule::var => Statement::Variables(all(&pair, Rule::variable).map(declaration).collect()),
        Rule::definition => Statement::Definition { label: label(&pair), body: body() },
        Rule::objective => {
            let sense = if all(&pair, Rule::minimize).next().is_some() { Sense::Minimize } else { Sense::Maximize };
            Statement::Objective { sense, body: body() }
        }
        Rule::predict => Statement::Predict(body()),
        Rule::constraint => Statement::Constraint {
            label: all(&pair, Rule::label).next().map(|own| label(&own)),
            sides: sums(&pair),
            relations: relations(&pair),
            conditions: conditions(&pair),
        },
        _ => return None,
    })
}

fn range(pair: Parsed) -> Ends {
    let closed = [child(&pair, Rule::range_open).as_str() == "[", child(&pair, Rule::range_close).as_str() == "]"];
    let mut ends = pair.clone().into_inner().filter(|end| matches!(end.as_rule(), Rule::sum | Rule::infinity));
    let ends = closed.map(|closed| ends.next().filter(|end| end.as_rule() == Rule::sum).map(|end| (node(end), closed)));
    Ends { span: span(&pair), ends: Box::new(ends) }
}

fn declaration(pair: Parsed) -> Declaration {
    let space = all(&pair, Rule::space).next().map(|space| name(&space));
    Declaration { label: label(&pair), space, bounds: relations(&pair).into_iter().zip(sums(&pair)).collect() }
}

/// The operands of a chain such as `a - b + c`, each with whether the inverse operator precedes it.
fn chain(pair: &Parsed, operand: Rule, inverse: Rule) -> Vec<(bool, Node)> {
    let parts: Vec<_> = pair.clone().into_inner().collect();
    let operands = parts.iter().enumerate().filter(|(_, part)| part.as_rule() == operand);
    operands.map(|(at, part)| (at > 0 && parts[at - 1].as_rule() == inverse, node(part.clone()))).collect()
}

fn power(pair: Parsed) -> Node {
    let is_primary = |part: &Parsed| !matches!(part.as_rule(), Rule::plus | Rule::minus);
    let mut value = node(pair.clone().into_inner().find(is_primary).expect("a power has a base"));
    let start = value.span.start;
    for index in all(&pair, Rule::index).take(3) {
        value = Node { span: start..span(&index).end, kind: Kind::Index(Box::new(value), name(&index)) };
    }
    if let Some(exponent) = all(&pair, Rule::power).next().map(node) {
        value = Node { span: start..exponent.span.end, kind: Kind::Power(Box::new(value), Box::new(exponent)) };
    }
    let negated = all(&pair, Rule::minus).count() % 2 == 1;
    if negated { Node { span: span(&pair), kind: Kind::Sum(vec![(true, value)]) } } else { value }
}

fn node(pair: Parsed) -> Node {
    let kind = match pair.as_rule() {
        Rule::sum => Kind::Sum(chain(&pair, Rule::product, Rule::minus)),
        Rule::product => Kind::Product(chain(&pair, Rule::power, Rule::over)),
        Rule::power => return power(pair),
        Rule::number => Kind::Number(exact(pair.as_str()).unwrap_or_default()),
        Rule::group if all(&pair, Rule::relation).next().is_some() => Kind::Test(Box::new(test(pair.clone()))),
        Rule::group => return Node { span: span(&pair), ..node(child(&pair, Rule::sum)) },
        Rule::total => Kind::Total(name(&pair), conditions(&pair), Box::new(node(child(&pair, Rule::sum)))),
        Rule::call => Kind::Call(name(&pair), sums(&pair), all(&pair, Rule::label).next().map(|own| label(&own))),
        _ => Kind::Name(pair.as_str().into()),
    };
    match kind {
        Kind::Sum(mut parts) | Kind::Product(mut parts) if parts.len() == 1 => parts.remove(0).1,
        kind => Node { span: span(&pair), kind },
    }
}

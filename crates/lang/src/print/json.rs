//! Problems as JSON, for other programs.

use super::{decimal, source};
use crate::{Axis, Expr, Factor, Problem, Relation, Shape, names};
use serde_json::{Value, json};

fn shape(shape: &Shape) -> Value {
    json!({ "sample": shape.sample, "coordinate": shape.coordinate, "vector": shape.vector })
}

fn factor(factor: &Factor) -> Value {
    let args: Vec<_> = factor.children().into_iter().map(terms).collect();
    match factor {
        Factor::Group(_) => json!({ "kind": "group", "args": args }),
        Factor::Symbol(symbol) => json!({ "kind": "symbol", "name": symbol.name, "shape": shape(&symbol.shape) }),
        Factor::Indicator(test) => {
            json!({ "kind": "condition", "name": super::Notation::Text.comparison(test.comparison), "args": args })
        }
        Factor::Point(space) => json!({ "kind": "sample", "name": space }),
        Factor::Entry(space) => json!({ "kind": "entry", "name": space }),
        Factor::Dot(..) => json!({ "kind": "dot", "args": args }),
        Factor::Sum(Axis::Sample, _) => json!({ "kind": "sum", "name": null, "args": args }),
        Factor::Sum(Axis::Coordinate(space), _) => json!({ "kind": "sum", "name": space, "args": args }),
        Factor::Call(call) => json!({ "kind": "atom", "name": call.atom.name, "args": args }),
    }
}

fn terms(expr: &Expr) -> Value {
    let power = |(own, exponent): (&Factor, &crate::Rational)| json!({ "factor": factor(own), "exponent": exponent.to_string() });
    expr.terms().map(|(monomial, number)| json!({ "coefficient": number.to_string(), "factors": Value::from_iter(monomial.iter().map(power)) })).collect()
}

/// An expression as source text and as its normal form.
pub fn expression_json(expr: &Expr) -> Value {
    json!({ "fp": source(expr), "terms": terms(expr) })
}

/// The declarations, objective and constraints of a problem.
pub fn problem_json(problem: &Problem) -> Value {
    let inputs = problem.inputs.iter().map(|own| json!({ "name": own.name, "kind": own.kind.word(), "kernel": own.kernel.as_ref().map(|kernel| &kernel.kind) }));
    let parameters = problem.parameters.iter().map(
        |own| json!({ "name": own.name, "default": own.default.as_ref().map(decimal), "range": own.range.to_string() }),
    );
    let constraints = problem.constraints.iter().map(|own| {
        json!({
            "multiplier": Some(&own.name).filter(|name| !names::is_hidden(name)),
            "left": expression_json(&own.left),
            "relation": match own.relation { Relation::Equal => "==", Relation::AtLeast => ">=", Relation::AtMost => "<=" },
            "right": expression_json(&own.right),
            "where": Some(&own.mask).filter(|mask| !mask.is_one()).map(expression_json),
        })
    });
    json!({
        "inputs": Value::from_iter(inputs),
        "parameters": Value::from_iter(parameters),
        "variables": Value::from_iter(problem.variables.iter().map(|own| json!({ "name": own.name, "shape": shape(&own.shape) }))),
        "sense": problem.sense.word(),
        "objective": expression_json(&problem.objective),
        "constraints": Value::from_iter(constraints),
    })
}

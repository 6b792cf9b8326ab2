//! Homogeneity: constants leave the atoms that scale with them.

use num_traits::One;
use svmfp_lang::atoms::{self, Monotone};
use svmfp_lang::{Call, Expr, Factor, Rational};

/// The part of an expression's content that is surely above zero.
pub fn positive_content(expr: &Expr) -> Expr {
    let content = expr.content().keep(Factor::is_positive);
    if content.leads_with_minus() { -content } else { content }
}

/// Takes constants out of homogeneous atoms, so that atoms that differ only by scale become one.
pub fn tidy(expr: &Expr) -> Expr {
    if !expr.any(|factor| matches!(factor, Factor::Call(_))) {
        return expr.clone();
    }
    expr.rewrite(&mut |factor| match factor {
        Factor::Call(call) if factor.is_variable() => Some(tidy_call(call)),
        _ => (!factor.is_variable()).then(|| factor.clone().into()),
    })
}

fn tidy_call(call: &Call) -> Expr {
    let mut args: Vec<_> = call.args.iter().map(tidy).collect();
    let mut outside = Expr::one();
    if *call.atom == atoms::SQUARE {
        (outside, args[0]) = args[0].factored();
        outside = outside.powi(2);
    } else if *call.atom == atoms::OVER {
        let content = positive_content(&args[1]);
        (args[1], outside) = (&args[1] / &content, content.powi(-1));
    } else if let Some(degree) = (call.atom.degree)(&args) {
        let content = args.iter().find(|arg| arg.is_variable()).map_or_else(Expr::one, positive_content);
        let scaled =
            args.iter_mut().enumerate().filter(|(k, _)| !matches!(call.atom.monotone_in(*k), Monotone::Fixed(..)));
        scaled.for_each(|(_, arg)| *arg = &*arg / &content);
        outside = content.pow(&degree);
    }
    outside * call.atom.labelled(args, call.label.clone())
}

/// The degree of homogeneity that all terms share. Constants inside an atom count as if they scaled too.
pub fn degree(expr: &Expr) -> Option<Rational> {
    let of_part = |part: &Expr| match part.as_factor() {
        _ if part.is_affine() => Some(Rational::one()),
        Some(Factor::Sum(_, inner)) => degree(inner),
        Some(Factor::Call(call)) => {
            let inner: Option<Vec<_>> = call.args.iter().filter(|arg| arg.is_variable()).map(degree).collect();
            Some((call.atom.degree)(&call.args)? * only(inner?)?)
        }
        _ => None,
    };
    only(expr.parts().keys().filter(|part| part.is_variable()).map(of_part).collect::<Option<_>>()?)
}

fn only(mut degrees: Vec<Rational>) -> Option<Rational> {
    degrees.dedup();
    degrees.pop().filter(|_| degrees.is_empty())
}

/// Whether a squared norm of a variable vector occurs in an expression.
pub fn has_kernel_term(expr: &Expr) -> bool {
    expr.any(|factor| matches!(factor, Factor::Call(call) if factor.is_variable() && *call.atom == atoms::SQUARE && call.args[0].shape().vector.is_some()))
}

/// The value of a symbol that makes a one-term expression equal to 1, if it occurs as a plain power.
pub fn solve_for(symbol: &svmfp_lang::Symbol, term: &Expr) -> Option<Expr> {
    let own = Factor::Symbol(symbol.clone());
    let exponent = term.as_term()?.0.get(&own)?;
    let rest = term.keep(|factor| *factor != own);
    (!rest.mentions(&symbol.name)).then(|| rest.pow(&-exponent.recip()))
}

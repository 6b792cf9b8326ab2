//! Constraints, with their labels, chains and conditions.

use super::{Checked, Lowerer};
use crate::syntax::{Label, Node, Span, Test};
use crate::{Comparison, Constraint, Diagnostic, Expr, Name, Relation};

impl<'a> Lowerer<'a> {
    pub(super) fn constraint(
        &mut self,
        label: Option<&Label>,
        sides: &'a [Node],
        relations: &[(Comparison, Span)],
        conditions: &[Test],
    ) -> Checked<()> {
        for (at, (pair, relation)) in sides.windows(2).zip(relations).enumerate() {
            let span = pair[0].span.start..pair[1].span.end;
            let (left, right, mask) = (self.value(&pair[0])?, self.value(&pair[1])?, self.conditions(conditions)?);
            self.check_addable(&left.expr, &right.expr, &span)?;
            let whole = left.with(&right, &left.expr - &right.expr)?.with(&mask, &left.expr - &right.expr)?;
            if let (Some(_), Some(second)) = (&whole.sample, &whole.coordinate) {
                return Err(Diagnostic::new(&second.span, "a constraint has at most one free index")
                    .help("add over the other one with `sum`"));
            }
            if whole.expr.shape().vector.is_some()
                && (relation.0 != Comparison::Equal || whole.indices().next().is_some())
            {
                return Err(Diagnostic::new(&span, "vectors can only be equated, and with no free index")
                    .help("compare a norm, `norm(w) <= 1`, or the coordinates, `w[j] >= 0`"));
            }
            if let Some(index) =
                label.and_then(|own| own.index.as_ref()).filter(|own| whole.indices().all(|free| free.text != own.text))
            {
                return Err(Diagnostic::new(&index.span, format!("`{}` is not free in this constraint", index.text))
                    .help("a label takes the constraint's free index, or none"));
            }
            let name = label.filter(|_| at == 0).map(|own| &own.name);
            name.map(|name| self.declare(name, None, false)).transpose()?;
            self.push_constraint(name.map(|name| name.text.clone()), &left.expr, relation, &right.expr, mask.expr)?;
            self.sides.push((Some(&pair[0]), &pair[1]));
            // A chain's middle is read twice, but names its multipliers once.
            self.labels.get_mut().dedup_by(|a, b| a.span == b.span);
        }
        Ok(())
    }

    pub(super) fn push_constraint(
        &mut self,
        name: Option<Name>,
        left: &Expr,
        (comparison, span): &(Comparison, Span),
        right: &Expr,
        mask: Expr,
    ) -> Checked<()> {
        let relation = match comparison {
            Comparison::Less | Comparison::AtMost => Relation::AtMost,
            Comparison::Greater | Comparison::AtLeast => Relation::AtLeast,
            Comparison::Equal => Relation::Equal,
            Comparison::Unequal => {
                return Err(Diagnostic::new(span, "`!=` is not convex").help("it is allowed only after `where`"));
            }
        };
        self.count(left.size() + right.size() + mask.size(), span)?;
        let strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        let name = name.unwrap_or_else(|| self.hidden_name());
        self.problem.constraints.push(Constraint {
            name,
            left: left.clone(),
            relation,
            right: right.clone(),
            mask,
            strict,
        });
        Ok(())
    }
}

//! The forms of a model, and what the rest of the product needs to know about each.

/// A form of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The model as written.
    Primal,
    /// The kernelised and simplified dual.
    Dual,
    /// The dual as max N − q·D over a set that is free of q.
    Normalized,
    /// The ratio of D and N − θ.
    Fractional,
    /// The convex equivalent of a ratio.
    Transformed,
    /// The linear term fixed at 2, with bounds scaled by μ.
    Mu,
    /// The linear term fixed at νn.
    Nu,
    /// The standard form that Clarabel takes.
    Conic,
}

/// One row of [`Form::facts`].
pub(crate) struct Facts {
    name: &'static str,
    pub title: &'static str,
    is_over_parameter: bool,
    /// Whether its first constraint fixes the linear term, where it descends from the dual.
    pub has_total: bool,
}

impl Form {
    /// Every form.
    pub const ALL: [Form; 8] = [
        Form::Primal,
        Form::Dual,
        Form::Normalized,
        Form::Fractional,
        Form::Transformed,
        Form::Mu,
        Form::Nu,
        Form::Conic,
    ];

    pub(crate) fn facts(self) -> Facts {
        let (name, title, is_over_parameter, has_total) = match self {
            Form::Primal => ("primal", "primal", false, false),
            Form::Dual => ("dual", "dual", false, false),
            Form::Normalized => ("normalized", "normalized dual", true, false),
            Form::Fractional => ("fractional", "fractional form", true, false),
            Form::Transformed => ("transformed", "transformed form", true, true),
            Form::Mu => ("mu", "μ-form", true, true),
            Form::Nu => ("nu", "ν-form", true, true),
            Form::Conic => ("conic", "conic form", false, false),
        };
        Facts { name, title, is_over_parameter, has_total }
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// Whether it is derived over one of the model's parameters, which can be chosen.
    pub fn is_over_parameter(self) -> bool {
        self.facts().is_over_parameter
    }
}

impl std::str::FromStr for Form {
    type Err = String;
    fn from_str(name: &str) -> Result<Form, String> {
        Form::ALL
            .into_iter()
            .find(|form| form.name() == name)
            .ok_or_else(|| format!("the forms are {}", Form::ALL.map(Form::name).join(", ")))
    }
}

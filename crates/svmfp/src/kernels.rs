//! The kernel of an input, from the model's declaration and the settings.

use crate::error::refuse;
use crate::settings::number;
use crate::{Result, Settings};
use std::collections::BTreeMap;
use svmfp_kernel::{Kernel, Points};
use svmfp_lang::{Expr, Input, KernelChoice, names};

/// A kernel whose `gamma` may still depend on the data.
#[derive(Clone, Debug)]
pub(crate) struct KernelSettings {
    pub kind: String,
    values: BTreeMap<String, f64>,
}

impl KernelSettings {
    pub fn new(Input { name: input, kernel: declared, .. }: &Input, settings: &Settings) -> Result<KernelSettings> {
        let own = settings
            .set
            .iter()
            .filter_map(|(name, text)| Some((name.strip_prefix(&**input)?.strip_prefix('.')?, text.trim())));
        let (kinds, given): (Vec<_>, Vec<_>) = own.partition(|own| own.0 == "kernel");
        let kind = kinds.last().map(|own| own.1.to_lowercase());
        let kind = kind.unwrap_or_else(|| declared.as_ref().map_or("linear".into(), |own| own.kind.to_string()));
        let Some((_, allowed)) = KernelChoice::KINDS.iter().find(|own| own.0 == kind) else {
            let known: Vec<_> = KernelChoice::KINDS.iter().map(|own| own.0).collect();
            refuse!("unknown kernel `{kind}`; the kernels are {}", known.join(", "));
        };
        let defaults = declared.iter().filter(|own| *own.kind == kind).flat_map(|own| &own.settings);
        let mut values: BTreeMap<_, _> = defaults
            .filter_map(|(name, value)| Some((name.to_string(), Expr::from(value.clone()).as_f64()?)))
            .collect();
        for (name, text) in given {
            let name = names::greek(name).map_or(name, |greek| greek.0);
            match (allowed.contains(&name), name, text) {
                (false, ..) if allowed.is_empty() => refuse!(
                    "`{input}.{name}` is not used: the {kind} kernel has no settings; choose another with `{input}.kernel`"
                ),
                (false, ..) => refuse!("`{input}.{name}` is not used: the {kind} kernel takes {}", allowed.join(", ")),
                (_, "gamma", "scale") => drop(values.remove(name)),
                _ => drop(values.insert(name.into(), number(&format!("{input}.{name}"), text)?)),
            }
        }
        if let Some(degree) =
            values.get("degree").filter(|degree| degree.fract() != 0.0 || !(1.0..=1000.0).contains(*degree))
        {
            refuse!("`{input}.degree` must be a whole number from 1 to 1000, not {degree}");
        }
        Ok(KernelSettings { kind, values })
    }

    /// The kernel, with `scale` for a `gamma` that is left open.
    pub fn resolve(&self, scale: impl Fn() -> f64) -> Kernel {
        let setting = |name: &str| match (self.values.get(name), name) {
            (Some(value), _) => *value,
            (None, "gamma") => scale(),
            (None, "degree") => 3.0,
            (None, _) => 0.0,
        };
        Kernel::new(&self.kind, setting).expect("the language and the kernel crate know the same kernels")
    }
}

/// The default `gamma` of some features: scikit-learn's "scale". A row of weight k counts k times.
pub fn scale_gamma(features: Points, weights: Option<&[f64]>) -> f64 {
    svmfp_kernel::scale_gamma(&features, weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_language_and_the_kernel_crate_know_the_same_kernels() {
        for &(kind, settings) in KernelChoice::KINDS {
            let described = Kernel::new(kind, |_| 2.0).unwrap().describe();
            assert_eq!(described, (kind, settings.iter().map(|name| (*name, 2.0)).collect()));
        }
    }
}

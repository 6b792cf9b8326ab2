//! Model text, through the checks, every form and every printer. A form printed as a model must read back.

#![no_main]

use svmfp::{Form, Format, Model, Settings};

libfuzzer_sys::fuzz_target!(|source: &str| {
    let Ok(model) = Model::parse("fuzzed", source) else { return };
    let _ = model.job(&Settings::default());
    let last = model.problem().parameters.last().map(|own| &*own.name);
    let traded = last.map(|_| (Form::Nu, last));
    for (form, over) in Form::ALL.map(|form| (form, None)).into_iter().chain(traded) {
        let Ok(derived) = model.derive(form, over) else { continue };
        let sheet = model.sheet(&derived);
        let _ = [Format::Text, Format::Latex, Format::Json].map(|format| sheet.print(format, true));
        let printed = sheet.print(Format::Fp, false);
        if let Err(error) = Model::parse("printed", &printed) {
            panic!("the {form:?} form does not read back:\n{printed}\n{error}");
        }
    }
});

//! Runs the `console` blocks of README.md and docs/*.md. Each page starts in a folder of its own that holds only
//! `models`. With `TRYCMD=overwrite`, the pages take the outputs that they get.

use crate::{Folder, PROGRAM, root};
use std::os::unix::fs::symlink;
use std::path::Path;

#[test]
fn the_examples_of_every_page_hold() {
    let (folder, cases) = (Folder::new(), trycmd::TestCases::new());
    let pages = std::fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([root().join("README.md")]).filter(|page| page.is_file());
    for (at, page) in pages.filter(|page| page.extension().is_some_and(|own| own == "md")).enumerate() {
        let link = folder.path(&format!("{at}-{}", page.file_name().unwrap().display()));
        symlink(&page, &link).unwrap();
        std::fs::create_dir(link.with_extension("in")).unwrap();
        symlink(root().join("models"), link.with_extension("in").join("models")).unwrap();
        cases.case(link);
    }
    cases.register_bin("svmfp-model", Path::new(PROGRAM)).run();
}

#[test]
fn the_reference_has_every_command_and_option() {
    let (folder, page) = (Folder::new(), std::fs::read_to_string(root().join("docs/command-line.md")).unwrap());
    for command in crate::manners::commands(&folder) {
        assert!(page.contains(&format!("| `{command}")), "{command}");
        let help = folder.run(&format!("{command} --help"));
        let words = help.split(|own: char| !own.is_alphanumeric() && own != '-');
        words.filter(|word| word.starts_with("--")).for_each(|option| assert!(page.contains(option), "{option}"));
    }
}

#[test]
fn the_model_in_the_readme_is_the_built_in_one() {
    let (folder, page) = (Folder::new(), std::fs::read_to_string(root().join("README.md")).unwrap());
    let source = page.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    std::fs::write(folder.path("svm_plus.fp"), source).unwrap();
    assert_eq!(folder.run("compile svm_plus.fp --form nu"), folder.run("compile svm_plus --form nu"));
}

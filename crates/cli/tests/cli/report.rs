//! `report`, also as a browser lays it out.

use crate::{Folder, installed, text};

/// Run beside the page, in a frame around it: writes what the browser made of the page.
const PROBE: &str = r#"<iframe src="page.html" width="400" height="800" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const shown = selector => all(selector).filter(own => own.getBoundingClientRect().height > 20).length;
  document.body.textContent = JSON.stringify({
    formulas: shown('math'), figures: shown('svg'), foreign: all('merror, script, b, img').length,
    overflows: page.documentElement.scrollWidth > 400, header: all('th').map(own => own.textContent),
    empty: all('path:not(.grid)').filter(own => own.getTotalLength() == 0 && own.getBBox().x == 0).length,
  })"></iframe>"#;

#[test]
fn a_browser_typesets_the_page_and_keeps_labels_as_text() {
    let (Some(browser), folder) = (installed(&["chromium", "chromium-browser", "google-chrome"]), Folder::new()) else {
        return;
    };
    folder.table("train.csv", &["<b>bold", "<img src=x> & co"], 100, 1);
    folder.run("solve c_svm train.csv -o fitted");
    folder.run("report fitted train.csv -o page.html");
    folder.write("probe.html", PROBE);
    let output = std::process::Command::new(browser)
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"])
        .args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--timeout=60000"])
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .arg(format!("file://{}", folder.path("probe.html").display()))
        .output()
        .unwrap();
    let dom = text(&output.stdout);
    let found = dom.find('{').zip(dom.rfind('}')).map(|(from, to)| &dom[from..=to]);
    let found: serde_json::Value = serde_json::from_str(found.unwrap_or_default()).expect(&dom);
    let counts = ["formulas", "figures", "foreign", "empty"].map(|key| found[key].as_u64().unwrap());
    assert_eq!((counts, &found["overflows"]), ([3, 3, 0, 0], &false.into()));
    assert!(found["header"].as_array().unwrap().contains(&"&lt;b&gt;bold".into()), "{found}");
}

#[test]
fn every_catalogue_model_has_a_sound_page() {
    let folder = Folder::new();
    let rows = crate::clouds(&["-1", "1"], 40, 1).into_iter();
    let rows = rows.map(|(y, u, v)| format!("{y},{},{},{v}\n", u + 2.0 * y.parse::<f64>().unwrap() + 1.0, v + 1.0));
    folder.write("train.csv", "y,x1,x2,xs1\n".to_string() + &rows.collect::<String>());
    for model in folder.run("models").lines().filter_map(|line| line.split(' ').next()) {
        folder.run(&format!("solve {model} train.csv -o fitted"));
        let predicts = folder.run(&format!("models {model}")).contains("\npredict ");
        for data in ["", "train.csv"].into_iter().filter(|data| predicts || data.is_empty()) {
            folder.run(&format!("report fitted {data} -o page.html"));
            let page = folder.read("page.html");
            assert!(page.contains("<math") && (data.is_empty() || page.contains("<svg")), "{model}");
            for flaw in ["<merror", "NaN", "inf ", "src=", "href=", "url("] {
                assert!(!page.contains(flaw), "{model} {data}: {flaw}");
            }
        }
    }
}

#[test]
fn the_page_has_the_search_or_the_path_of_its_own_training_data() {
    let folder = Folder::new();
    folder.table("train.csv", &["a", "b", "c"], 90, 1);
    folder.table("other.csv", &["a", "b", "c", "unseen"], 90, 2);
    let sections = |fit: &str, data: &str| {
        folder.run(&format!("{fit} -o fitted"));
        folder.run(&format!("report fitted {data} -o page.html"));
        ["<h2>Tuning", "<h2>Path", "Confusion matrix"].map(|title| folder.read("page.html").contains(title))
    };
    assert_eq!(sections("solve c_svm train.csv --set C=3", "train.csv"), [false, true, true]);
    assert_eq!(sections("solve c_svm train.csv --set C=3", "other.csv"), [false, false, true]);
    assert_eq!(sections("tune c_svm train.csv --grid C=1,10", ""), [true, false, false]);
    folder.fails("report fitted train.csv -o train.csv", 2, "an input of the same command");
}

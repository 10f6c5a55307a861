//! docs/security.md names the tests that hold each promise. They must exist.

use std::{fs, path::Path};

#[test]
fn every_test_that_the_page_names_exists() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let page = fs::read_to_string(docs.join("security.md")).unwrap();
    let promises: Vec<_> = page.split("\n### ").skip(1).map(|text| text.split("\n## ").next().unwrap()).collect();
    assert_eq!(promises.len(), 12);
    for promise in promises {
        // Each is a row: `| [FILE](PATH) | `NAME`, `NAME` |`.
        let rows: Vec<_> = promise.lines().filter_map(|line| line.strip_prefix("| [")?.split_once("](")).collect();
        assert!(!rows.is_empty(), "no test holds {promise}");
        for (path, names) in rows.iter().map(|(_, rest)| rest.split_once(')').unwrap()) {
            let source = fs::read_to_string(docs.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"));
            assert!(names.contains('`'), "{path} has no names");
            for name in names.split('`').skip(1).step_by(2) {
                assert!(source.contains(&format!("fn {name}(")), "{path} has no test {name}");
            }
        }
    }
}

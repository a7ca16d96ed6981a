//! The manual's tables of rules come from the rules themselves.

use expect_test::expect_file;
use landbot_core::{revert::rules::Gate, view::rulebook};

#[test]
fn the_manual_has_the_rules_as_they_are() {
    let manual = expect_file!["../../../../docs/reverts.md"];
    let mut text = manual.data();
    for (gate, name) in [(Gate::Open, "open"), (Gate::Merge, "merge")] {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = text.find(&marker).unwrap() + marker.len();
        let end = start + text[start..].find("<!-- end -->").unwrap();
        text.replace_range(start..end, &format!("\n{}\n", rulebook::table(gate)));
    }
    manual.assert_eq(&text);
}

use std::collections::BTreeMap;

use crate::first;

/// Each group is one fault, as different tools and workers print it, under its stored signature.
const FAULTS: &str = include_str!("samples/signatures.txt");

#[test]
fn one_fault_has_one_signature_and_no_other_fault_has_it() {
    let mut groups = BTreeMap::new();
    for group in FAULTS.split("\n=== ").skip(1) {
        let (signature, logs) = group.split_once('\n').expect("a heading and logs");
        assert!(
            groups.insert(signature, logs).is_none(),
            "{signature} is listed twice"
        );
    }
    let mut wrong = Vec::new();
    for (expected, logs) in groups {
        for log in logs.split("\n\n") {
            let signature = first(log).signature().0;
            if signature != expected {
                wrong.push(format!("{signature} is not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

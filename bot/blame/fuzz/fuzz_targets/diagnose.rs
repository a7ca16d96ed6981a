//! Any bytes are a log: reading them and signing their errors must not panic or hang.
//!
//! ```sh
//! cargo install cargo-fuzz
//! cd bot/blame
//! mkdir -p fuzz/corpus/diagnose
//! cat tests/log/samples/*.txt | split -l 12 - fuzz/corpus/diagnose/seed-
//! cargo fuzz run --sanitizer none diagnose -- -max_total_time=600 -timeout=10
//! ```

#![no_main]

use landbot_blame::{Class, diagnose};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let Ok(diagnosis) = diagnose(log) else {
        assert!(log.starts_with(&[0x1f, 0x8b]), "only gzip can be damaged");
        return;
    };
    assert_eq!(diagnosis.class == Class::None, diagnosis.errors.is_empty());
    for error in &diagnosis.errors {
        assert!(error.signature().0.starts_with(&error.class.to_string()));
    }
});

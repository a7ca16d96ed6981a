//! Any bytes are a log: reading them and signing their errors must not panic or hang.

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

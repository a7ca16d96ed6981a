use crate::{read, samples};

#[test]
fn each_sample_has_its_class_place_and_message() {
    let mut misread = Vec::new();
    for sample in samples::all() {
        let diagnosis = read(sample.log);
        let error = diagnosis.errors.first().cloned().unwrap_or_default();
        let place = match (&error.file, error.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (file, _) => file.clone().unwrap_or_default(),
        };
        let is_right = diagnosis.class.to_string() == sample.class
            && place == sample.place
            && error.message.contains(sample.mentions);
        if !is_right {
            misread.push(format!("{}: {error:?}", sample.name));
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn no_lookalike_holds_a_build_error() {
    let breakages = ["configure", "compile", "link"];
    for sample in samples::all()
        .iter()
        .filter(|sample| !breakages.contains(&sample.class))
    {
        let errors = read(sample.log).errors;
        assert!(
            !errors.iter().any(|error| error.class.is_build_breakage()),
            "{}",
            sample.name
        );
    }
}

#[test]
fn a_marked_failure_outweighs_a_green_exit() {
    let log = "a.c:1:1: error: no\n@@@STEP_FAILURE@@@\nprogram finished with exit code 0\n";
    assert_eq!(read(log).class.to_string(), "compile");
}

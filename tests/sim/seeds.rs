//! The simulation as CI runs it. `landbot-sim --seed N` replays a seed that fails.

use landbot_sim::{Summary, Theme, play, scripts};

#[test]
fn two_hundred_seeds_break_no_invariant() {
    let summary = Summary::of(Theme::Builds, 0..200, |_, _| {});
    assert!(summary.has_passed(), "{summary}");
}

#[test]
fn sixty_seeds_about_tests_name_most_culprits_and_no_flake() {
    let mut summary = Summary::of(Theme::Tests, 0..60, |_, _| {});
    assert!(
        summary.has_passed() && summary.misnamed.is_empty(),
        "{summary}"
    );
    assert!(summary.named_with_a_rebuilder() > Some(85.0), "{summary}");

    // The same run, had its namings come out otherwise. In each pair, the second has one too many wrong.
    for (all, most_wrong) in [(5, 0), (40, 1), (1_000, 4), (5_000, 4), (5_778, 5)] {
        for wrong in [most_wrong, most_wrong + 1] {
            (summary.counts).insert("namings that were wrong", wrong);
            (summary.counts).insert("namings that were right", all - wrong);
            assert_eq!(summary.has_passed(), wrong == most_wrong, "{summary}");
        }
    }
}

#[test]
fn no_script_breaks_an_invariant() {
    let failed = scripts::play("").filter_map(|(name, it)| Some((name, it.violation?)));
    assert_eq!(Vec::from_iter(failed), []);
}

#[test]
fn a_seed_replays_exactly() {
    let [first, second] = [(); 2].map(|()| {
        (0..4)
            .map(|seed| play(Theme::Builds, seed))
            .collect::<Vec<_>>()
    });
    assert_eq!(first, second);
    assert_ne!(first[0].trace, first[1].trace);
}

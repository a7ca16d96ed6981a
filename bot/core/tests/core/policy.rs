use landbot_core::policy::{Mode, Policy};

#[test]
fn each_mistake_gets_its_line_and_a_way_out() {
    for (text, error) in [
        (
            "aproval = 'any'",
            "line 2: unknown key `aproval`; did you mean `approval`?",
        ),
        (
            "\n[revert]\nmode = 'opne'",
            "line 4: unknown value `opne`; did you mean `open`?",
        ),
        (
            "[revert]\nmode = 'yes'",
            "line 3: unknown value `yes`; use one of: observe, comment, open, merge",
        ),
        (
            "[revert]\nmax_age = 'long'",
            "line 3: \"long\" is not a length of time",
        ),
        (
            "[[order]]\nafter = 'o/t'\n[[order]]\npaths = ['a']",
            "line 4: an order rule needs one of `after` and `before`",
        ),
        (
            "[[order]]\nafter = 'o/r'",
            "line 2: an order rule must name another repository",
        ),
        (
            "[[order]]\nafter = 'tests'",
            "line 3: \"tests\" is not a repository; write owner/name",
        ),
        (
            "[[soak]]\npaths = ['a']",
            "line 2: a soak needs either names in `builders` or `manual = true`",
        ),
        (
            "[[soak]]\nbuilders = ['a[']",
            "line 3: error parsing glob 'a['",
        ),
        (
            "[[builders]]\nnames = ['a']\nsource = 'buildbot'",
            "line 2: these builders are Buildbot's; give its address",
        ),
        (
            "buildbot = 'https://me:secret@lab.example/'",
            "line 2: `buildbot` must have no login",
        ),
        (
            "branch = '--upload-pack=x'",
            "line 2: `branch` must be a branch name",
        ),
        (
            "[[window]]\nopens = '0 0 9 * * 1'",
            "line 3: \"0 0 9 * * 1\" is not a crontab line: give five fields",
        ),
        (
            "[[window]]\nopens = '0 9 * * 8'",
            "line 3: \"0 9 * * 8\" is not a crontab line: weekdays are 0 to 7",
        ),
        (
            "[[window]]\nopens = '0 9 30 2 *'\nlasts = '1h'\nzone = 'UTC'",
            "line 2: this window never opens",
        ),
        (
            "[[window]]\nzone = 'Mars/Olympus'",
            "line 3: \"Mars/Olympus\" is not a time zone",
        ),
        (
            "[[freeze]]\nfrom = 2027-01-04",
            "line 3: 2027-01-04 is not a time with an offset",
        ),
    ] {
        let found = Policy::parse(&format!("repo = 'o/r'\n{text}"))
            .unwrap_err()
            .to_string();
        assert!(found.starts_with(error), "{text:?}: {found}");
    }
    assert_eq!(
        Policy::parse("").unwrap_err().to_string(),
        "line 1: missing key `repo`"
    );
}

fn operators() -> Policy {
    Policy::parse("repo = 'o/r'\nmaintainers = ['keeper']\n[[order]]\nafter = 'o/t'\n[revert]\nmode = 'open'\nlabels = ['l']").unwrap()
}

#[test]
fn a_repository_may_change_its_order_and_scope_and_lower_its_mode() {
    let policy = operators()
        .with_own("order = []\n[revert]\nmode = 'comment'\ncomment_only = ['docs/']")
        .unwrap();
    assert_eq!(
        (
            policy.order.len(),
            policy.revert.mode,
            policy.revert.labels.len()
        ),
        (0, Mode::Comment, 1)
    );
    assert!(policy.revert.comment_only.matches("docs/a/b.md"));
    assert_eq!(
        operators().with_own("[revert]\nmode = 'merge'").unwrap(),
        operators()
    );
    assert_eq!(operators().with_own("").unwrap(), operators());
}

#[test]
fn a_repository_may_change_nothing_else() {
    for text in [
        "buildbot = 'https://x'",
        "maintainers = ['me']",
        "approval = 'none'",
        "checks = []",
        "branch = 'b'",
        "contact = 'o/r#1'",
        "builders = []",
    ] {
        let error = operators().with_own(text).unwrap_err().to_string();
        assert!(
            error.starts_with("line 1: only the operator's policy may set `"),
            "{error}"
        );
    }
    assert!(
        operators()
            .with_own("repo = 'o/t'")
            .unwrap_err()
            .message
            .contains("another repository's rules")
    );
}

#[test]
fn keys_and_keywords_may_be_in_any_letter_case_and_names_keep_theirs() {
    let text = |mode: &str, zone: &str| {
        format!(
            "repo = 'o/r'\nchecks = ['Build']\n{mode}\n[[window]]\nopens = '@daily'\nlasts = '1h'\nzone = '{zone}'"
        )
    };
    let policy = Policy::parse(&text(
        "[Revert]\nMODE = 'Open'\non = ['Link']",
        "asia/tokyo",
    ))
    .unwrap();
    assert_eq!(
        policy,
        Policy::parse(&text(
            "[revert]\nmode = 'open'\non = ['link']",
            "Asia/Tokyo"
        ))
        .unwrap()
    );
    assert_eq!(policy.checks, ["Build"]);
}

#[test]
fn a_directory_covers_all_that_is_in_it_however_it_is_written() {
    let covers = |pattern: &str, path: &str| {
        operators()
            .with_own(&format!("revert.comment_only = ['{pattern}']"))
            .unwrap()
            .revert
            .comment_only
            .matches(path)
    };
    for pattern in ["docs", "docs/", "/docs", "/docs/**"] {
        assert!(
            covers(pattern, "docs/a/b.md") && !covers(pattern, "docs2/a"),
            "{pattern}"
        );
    }
    assert!(covers("docs/*", "docs/a") && !covers("docs/*", "docs/a/b.md"));
}

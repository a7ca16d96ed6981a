//! `landbot doctor`: each check passing, failing, and saying how to mend.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, time::Duration};

use anyhow::Result;
use axum::{Router, http::StatusCode};
use landbot_sandbox::{
    Access, Conclusion, Job, NewRun, Ruleset, Step, WebhookFault, discord::Discord,
};
use serde_json::{Value, json};

use super::{REPO, Site, contents};
use crate::support::{
    assert_within_contract,
    process::{Service, run},
    proxy::Proxy,
    scene::assert_has,
};

const CONFIG: &str = "landbot.toml";
const POLICY: &str = "policies/widget.toml";

/// A check, its outcome, and words that its detail or its advice has.
type Expected<'a> = (&'a str, &'a str, &'a [&'a str]);

impl Site {
    async fn ready() -> Result<Self> {
        let site = Self::new().await?;
        let url = format!("{}/webhooks/github", site.github.url());
        site.init(&[REPO, "--listen", "127.0.0.1:0", "--url", &url])
            .await?;
        Ok(site)
    }

    fn edit(&self, file: &str, from: &str, to: &str) -> Result<()> {
        let text = self.read(file)?;
        assert_has(&text, &[from]);
        Ok(std::fs::write(
            self.home.join(file),
            text.replace(from, to),
        )?)
    }

    /// These are all its warnings and failures, and it left every file as it was.
    async fn finds(&self, expected: &[Expected<'_>]) -> Result<()> {
        let before = contents(&self.home)?;
        let ran = run(&mut self.cli(&["doctor", "--json", "--config", CONFIG])).await;
        assert!(contents(&self.home)? == before, "doctor changed a file");
        let report: Value = serde_json::from_str(&ran.out)?;
        let checks = report["checks"].as_array().into_iter().flatten();
        let found: Vec<&Value> = checks.filter(|it| it["mend"].is_string()).collect();
        assert_eq!(found.len(), expected.len(), "{}", ran.out);
        for (found, (check, outcome, words)) in found.iter().zip(expected) {
            assert_eq!(
                [&found["check"], &found["outcome"]],
                [check, outcome],
                "{found}"
            );
            assert_has(&found.to_string(), words);
        }
        let passes = expected.iter().all(|(_, outcome, _)| *outcome != "failed");
        assert_eq!(
            (ran.code, &report["ok"]),
            (i32::from(!passes), &json!(passes))
        );
        Ok(())
    }

    async fn deliver_to(&self, url: &str) -> Result<()> {
        self.github.set_webhook_url(Some(url));
        let issue = self.admin.open_issue(REPO, "News", "").await?;
        self.admin.comment(&issue, "Hello").await?;
        self.github.webhooks_delivered().await;
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn all_passes_after_init_and_after_the_service_has_run() -> Result<()> {
    let site = Site::ready().await?;
    site.github.take_transcript();
    site.finds(&[]).await?;
    let transcript = site.github.transcript();
    assert!(!transcript.exchanges.iter().any(|exchange| exchange.wrote));

    let service = Service::spawn(&site.home.join(CONFIG), &[]).await?;
    let service = service.ready().await?;
    service.logs("widget.git: Counting objects").await?;
    service.logs("fetched").await?;
    site.deliver_to(&service.webhook_url()).await?;
    let said = run(&mut site.cli(&["doctor", "--config", CONFIG]))
        .await
        .ok();
    let checks = "policies key installation permissions events webhook branch-rules mirror reads builders last-build database";
    let passed = said
        .lines()
        .filter_map(|line| line.strip_prefix("ok")?.split_whitespace().next());
    assert_eq!(passed.collect::<Vec<_>>().join(" "), checks, "{said}");
    assert_has(
        &said,
        &[
            "took the last delivery",
            "git can fetch",
            "`CI / Linux`",
            "skipped  discord",
        ],
    );
    assert_within_contract(&site.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_key_and_the_installation() -> Result<()> {
    let site = Site::ready().await?;
    site.github.set_installed(REPO, false)?;
    std::fs::set_permissions(site.home.join("app.pem"), Permissions::from_mode(0o644))?;
    site.finds(&[
        ("key", "warning", &["chmod 600", "app.pem"]),
        (
            "installation",
            "failed",
            &["not installed", "/installations/new"],
        ),
    ])
    .await?;

    std::fs::set_permissions(site.home.join("app.pem"), Permissions::from_mode(0o640))?;
    site.github.set_installed(REPO, true)?;
    site.github.suspend_app(true);
    site.finds(&[(
        "installation",
        "failed",
        &["suspended", "/settings/installations/"],
    )])
    .await?;

    site.edit(CONFIG, "app_id = ", "app_id = 1")?;
    site.finds(&[("key", "failed", &["refused", "check `app_id`"])])
        .await?;
    std::fs::write(site.home.join("app.pem"), "no key")?;
    site.finds(&[("key", "failed", &["not an RSA key", "download a new one"])])
        .await?;
    run(&mut site.cli(&["doctor"]))
        .await
        .fails(2, &["--config", "landbot init"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn permissions_and_events_must_be_asked_for_and_accepted() -> Result<()> {
    let site = Site::ready().await?;
    site.github.edit_app(|app| {
        app.permissions.insert("checks".into(), Access::Read);
        app.events.remove("push");
    });
    site.github.accept_grant();
    site.finds(&[
        (
            "permissions",
            "failed",
            &[
                "App lacks `checks: write`",
                "/organizations/acme/settings/apps/landbot/permissions",
            ],
        ),
        ("events", "warning", &["App lacks `push`"]),
    ])
    .await?;

    site.github.edit_app(|app| {
        app.permissions.insert("checks".into(), Access::Write);
        app.permissions.insert("actions".into(), Access::Write);
        app.permissions.insert("workflows".into(), Access::Write);
        app.events.insert("push".into());
    });
    site.finds(&[
        (
            "permissions",
            "failed",
            &["not accepted `checks: write`", "have an owner accept"],
        ),
        ("events", "warning", &["not accepted `push`"]),
    ])
    .await?;
    site.github.accept_grant();
    site.finds(&[(
        "permissions",
        "warning",
        &["`actions: write`", "more than landbot needs"],
    )])
    .await?;

    let rebuilder = format!(
        "[[rebuilds.actions]]\nrepo = '{REPO}'\nbuilders = ['**']\nworkflow = 'ci.yml'\n[github]"
    );
    site.edit(CONFIG, "[github]", &rebuilder)?;
    site.finds(&[]).await?;
    assert_within_contract(&site.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_webhook() -> Result<()> {
    let site = Site::ready().await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let proxy = format!("http://{}", listener.local_addr()?);
    let router = Router::new()
        .route(
            "/refusing/webhooks/github",
            axum::routing::post(StatusCode::UNAUTHORIZED),
        )
        .fallback(StatusCode::BAD_GATEWAY);
    tokio::spawn(axum::serve(listener, router).into_future());
    for (path, outcome, words) in [
        (
            "/refusing/webhooks/github",
            "failed",
            "refused the signature",
        ),
        ("/webhooks/github", "warning", "502"),
        ("/hook?token=hidden", "warning", "/hook, does not end in"),
    ] {
        site.deliver_to(&format!("{proxy}{path}")).await?;
        site.finds(&[("webhook", outcome, &[words])]).await?;
    }
    site.github.set_webhook_url(None);
    site.finds(&[("webhook", "warning", &["sends none", "make it active"])])
        .await?;
    std::fs::write(site.home.join("webhook-secret"), "\n")?;
    site.finds(&[("webhook", "failed", &["`webhook_secret_file`"])])
        .await?;
    assert_within_contract(&site.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn branch_rules_that_the_app_cannot_bypass() -> Result<()> {
    let site = Site::ready().await?;
    site.edit(POLICY, "mode = \"observe\"", "mode = \"merge\"")?;
    let reviews = |count: u8, method: &str| {
        json!({"type": "pull_request", "parameters": {
            "required_approving_review_count": count, "allowed_merge_methods": [method],
            "dismiss_stale_reviews_on_push": false, "require_code_owner_review": false,
            "require_last_push_approval": false, "required_review_thread_resolution": false,
        }})
    };
    let strict =
        json!({"required_status_checks": [], "strict_required_status_checks_policy": true});
    let rules = [
        ("main", reviews(0, "squash")),
        ("main", reviews(0, "merge")),
        ("main", reviews(1, "squash")),
        ("main", json!({"type": "update"})),
        (
            "main",
            json!({"type": "required_status_checks", "parameters": strict}),
        ),
        ("release/", json!({"type": "creation"})),
        ("landbot/", json!({"type": "creation"})),
    ];
    let set = |app_may_bypass| {
        let sets = rules.iter().map(|(branches, rule)| Ruleset {
            branches: (*branches).to_owned(),
            rule: rule.clone(),
            app_may_bypass,
        });
        site.github.set_rulesets(REPO, sets.collect())
    };
    set(false)?;
    site.finds(&[
        ("branch-rules", "failed", &["no way to merge"]),
        (
            "branch-rules",
            "warning",
            &["Ruleset 3", "waits for a person"],
        ),
        ("branch-rules", "failed", &["Ruleset 4", "bypass list"]),
        ("branch-rules", "warning", &["Ruleset 5", "up to date"]),
        ("branch-rules", "failed", &["Ruleset 7", "`branch_prefix`"]),
    ])
    .await?;
    set(true)?;
    site.finds(&[
        ("branch-rules", "failed", &["no way to merge"]),
        ("branch-rules", "warning", &["never bypasses"]),
    ])
    .await?;
    site.github.bypass_only_in_pull_requests();
    site.finds(&[
        ("branch-rules", "failed", &["no way to merge"]),
        ("branch-rules", "warning", &["never bypasses"]),
        ("branch-rules", "failed", &["Ruleset 7", "`branch_prefix`"]),
    ])
    .await?;
    site.github.set_rulesets(REPO, Vec::new())?;
    site.github.set_merge_methods(REPO, &["rebase"])?;
    site.finds(&[]).await?;

    site.edit(POLICY, "branch = \"main\"", "branch = \"trunk\"")?;
    site.finds(&[
        (
            "branch-rules",
            "failed",
            &["no branch `trunk`", "perhaps to", "main"],
        ),
        ("mirror", "failed", &["no branch `trunk`"]),
        ("builders", "failed", &["nothing that builds `trunk`"]),
    ])
    .await?;
    assert_within_contract(&site.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn policies_and_builders() -> Result<()> {
    let site = Site::ready().await?;
    let unlisted = site.home.join("policies/other.toml");
    std::fs::write(&unlisted, "repo = 'acme/other'")?;
    site.finds(&[("policies", "warning", &["acme/other", "`repos`"])])
        .await?;
    std::fs::remove_file(unlisted)?;
    site.edit(POLICY, "[\"**\"]", "[\"**\", \"Gone\"]")?;
    site.finds(&[("builders", "warning", &["matches `Gone`"])])
        .await?;
    site.edit(POLICY, "\"**\", ", "")?;
    site.finds(&[("builders", "failed", &["leaves out `CI / Linux`"])])
        .await?;
    site.edit(POLICY, "\"actions\"", "\"buildbot\"")?;
    let master = format!("buildbot = '{}'", site.github.url());
    site.edit(POLICY, "checks = []", &master)?;
    site.finds(&[("builders", "failed", &["Buildbot at", "check the address"])])
        .await?;
    site.edit(POLICY, "mode =", "mood =")?;
    site.finds(&[("policies", "failed", &["widget.toml:", "`mode`"])])
        .await?;
    std::fs::write(site.home.join(POLICY), format!("repo = '{REPO}'"))?;
    site.finds(&[("builders", "warning", &["names none", "[[builders]]"])])
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_read_is_tried_and_each_builders_last_build_is_shown() -> Result<()> {
    let site = Site::ready().await?;
    site.github.set_webhook_fault(WebhookFault::Drop);
    let head = (site.admin.commit(REPO, "topic", "Add b", &[("b", "b\n")])).await?;
    let pr = site.admin.open_pr(REPO, "topic", "Add b", "").await?;
    site.admin.comment(&pr, "A remark").await?;
    site.github
        .report_check(&pr, "build", Conclusion::Failure)?;
    let tip = site.admin.merge(&pr).await?;
    site.github.advance(Duration::from_secs(60));
    let build = site
        .github
        .start_run(REPO, NewRun::push("ci.yml", "CI / Linux", &tip))?;
    let error = "b.c:1:1: error: unknown type name 'x'";
    let steps = vec![Step::new("Make", Conclusion::Failure, error)];
    site.github
        .finish_run(build, vec![Job::new("build", steps)])?;
    site.github.take_transcript();
    let said = run(&mut site.cli(&["doctor", "--config", CONFIG]))
        .await
        .ok();
    let last = format!("`CI / Linux` failed on {}", &tip[..7]);
    assert_has(
        &said,
        &[
            &last,
            "`build / Make`",
            "`compile`: unknown type name",
            "a failed check",
            "who edited a comment",
            "renamed files, rebased commits, a pull request's pushes",
        ],
    );
    let sent = site.github.transcript().exchanges;
    assert!(sent.iter().any(|it| it.path.contains(&head)) && !sent.iter().any(|it| it.wrote));
    assert_within_contract(&site.github);

    site.github.fail_field(&pr, Some("reviewThreads"))?;
    site.github.fail_requests_with("/activity");
    site.github
        .start_run(REPO, NewRun::push("new.yml", "New", &tip))?;
    site.github.advance(Duration::from_secs(1));
    site.github.expire_logs();
    site.finds(&[
        ("reads", "failed", &["cannot read pushes", "500"]),
        (
            "reads",
            "failed",
            &["the newest pull request", "Something went wrong"],
        ),
        (
            "last-build",
            "warning",
            &["`CI / Linux` failed", "no log of the job"],
        ),
        ("last-build", "warning", &["`New` has no recent build"]),
    ])
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_is_read_though_every_builder_is_green() -> Result<()> {
    let site = Site::ready().await?;
    site.github.fail_requests_with("/logs");
    let words = ["`CI / Linux` passed", "no log of the job"];
    site.finds(&[("last-build", "warning", &words)]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_that_cannot_be_read_and_a_build_from_the_future() -> Result<()> {
    let site = Site::ready().await?;
    site.github.set_webhook_fault(WebhookFault::Drop);
    site.github.refuse_rules(Some((404, "Not Found")));
    site.github.advance(Duration::from_secs(3600));
    let tip = site
        .admin
        .commit(REPO, "main", "Add b", &[("b", "b\n")])
        .await?;
    let build = (site.github).start_run(REPO, NewRun::push("ci.yml", "CI / Linux", &tip))?;
    let steps = vec![Step::new("Make", Conclusion::Success, "")];
    site.github
        .finish_run(build, vec![Job::new("CI / Linux", steps)])?;
    site.finds(&[
        ("branch-rules", "failed", &["the rules of `main`", "404"]),
        ("last-build", "warning", &["in the future"]),
    ])
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_mirror_and_the_database() -> Result<()> {
    let site = Site::ready().await?;
    let data = site.home.join("landbot-data");
    std::fs::create_dir_all(data.join("mirrors/acme/widget.git"))?;
    std::fs::write(data.join("mirrors/acme/widget.git/HEAD"), "rubbish")?;
    std::fs::write(data.join("landbot.db"), "rubbish ".repeat(1000))?;
    site.finds(&[
        (
            "mirror",
            "warning",
            &["widget.git is damaged", "clones again"],
        ),
        ("database", "failed", &["landbot.db"]),
    ])
    .await?;

    std::fs::remove_dir_all(&data)?;
    std::fs::write(&data, "")?;
    site.finds(&[("mirror", "failed", &["cannot write to", "`data_dir`"])])
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn discord() -> Result<()> {
    let site = Site::ready().await?;
    let discord = Discord::start(&site.github).await?;
    discord.configure(&site.home.join(CONFIG), &[(1, "admin")])?;
    site.finds(&[(
        "discord",
        "failed",
        &["slash commands are missing", "landbot discord register"],
    )])
    .await?;

    run(&mut site.cli(&["discord", "register", "--config", CONFIG]))
        .await
        .ok();
    let service = Service::spawn(&site.home.join(CONFIG), &[])
        .await?
        .ready()
        .await?;
    discord
        .set_endpoint(&format!("{}/webhooks/discord", service.url))
        .await?;
    let said = run(&mut site.cli(&["doctor", "--config", CONFIG]))
        .await
        .ok();
    assert_has(&said, &["ok       discord", "knows 1 user"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn discord_is_reached_through_a_proxy() -> Result<()> {
    let (site, proxy) = (Site::ready().await?, Proxy::start().await?);
    let discord = Discord::start(&site.github).await?;
    discord.configure(&site.home.join(CONFIG), &[(1, "admin")])?;
    let mut register = site.cli(&["discord", "register", "--config", CONFIG]);
    run(register.env("HTTP_PROXY", proxy.url())).await.ok();
    proxy.assert_carried_all(&format!("{}/api/v10", discord.url()), &discord.exchanges())
}

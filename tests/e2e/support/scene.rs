//! A scene: two small C repositories in the sandbox, people, and the real engine, on virtual time.
//!
//! Nothing happens by itself. A test acts, calls [`Scene::tick`], and looks at what landbot did.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use landbot::{
    config::{Config, policies},
    engine::{Engine, Reach, Settings},
    git::Mirrors,
    github::GitHub,
    ports::Clock,
    sources::Sources,
    store::Store,
};
use landbot_core::{Span, Time};
use landbot_sandbox::{
    BOT_LOGIN, Conclusion, Job, MAIN, NewRun, Options, Permission, Person, Pr, PrView, RunId,
    Sandbox, Step,
};
use tempfile::TempDir;
use tokio::{process::Command, sync::Mutex};

use super::process;

/// Its commits start builds.
pub const COMPILER: &str = "acme/compiler";
/// Its commits start none. Each build takes it at its latest.
pub const TESTS: &str = "acme/tests";

pub const HEADER: &str = "include/shape.h";
pub const HEADER_TEXT: &str = "int area(int width, int height);\n\n/* Sizes are in cells. */\n/* They are never negative. */\n/* Zero is allowed. */\n\nint border(int width, int height);\n";
pub const SOURCE: &str = "lib/shape.c";
pub const SOURCE_TEXT: &str = "#include \"shape.h\"\n\nint area(int width, int height) {\n  return width * height;\n}\n\n/* The corners count once. */\n\nint border(int width, int height) {\n  return 2 * (width + height) - 4;\n}\n";
pub const TEST: &str = "unit/square.c";
pub const TEST_TEXT: &str =
    "#include \"shape.h\"\n\nint main(void) {\n  return area(2, 2) != 4;\n}\n";

/// `logged` says which commit of the tests it took, and `silent` does not.
pub const BUILDERS: &str = r#"
[[builders]]
names = ["logged*"]
source = "actions"
uses = [{ repo = "acme/tests", step = "Checkout tests" }]

[[builders]]
names = ["silent*"]
source = "actions"
uses = [{ repo = "acme/tests" }]
"#;

pub const MERGE: &str = "[revert]\nmode = \"merge\"\n";
pub const OPEN: &str = "[revert]\nmode = \"open\"\n";

type Interlude = Arc<Meddling>;

#[derive(Default)]
struct Meddling {
    /// What is to happen the next time that landbot waits.
    at_next_wait: Mutex<Option<BoxFuture<'static, ()>>>,
    /// How far landbot's wall clock has been set back.
    set_back: OnceLock<Span>,
}

struct VirtualClock(Sandbox, Interlude);

#[async_trait]
impl Clock for VirtualClock {
    fn now(&self) -> Time {
        (self.1.set_back.get().copied().unwrap_or_default()).before(self.0.now())
    }

    fn steady(&self) -> Time {
        self.0.now()
    }

    async fn sleep(&self, span: Span) {
        self.0.advance(span.duration());
        if let Some(interlude) = self.1.at_next_wait.lock().await.take() {
            interlude.await;
        }
    }
}

pub struct Scene {
    pub github: Sandbox,
    /// These three have write access to both repositories.
    pub author: Person,
    pub reviewer: Person,
    pub neighbour: Person,
    pub stranger: Person,
    pub engine: Engine,
    pub store: Store,
    /// The file that [`Scene::restart`] opens.
    pub database: PathBuf,
    interlude: Interlude,
    dir: TempDir,
}

/// A pull request that is in.
pub struct Landed {
    pub pr: Pr,
    pub sha: String,
}

/// A build that has taken its commits and has yet to finish.
pub struct Building {
    builder: String,
    run: RunId,
    commits: [String; 2],
}

impl Building {
    /// A run that was dispatched, and so takes the commits that it was told to.
    pub fn of(run: RunId, compiler: &str, tests: &str) -> Self {
        Self {
            builder: "rebuild".to_owned(),
            run,
            commits: [compiler.to_owned(), tests.to_owned()],
        }
    }
}

impl Scene {
    /// Each policy is given without its `repo` line. The compiler's gets [`BUILDERS`] at its end.
    pub async fn new(compiler_policy: &str, tests_policy: &str) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let github = Sandbox::start(
            &dir.path().join("github"),
            Options {
                virtual_time: true,
                record: true,
            },
        )
        .await?;
        for repo in [COMPILER, TESTS] {
            github.create_repo(repo)?;
        }
        let committer = |login| {
            github.add_user(
                login,
                &[(COMPILER, Permission::Write), (TESTS, Permission::Write)],
            )
        };
        let (author, reviewer, neighbour) = (
            committer("author")?,
            committer("reviewer")?,
            committer("neighbour")?,
        );
        let stranger = github.add_user("stranger", &[])?;
        neighbour
            .commit(
                COMPILER,
                MAIN,
                "Start",
                &[(HEADER, HEADER_TEXT), (SOURCE, SOURCE_TEXT)],
            )
            .await?;
        neighbour
            .commit(TESTS, MAIN, "Start", &[(TEST, TEST_TEXT)])
            .await?;
        github.set_next_number(TESTS, 500)?;
        github.advance(Duration::from_secs(60));

        std::fs::create_dir(dir.path().join("policies"))?;
        write_policy(dir.path(), COMPILER, compiler_policy)?;
        write_policy(dir.path(), TESTS, tests_policy)?;
        std::fs::write(dir.path().join("app.pem"), github.app_key()?)?;
        std::fs::write(dir.path().join("secret"), github.webhook_secret())?;
        let (url, app) = (github.url(), github.app_id());
        let config = format!(
            "listen = \"127.0.0.1:0\"\ndata_dir = \"service\"\npolicies = \"policies\"\n\
             [github]\napi_url = \"{url}\"\ngit_url = \"{url}\"\napp_id = {app}\nprivate_key_file = \"app.pem\"\nwebhook_secret_file = \"secret\"\n\
             [timing]\npoll = \"200ms\"\nwrite_spacing = \"0s\"\n"
        );
        std::fs::write(dir.path().join("landbot.toml"), config)?;
        let interlude = Interlude::default();
        let database = dir.path().join("scene.db");
        let (engine, store) = start_engine(dir.path(), &database, &github, &interlude).await?;
        let mut scene = Self {
            github,
            author,
            reviewer,
            neighbour,
            stranger,
            engine,
            store,
            database,
            interlude,
            dir,
        };
        scene.tick().await?;
        Ok(scene)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn clock(&self) -> Arc<dyn Clock> {
        Arc::new(VirtualClock(self.github.clone(), self.interlude.clone()))
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir().join("landbot.toml")
    }

    /// The binary, pointed at the sandbox with the reviewer's token.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = process::landbot(self.dir());
        command
            .args(arguments)
            .env("LANDBOT_CONFIG", self.config_file())
            // The engine has a turn only when a test gives it one.
            .env("LANDBOT_WAIT", "0s")
            .env("GITHUB_TOKEN", self.reviewer.token());
        command
    }

    pub fn set_policy(&mut self, repo: &str, text: &str) -> Result<()> {
        write_policy(self.dir(), repo, text)?;
        self.engine
            .reload(policies::load(&Config::load(Some(&self.config_file()))?));
        Ok(())
    }

    /// A new engine over the same database and mirrors.
    pub async fn restart(&mut self) -> Result<()> {
        (self.engine, self.store) = start_engine(
            self.dir.path(),
            &self.database,
            &self.github,
            &self.interlude,
        )
        .await?;
        Ok(())
    }

    /// Lets landbot poll and do all that is due. Nothing may go wrong for it.
    pub async fn tick(&mut self) -> Result<()> {
        self.tick_in_trouble().await?;
        assert_eq!(self.engine.troubles(), Default::default());
        Ok(())
    }

    pub async fn tick_in_trouble(&mut self) -> Result<()> {
        self.pass(1);
        self.engine.turn(Reach::Everything).await?;
        while self
            .engine
            .wake()
            .is_some_and(|wake| wake <= self.github.now())
        {
            self.engine.turn(Reach::Hinted).await?;
        }
        self.pass(1);
        Ok(())
    }

    /// Makes something happen after landbot has decided on its next write, and before it sends it.
    pub async fn before_next_write(&self, interlude: impl Future<Output = ()> + Send + 'static) {
        *self.interlude.at_next_wait.lock().await = Some(Box::pin(interlude));
    }

    pub fn set_clock_back(&self, by: Span) {
        self.interlude.set_back.set(by).expect("only once");
    }

    pub fn pass(&self, seconds: u64) {
        self.github.advance(Duration::from_secs(seconds));
    }

    pub async fn after_hours(&mut self, hours: u64) -> Result<()> {
        self.pass(hours * 3600);
        self.tick().await
    }

    /// The reviewer comments `/landbot` and `command`, and landbot has its turn.
    pub async fn say(&mut self, pr: &Pr, command: &str) -> Result<()> {
        self.reviewer
            .command(pr, &format!("/landbot {command}"))
            .await?;
        self.tick().await
    }

    pub async fn propose_as(
        &self,
        who: &Person,
        repo: &str,
        title: &str,
        body: &str,
        files: &[(&str, &str)],
    ) -> Result<Pr> {
        self.pass(1);
        let branch = format!("topic-{}", self.github.now().timestamp());
        who.commit(repo, &branch, title, files).await?;
        who.open_pr(repo, &branch, title, body).await
    }

    /// The author opens a pull request, and the reviewer approves it.
    pub async fn approved(
        &self,
        repo: &str,
        title: &str,
        body: &str,
        files: &[(&str, &str)],
    ) -> Result<Pr> {
        let pr = self
            .propose_as(&self.author, repo, title, body, files)
            .await?;
        self.reviewer.approve(&pr).await?;
        Ok(pr)
    }

    /// The author opens a pull request, and the reviewer merges it without landbot.
    pub async fn land(
        &self,
        repo: &str,
        title: &str,
        body: &str,
        files: &[(&str, &str)],
    ) -> Result<Landed> {
        let pr = self
            .propose_as(&self.author, repo, title, body, files)
            .await?;
        let sha = self.reviewer.merge(&pr).await?;
        self.pass(1);
        Ok(Landed { pr, sha })
    }

    /// The neighbour pushes a commit that breaks nothing.
    pub async fn innocent(&self, repo: &str) -> Result<String> {
        self.pass(1);
        let sha = self
            .neighbour
            .commit(
                repo,
                MAIN,
                "Add a note",
                &[(
                    &format!("notes/{}.txt", self.github.now().timestamp()),
                    "a note\n",
                )],
            )
            .await?;
        self.pass(1);
        Ok(sha)
    }

    pub fn tip(&self, repo: &str) -> String {
        let branch = self.github.default_branch(repo).unwrap();
        self.github.branch(repo, &branch).unwrap().unwrap()
    }

    /// Starts a build of one commit of the compiler, with the tests at their latest.
    pub fn start_build(&self, builder: &str, commit: &str) -> Result<Building> {
        self.pass(1);
        let run = NewRun {
            branch: self.github.default_branch(COMPILER)?,
            ..NewRun::push(&format!("{builder}.yml"), builder, commit)
        };
        let run = self.github.start_run(COMPILER, run)?;
        Ok(Building {
            builder: builder.to_owned(),
            run,
            commits: [commit.to_owned(), self.tip(TESTS)],
        })
    }

    /// Really compiles the compiler's C files and then the tests'. Returns whether it is green.
    pub async fn finish_build(&self, building: Building) -> Result<bool> {
        let work = tempfile::tempdir()?;
        let mut steps = Vec::new();
        for ((repo, commit), name) in [COMPILER, TESTS]
            .iter()
            .zip(&building.commits)
            .zip(["compiler", "tests"])
        {
            let script = r#"mkdir "$2" && git --git-dir "$0" archive "$1" | tar -xC "$2" && failed=0 &&
                for file in $(find "$PWD/$2" -name '*.c' | sort); do
                    cc -fsyntax-only -Werror=implicit-function-declaration -I "$PWD/compiler/include" "$file" 2>&1 || failed=1
                done && exit $failed"#;
            let mut compile = Command::new("sh");
            compile
                .args(["-c", script])
                .arg(self.github.git_dir(repo)?)
                .args([commit, name])
                .current_dir(&work)
                .env("LC_ALL", "C");
            let output = compile.output().await?;
            let conclusion = if output.status.success() {
                Conclusion::Success
            } else {
                Conclusion::Failure
            };
            steps.push(Step::new(
                &format!("Build {name}"),
                conclusion,
                &String::from_utf8(output.stdout)?,
            ));
            if conclusion == Conclusion::Failure {
                break;
            }
        }
        let is_green = steps
            .iter()
            .all(|step| step.conclusion == Conclusion::Success);
        self.finish_with(building, steps)?;
        Ok(is_green)
    }

    /// Ends a build with steps that the test makes up, for what no source can cause.
    pub fn finish_with(&self, building: Building, steps: Vec<Step>) -> Result<()> {
        let said = if building.builder.starts_with("logged") {
            format!("HEAD is now at {} Latest\n", &building.commits[1][..9])
        } else {
            String::new()
        };
        let steps = [Step::new("Checkout tests", Conclusion::Success, &said)]
            .into_iter()
            .chain(steps)
            .collect();
        self.pass(60);
        self.github
            .finish_run(building.run, vec![Job::new(&building.builder, steps)])?;
        self.pass(1);
        Ok(())
    }

    /// Builds both repositories as they stand, and lets landbot see it. Returns whether it is green.
    pub async fn build(&mut self, builder: &str) -> Result<bool> {
        let is_green = self
            .finish_build(self.start_build(builder, &self.tip(COMPILER))?)
            .await?;
        self.tick().await?;
        Ok(is_green)
    }

    pub async fn view(&self, pr: &Pr) -> Result<PrView> {
        self.reviewer.pr(pr).await
    }

    pub async fn is_merged(&self, pr: &Pr) -> Result<bool> {
        Ok(self.view(pr).await?.merged_as.is_some())
    }

    /// The pull requests that landbot opened, oldest first.
    pub async fn bot_prs(&self, repo: &str) -> Result<Vec<PrView>> {
        Ok(self
            .reviewer
            .prs(repo)
            .await?
            .into_iter()
            .filter(|pr| pr.author == BOT_LOGIN)
            .collect())
    }

    /// landbot's comments, oldest first.
    pub async fn said_on(&self, pr: &Pr) -> Result<Vec<String>> {
        Ok(self
            .reviewer
            .comments(pr)
            .await?
            .into_iter()
            .filter(|comment| comment.author == BOT_LOGIN)
            .map(|comment| comment.body)
            .collect())
    }

    pub async fn status_on(&self, pr: &Pr) -> Result<String> {
        let said = self.said_on(pr).await?;
        said.iter()
            .find(|body| body.ends_with("<!-- landbot status -->"))
            .cloned()
            .with_context(|| format!("no status comment among {said:#?}"))
    }

    /// landbot's latest comment that is not the status comment.
    pub async fn notice_on(&self, pr: &Pr) -> Result<String> {
        self.said_on(pr)
            .await?
            .into_iter()
            .rfind(|body| !body.ends_with("<!-- landbot status -->"))
            .context("no notice")
    }

    /// What git prints in a repository's bare directory.
    pub async fn git(&self, repo: &str, arguments: &[&str]) -> Result<String> {
        let output = Command::new("git")
            .arg("--git-dir")
            .arg(self.github.git_dir(repo)?)
            .args(arguments)
            .output()
            .await?;
        anyhow::ensure!(output.status.success(), "git {arguments:?} failed");
        Ok(String::from_utf8(output.stdout)?)
    }
}

fn write_policy(dir: &Path, repo: &str, text: &str) -> Result<()> {
    let builders = if repo == COMPILER { BUILDERS } else { "" };
    let file = dir
        .join("policies")
        .join(format!("{}.toml", repo.replace('/', "-")));
    Ok(std::fs::write(
        file,
        format!("repo = \"{repo}\"\n{text}\n{builders}"),
    )?)
}

async fn start_engine(
    dir: &Path,
    database: &Path,
    sandbox: &Sandbox,
    interlude: &Interlude,
) -> Result<(Engine, Store)> {
    let config = Config::load(Some(&dir.join("landbot.toml")))?;
    let policies = policies::load(&config)?;
    let clock = Arc::new(VirtualClock(sandbox.clone(), interlude.clone()));
    let github = GitHub::as_app(&config.github, policies.keys()).await?;
    let github = Arc::new(github.with_clock(clock.clone()));
    let mirrors = Mirrors::new(dir.join("mirrors"), &config.github, github.clone(), None);
    let store = Store::open_sqlite(database).await?;
    let settings = Settings {
        write_spacing: Span::default(),
        dry_run: false,
        public_url: config.web.public_url.clone(),
    };
    let rebuilders = landbot::ci::rebuilders(&config.rebuilds, &github)?;
    let sources = Sources::on_github(github, Some(Arc::new(mirrors))).with_rebuilders(rebuilders);
    Ok((
        Engine::start(sources, store.clone(), clock, policies, settings).await?,
        store,
    ))
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

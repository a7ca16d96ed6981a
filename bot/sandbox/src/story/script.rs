//! What the people do, and what they wait for landbot to do.
//!
//! They see only what GitHub shows them. Of landbot's words they rely on the spellings that LLVM's
//! own tools do: `Revert "`, `Reapply "` and `This reverts commit`.

mod by_hand;

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{DateTime, Utc};

pub use self::by_hand::play_by_hand;
use super::changes::{self, Change};
use super::narration::{self, Line, name};
use super::{HEADER_PR, Lab, PROJECT, SPIRV_PR, SUITE, Stage, TEST_PR, verify_ending, wait_for};
use crate::{BOT_LOGIN, MAIN, Pr, PrView};

const LAND: &str = "/landbot land";

/// Plays the story against a landbot that is already running, and fails unless it ends as it should.
pub async fn play(stage: &Stage, lab: &impl Lab, narrate: impl Fn(Line) + Sync) -> Result<()> {
    let script = Script {
        stage,
        lab,
        narrate: &narrate,
    };
    let played = script.play().await;
    lab.release()?;
    match played {
        Ok(()) => Ok(()),
        Err(error) => {
            let said = script.all_that_landbot_said().await;
            Err(anyhow!(
                "{error:#}\n{}",
                said.unwrap_or_else(|error| format!("{error:#}"))
            ))
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Colour {
    Green,
    Red,
}

struct Script<'a, L> {
    stage: &'a Stage,
    lab: &'a L,
    narrate: &'a (dyn Fn(Line) + Sync),
}

impl<L: Lab> Script<'_, L> {
    async fn play(&self) -> Result<()> {
        let (test, wrapper) = (Pr::new(SUITE, TEST_PR), Pr::new(PROJECT, HEADER_PR));
        let spirv = Pr::new(PROJECT, SPIRV_PR);
        let Stage {
            author, neighbour, ..
        } = self.stage;
        for (who, pr) in [(author, &test), (author, &wrapper), (neighbour, &spirv)] {
            self.tell(
                who.login(),
                format!("has {} open: {}", name(pr), who.pr(pr).await?.title),
            );
        }
        self.builds_are(Colour::Green).await?;
        self.the_test_lands(&test, &wrapper).await?;
        self.the_wrapper_lands(&wrapper).await?;

        let is_left_alone =
            neighbour.pr(&spirv).await?.open && self.comments_of_landbot(&spirv).await?.is_empty();
        ensure!(is_left_alone, "landbot did not leave {spirv} alone");
        for line in verify_ending(&self.stage.dir)? {
            self.tell("git", line);
        }
        Ok(())
    }

    /// The test breaks CMake, and comes back through landbot's draft.
    async fn the_test_lands(&self, test: &Pr, wrapper: &Pr) -> Result<()> {
        let Stage {
            author, reviewer, ..
        } = self.stage;
        self.neighbour_lands(changes::BEFORE_TEST).await?;
        self.command(wrapper, &format!("{LAND} with {test}"))
            .await?;
        self.landbot_answers(wrapper).await?;
        let culprit = self.landbot_lands(test).await?;
        self.neighbour_lands(changes::AFTER_TEST).await?;
        self.builds_are(Colour::Red).await?;
        self.is_reverted(test, &culprit).await?;

        let draft = self.landbot_offers_draft(SUITE).await?;
        let fix = &changes::TEST_FIX;
        let checkout = author.checkout(SUITE, &draft.head_branch).await?;
        fix.commit(&checkout).await?;
        checkout.push().await?;
        drop(checkout);
        author
            .set_body(&draft.pr, &format!("{}\n\n{}", fix.body, draft.body))
            .await?;
        author.mark_ready(&draft.pr).await?;
        self.tell(
            author.login(),
            format!("pushes \"{}\" to it and marks it ready", fix.title),
        );
        reviewer.approve(&draft.pr).await?;
        self.tell(
            reviewer.login(),
            format!("approves {}, and gives no command", name(&draft.pr)),
        );

        self.neighbour_lands(changes::AFTER_TEST_REVERT).await?;
        self.still_waits(
            &draft.pr,
            "the builders are red until they build the revert",
        )
        .await?;
        self.builds_are(Colour::Green).await?;
        self.landbot_lands(&draft.pr).await?;

        self.neighbour_lands(changes::AFTER_TEST_REAPPLY).await?;
        self.still_waits(wrapper, "no build has included the fixed test yet")
            .await?;
        self.builds_are(Colour::Green).await
    }

    /// The compiler change breaks a C++98 test, and comes back through its author's own pull request.
    async fn the_wrapper_lands(&self, wrapper: &Pr) -> Result<()> {
        let Stage {
            author, reviewer, ..
        } = self.stage;
        let culprit = self.landbot_lands(wrapper).await?;
        self.neighbour_lands(changes::AFTER_WRAPPER).await?;
        self.builds_are(Colour::Red).await?;
        let revert = self.is_reverted(wrapper, &culprit).await?;
        let draft = self.landbot_offers_draft(PROJECT).await?;
        self.builds_are(Colour::Green).await?;

        let fix = &changes::WRAPPER_FIX;
        let checkout = author.checkout(PROJECT, fix.branch).await?;
        checkout.git(&["revert", "--no-edit", &revert]).await?;
        fix.commit(&checkout).await?;
        checkout.push().await?;
        drop(checkout);
        let title = format!(
            "Reapply \"{} (#{})\"",
            changes::WRAPPER.title,
            wrapper.number
        );
        let reapply = author
            .open_pr(PROJECT, fix.branch, &title, fix.body)
            .await?;
        self.tell(
            author.login(),
            format!(
                "opens their own reapply, {}, with \"{}\"",
                name(&reapply),
                fix.title
            ),
        );

        let closed = self.until_closed(&draft.pr, "close").await?;
        ensure!(
            closed.merged_as.is_none(),
            "landbot merged {}, which has no fix",
            draft.pr
        );
        self.tell("landbot", format!("closes its draft, {}", name(&draft.pr)));
        self.stage.pre_merge_passes(&reapply).await?;
        reviewer.approve(&reapply).await?;
        self.tell(reviewer.login(), format!("approves {}", name(&reapply)));
        self.command(&reapply, LAND).await?;
        self.landbot_lands(&reapply).await?;
        self.builds_are(Colour::Green).await
    }

    /// Waits for landbot's revert of `culprit` and has it landed. Returns the revert's commit.
    async fn is_reverted(&self, original: &Pr, culprit: &str) -> Result<String> {
        let what = format!("landbot to open a revert of {original}");
        let revert = self
            .landbot_opens(&what, &[SUITE, PROJECT], "Revert \"")
            .await?;
        let is_right = revert
            .body
            .contains(&format!("This reverts commit {culprit}"));
        ensure!(
            is_right,
            "the culprit is {original}, but landbot opened {}: {}",
            revert.pr,
            revert.title
        );
        self.tell(
            "landbot",
            format!("opens {}: {}", name(&revert.pr), revert.title),
        );
        self.quote(narration::quoted_error(&revert.body));
        self.quote(narration::first_item(&revert.body));
        self.command(&revert.pr, LAND).await?;
        self.landbot_lands(&revert.pr).await
    }

    async fn landbot_offers_draft(&self, repo: &str) -> Result<PrView> {
        let what = format!("landbot to open a draft reapply in {repo}");
        let draft = self.landbot_opens(&what, &[repo], "Reapply \"").await?;
        ensure!(
            draft.draft,
            "{} has no fix yet, but is not a draft",
            draft.pr
        );
        self.tell(
            "landbot",
            format!("opens the draft {}: {}", name(&draft.pr), draft.title),
        );
        Ok(draft)
    }

    async fn landbot_opens(&self, what: &str, repos: &[&str], title_start: &str) -> Result<PrView> {
        wait_for(what, || async {
            for repo in repos {
                let mut prs = self.stage.reviewer.prs(repo).await?.into_iter();
                let found = prs.find(|pr| {
                    pr.open && pr.author == BOT_LOGIN && pr.title.starts_with(title_start)
                });
                if found.is_some() {
                    return Ok(found);
                }
            }
            Ok(None)
        })
        .await
    }

    /// Returns the landed commit.
    async fn landbot_lands(&self, pr: &Pr) -> Result<String> {
        let landed = self.until_closed(pr, "land").await?.merged_as;
        let commit = landed.with_context(|| format!("{pr} was closed, and should have landed"))?;
        self.tell("landbot", format!("lands {} as {commit:.8}", name(pr)));
        Ok(commit)
    }

    async fn until_closed(&self, pr: &Pr, verb: &str) -> Result<PrView> {
        wait_for(&format!("landbot to {verb} {pr}"), || async {
            Ok(Some(self.stage.reviewer.pr(pr).await?).filter(|view| !view.open))
        })
        .await
    }

    async fn landbot_answers(&self, pr: &Pr) -> Result<()> {
        let what = format!("landbot to answer on {pr}");
        let answer = wait_for(&what, || async {
            Ok(self.comments_of_landbot(pr).await?.pop())
        })
        .await?;
        self.tell("landbot", format!("answers on {}", name(pr)));
        self.quote(narration::opening(&answer));
        Ok(())
    }

    async fn still_waits(&self, pr: &Pr, why: &str) -> Result<()> {
        self.let_the_suite_age().await?;
        ensure!(
            self.stage.reviewer.pr(pr).await?.open,
            "{pr} did not wait, though {why}"
        );
        self.tell("landbot", format!("has not landed {}: {why}", name(pr)));
        Ok(())
    }

    async fn command(&self, pr: &Pr, command: &str) -> Result<()> {
        let reviewer = &self.stage.reviewer;
        reviewer.command(pr, command).await?;
        self.tell(
            reviewer.login(),
            format!("comments on {}: {command}", name(pr)),
        );
        Ok(())
    }

    async fn neighbour_lands(&self, changes: &[Change]) -> Result<()> {
        let neighbour = &self.stage.neighbour;
        for change in changes {
            let pr = change.propose(neighbour).await?;
            neighbour.merge(&pr).await?;
            self.tell(
                neighbour.login(),
                format!("lands {}: {}", name(&pr), change.title),
            );
        }
        Ok(())
    }

    /// Lets each builder make one build of all that has landed.
    async fn builds_are(&self, expected: Colour) -> Result<()> {
        self.let_the_suite_age().await?;
        let outcomes = self.lab.build_and_hold(&self.stage.tip(PROJECT)?).await?;
        for outcome in &outcomes {
            let builder = outcome.builder;
            match &outcome.failure {
                Some(failure) => ensure!(
                    expected == Colour::Red,
                    "{builder} should be green, but \"{}\" failed:\n{}",
                    failure.step,
                    failure.log
                ),
                None => ensure!(
                    expected == Colour::Green,
                    "{builder} should be red, but is green"
                ),
            }
        }
        let names: Vec<&str> = outcomes.iter().map(|outcome| outcome.builder).collect();
        let failure = outcomes.iter().find_map(|outcome| outcome.failure.as_ref());
        let state = failure.map_or("green".to_owned(), |failure| {
            format!("RED at \"{}\"", failure.step)
        });
        self.tell("builders", format!("{} are {state}", names.join(" and ")));
        Ok(())
    }

    /// A build that logs no test-suite commit provably holds only those pushed in an earlier second.
    async fn let_the_suite_age(&self) -> Result<()> {
        let path = format!("/repos/{SUITE}/activity?ref=refs/heads/{MAIN}&per_page=1");
        let pushes = self.stage.reviewer.get(&path).await?;
        let pushed: DateTime<Utc> = serde_json::from_value(pushes[0]["timestamp"].clone())?;
        if self.stage.github.now().timestamp() <= pushed.timestamp() {
            self.stage.github.next_second().await;
        }
        Ok(())
    }

    async fn comments_of_landbot(&self, pr: &Pr) -> Result<Vec<String>> {
        let comments = self.stage.reviewer.comments(pr).await?.into_iter();
        Ok(comments
            .filter(|comment| comment.author == BOT_LOGIN)
            .map(|comment| comment.body)
            .collect())
    }

    /// For the error of a story that went wrong: landbot's comments say what it is waiting for.
    async fn all_that_landbot_said(&self) -> Result<String> {
        let mut said = String::new();
        for repo in [SUITE, PROJECT] {
            for view in self.stage.reviewer.prs(repo).await? {
                let mut texts = self.comments_of_landbot(&view.pr).await?;
                if view.author == BOT_LOGIN {
                    texts.insert(0, view.body);
                }
                for text in texts {
                    said.push_str(&format!(
                        "\n--- landbot, on {} ({}):\n{text}\n",
                        view.pr, view.title
                    ));
                }
            }
        }
        Ok(if said.is_empty() {
            "landbot has said nothing.".to_owned()
        } else {
            said
        })
    }

    fn quote(&self, line: Option<&str>) {
        if let Some(line) = line {
            let workers = format!("{}/workers/", self.stage.dir.display());
            self.tell("", narration::quote(&line.replace(&workers, "")));
        }
    }

    fn tell(&self, who: &str, text: String) {
        (self.narrate)(Line {
            who: who.to_owned(),
            text,
        });
    }
}

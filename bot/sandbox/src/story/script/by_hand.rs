//! The same story with no landbot: people land, revert and reapply everything themselves.

use anyhow::Result;

use super::{Colour, Script};
use crate::story::changes::{self, Change};
use crate::story::{HEADER_PR, Lab, PROJECT, SUITE, Stage, TEST_PR};
use crate::{MAIN, Pr};

/// Leaves a history to replay. Returns the two culprits, the test suite's first.
pub async fn play_by_hand(stage: &Stage, lab: &impl Lab) -> Result<[String; 2]> {
    let script = Script {
        stage,
        lab,
        narrate: &|_| {},
    };
    let played = script.play_by_hand().await;
    lab.release()?;
    played
}

impl<L: Lab> Script<'_, L> {
    async fn play_by_hand(&self) -> Result<[String; 2]> {
        let Stage {
            author,
            reviewer,
            github,
            ..
        } = self.stage;
        self.builds_are(Colour::Green).await?;

        self.neighbour_lands(changes::BEFORE_TEST).await?;
        let test = reviewer.merge(&Pr::new(SUITE, TEST_PR)).await?;
        self.neighbour_lands(changes::AFTER_TEST).await?;
        self.builds_are(Colour::Red).await?;
        // Within one second, nothing would say whether the red build or its revert came first.
        github.next_second().await;
        author.revert(SUITE, "revert", &test).await?;
        let title = format!("Revert \"{}\"", changes::TEST.title);
        let body = format!("Reverts {SUITE}#{TEST_PR}");
        let revert = author.open_pr(SUITE, "revert", &title, &body).await?;
        let revert = author.merge(&revert).await?;
        self.neighbour_lands(changes::AFTER_TEST_REVERT).await?;
        self.builds_are(Colour::Green).await?;
        self.author_reapplies(&changes::TEST, &revert, &changes::TEST_FIX)
            .await?;
        self.neighbour_lands(changes::AFTER_TEST_REAPPLY).await?;
        self.builds_are(Colour::Green).await?;

        let wrapper = reviewer.merge(&Pr::new(PROJECT, HEADER_PR)).await?;
        self.neighbour_lands(changes::AFTER_WRAPPER).await?;
        self.builds_are(Colour::Red).await?;
        github.next_second().await;
        let revert = author.revert(PROJECT, MAIN, &wrapper).await?;
        self.builds_are(Colour::Green).await?;
        self.author_reapplies(&changes::WRAPPER, &revert, &changes::WRAPPER_FIX)
            .await?;
        self.builds_are(Colour::Green).await?;
        Ok([test, wrapper])
    }

    async fn author_reapplies(&self, original: &Change, revert: &str, fix: &Change) -> Result<()> {
        let author = &self.stage.author;
        let checkout = author.checkout(fix.repo, fix.branch).await?;
        checkout.git(&["revert", "--no-edit", revert]).await?;
        fix.commit(&checkout).await?;
        checkout.push().await?;
        drop(checkout);
        let title = format!("Reapply \"{}\"", original.title);
        let reapply = author.open_pr(fix.repo, fix.branch, &title, fix.body);
        author.merge(&reapply.await?).await.map(drop)
    }
}

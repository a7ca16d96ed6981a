//! Stories with no chance in them. The checker judges them as it does a seed.

mod found;
mod promises;
mod steps;

use landbot_core::{Span, policy::Mode};

use crate::{
    Report,
    setup::Setup,
    world::{World, lab::Builder},
};

/// Its steps take the place of the storm.
pub(crate) struct Script {
    name: &'static str,
    mode: Mode,
    prepare: fn(&mut Setup),
    pub steps: &'static [fn(&mut World)],
    /// After each step so much time passes, and then landbot takes a turn.
    pub pause: Span,
    /// What must be so after the last step's turn.
    pub expect: fn(&mut World) -> bool,
}

impl Script {
    /// With three builders that report within each pause, and no checks on pull requests.
    const fn new(name: &'static str, mode: Mode, steps: &'static [fn(&mut World)]) -> Self {
        Self {
            name,
            mode,
            prepare: |_| {},
            steps,
            pause: Span::seconds(400),
            expect: |_| true,
        }
    }

    const fn with(self, prepare: fn(&mut Setup)) -> Self {
        Self { prepare, ..self }
    }

    const fn pausing(self, pause: Span) -> Self {
        Self { pause, ..self }
    }

    const fn expecting(self, expect: fn(&mut World) -> bool) -> Self {
        Self { expect, ..self }
    }

    fn play(&self) -> Report {
        let mut world = World::new(0);
        world.setup = Setup {
            mode: self.mode,
            builders: vec![Builder::Clean, Builder::Incremental, Builder::Suite],
            jobs: Vec::new(),
            lists_checks: false,
            most_opened: 10,
            most_merged: 10,
            most_commits: 3,
            ..world.setup
        };
        (self.prepare)(&mut world.setup);
        crate::run(world, Some(self))
    }
}

/// Plays each script whose name has `words` in it.
pub fn play(words: &str) -> impl Iterator<Item = (&'static str, Report)> {
    let all = promises::SCRIPTS.iter().chain(found::SCRIPTS);
    all.filter(move |it| it.name.contains(words))
        .map(|it| (it.name, it.play()))
}

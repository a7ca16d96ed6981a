//! Diffs do not order the commits of two repositories, so blame leaves that to its caller.

use anyhow::Result;
use landbot_blame::{Blame, Suspect, Verdict};

use super::Checkout;

/// A use was sound if another repository changed what it uses only afterwards. The service goes
/// by the times of pushes. A checkout has none, so the commits' dates stand in.
pub(super) fn doubt(blame: &mut Blame, checkouts: &[Checkout]) -> Result<()> {
    let date = |suspect: &Suspect| {
        let checkout = checkouts.iter().find(|it| it.path == suspect.repo);
        checkout.map(|it| it.history.date(&suspect.sha)).transpose()
    };
    let (Verdict::Culprit, [culprit, others @ ..]) = (blame.verdict, &mut blame.suspects[..])
    else {
        return Ok(());
    };
    for other in others {
        if other.repo != culprit.repo
            && other.changed_what_is_used()
            && date(other)? >= date(culprit)?
        {
            blame.explanation = vec![format!(
                "{} in {} changed what the failing code uses, and {} may have been sound until then.",
                other.sha.short(),
                other.repo,
                culprit.sha.short()
            )];
            blame.verdict = Verdict::Suspects;
            culprit.score = 99;
            break;
        }
    }
    Ok(())
}

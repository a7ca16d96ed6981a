//! Tells a database that was lost from that of a first install. Both are empty, but only after a loss
//! are there mirrors that the service made.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::Result;
use landbot_core::record::DatabaseLoss;

use crate::store::Store;

/// A file beside the mirrors, which says that only dry runs have used them.
const DRY_RUN_ONLY: &str = "dry-run-only";

/// Has the engine start paused if the database was lost. This must run before anything is fetched.
pub(super) async fn look_for_loss(store: &Store, mirrors: &Path, dry_run: bool) -> Result<()> {
    let has_mirrors = fs::read_dir(mirrors).is_ok_and(|mut entries| entries.next().is_some());
    let note = mirrors.with_file_name(DRY_RUN_ONLY);
    if dry_run {
        if !has_mirrors {
            fs::write(note, "Only dry runs have used the mirrors here.\n")?;
        }
        return Ok(());
    }
    if has_mirrors && !note.exists() && store.is_new().await? {
        store.set_loss(Some(DatabaseLoss::Lost)).await?;
    }
    match fs::remove_file(note) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

//! From a red build to a revert, or to a reason for none.

mod builds;
mod fixes;
mod follow_ups;
mod people;
mod proposal;

//! The service, when things around it go wrong.

mod builders;
mod commands;
mod comments;
mod dates;
mod instances;
mod late_requests;
mod listener;
mod relay;
mod reloads;
mod repositories;
mod restores;
mod rig;
mod second_look;
mod stalls;
mod storage;

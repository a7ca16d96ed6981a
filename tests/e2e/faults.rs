//! The service, when things around it go wrong.

mod builders;
mod commands;
mod comments;
mod instances;
mod late_requests;
mod relay;
mod repositories;
mod restores;
mod rig;
mod storage;

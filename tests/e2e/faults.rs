//! The real binary, when things around it go wrong.

mod instances;
mod relay;
mod repositories;
mod rig;
mod storage;

//! What people are shown. The command line, the page, comments and chat only format it.

pub mod incident;
pub mod summary;

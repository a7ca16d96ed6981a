//! From a build log to its errors, and from those to ranked suspects.

pub mod bisect;
pub mod log;
mod sha;

pub use log::{BuildError, Class, Diagnosis, Frame, FrameKind, Signature, diagnose};
pub use sha::Sha;

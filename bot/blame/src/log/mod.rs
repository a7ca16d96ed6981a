//! Reads a build log into its errors.

mod model;

pub use model::{BuildError, Class, Diagnosis, Frame, FrameKind, Signature};

//! End-to-end tests. They are one program, because each program takes long to link.

mod blame;
mod formats;
mod incidents;
mod landing;
mod plan;
mod reapplies;
mod rebuilds;
mod reverts;
mod service;
mod story;
mod support;

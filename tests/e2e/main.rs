//! End-to-end tests. They are one program, because each program takes long to link.

mod blame;
mod formats;
mod landing;
mod plan;
mod rebuilds;
mod service;
mod story;
mod support;

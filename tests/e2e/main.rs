//! End-to-end tests. They are one program, because each program takes long to link.

mod story;
mod support;

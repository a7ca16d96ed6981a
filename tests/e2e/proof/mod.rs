//! landbot acts only on proof. These tests follow that proof from GitHub and git to the write.

mod facts;
mod landings;
mod reverts;

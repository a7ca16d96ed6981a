//! End-to-end tests. They are one program, because each program takes long to link.

mod adapters;
mod blame;
mod buildbot;
mod chat;
mod commands;
mod faults;
mod formats;
mod incidents;
mod landing;
mod layers;
mod limits;
mod pages;
mod plan;
mod proof;
mod reapplies;
mod rebuilds;
mod replay;
mod reverts;
mod service;
mod setup;
mod steps;
mod store;
mod story;
mod support;
mod transfers;
mod upgrade;

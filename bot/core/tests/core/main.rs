mod commands;
mod harness;
mod inert;
mod links;
mod policy;
mod queue_property;
mod spelling;
mod windows;

mod commands;
mod inert;
mod links;
mod policy;
mod queue_property;
mod spelling;
mod windows;

//! The decisions of landbot.

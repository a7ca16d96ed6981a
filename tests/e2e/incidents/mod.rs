//! Incidents that would trip a naive bot, each told as a story.

mod across_repositories;
mod later_commits;
mod not_the_code;

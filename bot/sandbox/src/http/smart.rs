//! Git's smart HTTP protocol, served by `git http-backend`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::call::{Answer, Body, Call, Reply};
use crate::auth::Who;
use crate::world::Permission;
use crate::{Shared, git, lock};

const HOOKS: &str = ".hooks";

/// Git runs this for each ref of a push, with the ref, its old commit and its new one.
const UPDATE_HOOK: &str = r#"#!/bin/sh
case "$1" in
refs/pull/*)
    echo "deny updating a hidden ref" >&2
    exit 1 ;;
"$(git symbolic-ref HEAD)")
    if [ "$SANDBOX_PUSHER" = app ] || [ "$3" = 0000000000000000000000000000000000000000 ]; then
        echo "error: GH006: Protected branch update failed for $1." >&2
        exit 1
    fi ;;
esac
"#;

pub fn install_hook(dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir.join(HOOKS))?;
    let hook = dir.join(HOOKS).join("update");
    std::fs::write(&hook, UPDATE_HOOK)?;
    Ok(std::fs::set_permissions(
        hook,
        std::fs::Permissions::from_mode(0o755),
    )?)
}

pub fn challenge() -> Reply {
    Reply::text(401, "Invalid username or token.\n".to_owned())
        .header("www-authenticate", "Basic realm=\"GitHub\"")
}

pub fn serve(shared: &Shared, call: &Call) -> Answer {
    let endpoint = call.path.splitn(4, '/').last().unwrap_or_default();
    let receives = endpoint == "git-receive-pack";
    let pushing = receives || call.query("service") == Some("git-receive-pack");
    let mut world = lock(&shared.world);
    let name = call.param("repo");
    let repo = world.visible_repo(
        &call.who,
        call.param("owner"),
        name.strip_suffix(".git").unwrap_or(name),
    );
    if call.who == Who::App || (call.who == Who::Anonymous && (pushing || repo.is_none())) {
        return Ok(challenge());
    }
    let Some(repo) = repo else {
        return Ok(Reply::text(404, "Repository not found.\n".to_owned()));
    };
    if pushing && world.repos[repo].permission(&call.who) < Permission::Write {
        let denial = format!(
            "Permission to {}.git denied to {}.\n",
            world.repos[repo].full_name(),
            call.actor()?
        );
        return Ok(Reply::text(403, denial));
    }
    let dir = world.repos[repo].git.dir.clone();
    if !receives {
        drop(world);
        return Ok(backend(shared, &dir, endpoint, call)?);
    }
    if call.who.is_bot()
        && let Some((branch, objects)) = read_push(&call.body)
    {
        world.pushed_objects.push(objects);
        if let Some(why) = &world.push_refusal {
            return Ok(refusal(&branch, why));
        }
    }
    // The lock is kept, so that no request sees a branch that has moved and a PR that has not.
    let mut reply = backend(shared, &dir, endpoint, call)?;
    reply.wrote = world.absorb_push(repo, call.actor()?)?;
    Ok(reply)
}

/// The first ref that a push updates, and how many objects its pack holds.
fn read_push(body: &[u8]) -> Option<(String, u32)> {
    let command = String::from_utf8_lossy(body.split(|&byte| byte == 0).next()?);
    let pack = body.windows(8).position(|it| it == b"0000PACK")?;
    let count = body.get(pack + 12..)?.first_chunk()?;
    Some((
        command.split(' ').nth(2)?.to_owned(),
        u32::from_be_bytes(*count),
    ))
}

/// A report that refuses a ref in the server's own words, which no hook can choose.
fn refusal(name: &str, why: &str) -> Reply {
    let packet = |text: &str| format!("{:04x}{text}", text.len() + 4);
    let report = packet("unpack ok\n") + &packet(&format!("ng {name} {why}\n"));
    let body = packet(&format!("\x01{report}0000")) + "0000";
    Reply::new(200, Body::Bytes(body.into_bytes()))
        .header("content-type", "application/x-git-receive-pack-result")
}

fn backend(shared: &Shared, dir: &Path, endpoint: &str, call: &Call) -> Result<Reply> {
    let hooks = shared.dir.join(HOOKS);
    let settings = [
        ("core.hooksPath", &*hooks.to_string_lossy()),
        ("http.receivepack", "true"),
        ("http.getanyfile", "false"),
        ("receive.autogc", "false"),
        ("uploadpack.allowAnySHA1InWant", "true"),
        ("uploadpack.allowFilter", "true"),
    ];
    let mut git = git::program("git-http-backend", dir, &settings);
    git.env("GIT_PROJECT_ROOT", dir)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", format!("/{endpoint}"))
        .env("REQUEST_METHOD", call.method.as_str())
        .env(
            "QUERY_STRING",
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(&call.query)
                .finish(),
        )
        .env("CONTENT_LENGTH", call.body.len().to_string())
        .env(
            "SANDBOX_PUSHER",
            if call.who.is_bot() { "app" } else { "person" },
        );
    for (header, variable) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ] {
        git.envs(call.header(header).map(|value| (variable, value)));
    }
    let output = git::feed(&mut git, &call.body)?;
    read_cgi(output.stdout).with_context(|| {
        format!(
            "git http-backend failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
    })
}

fn read_cgi(mut output: Vec<u8>) -> Option<Reply> {
    let head_length = output.windows(4).position(|window| window == b"\r\n\r\n")?;
    let mut reply = Reply::new(200, Body::Bytes(output.split_off(head_length + 4)));
    for (name, value) in String::from_utf8_lossy(&output)
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        match name {
            "Status" => reply.status = value.get(..3)?.parse().ok()?,
            _ => reply = reply.header(name, value),
        }
    }
    Some(reply)
}

//! Policy and configuration files: the shipped ones, their schemas, and `landbot policy check`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use landbot::config::{Config, policies};
use landbot_core::policy::{OwnPolicy, Policy};
use schemars::schema_for;

use crate::support::{
    process::{landbot, run},
    scene::{Scene, assert_has},
};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[test]
fn the_json_schemas_are_current() -> Result<()> {
    for (name, schema) in [
        ("policy", schema_for!(Policy)),
        ("own-policy", schema_for!(OwnPolicy)),
        ("config", schema_for!(Config)),
    ] {
        let (file, text) = (
            root().join(format!("config/{name}.schema.json")),
            serde_json::to_string_pretty(&schema)? + "\n",
        );
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&file, &text)?;
        }
        assert!(
            std::fs::read_to_string(&file)? == text,
            "{name}.schema.json is out of date: run this test with UPDATE_SCHEMAS=1"
        );
    }
    Ok(())
}

#[test]
fn the_shipped_files_are_valid_and_agree() -> Result<()> {
    let shipped = policies::read(&[root().join("policies")])?;
    assert_eq!(shipped, policies::compiled_in());
    for policy in shipped.values() {
        assert_eq!(policies::warnings(policy, &shipped), [""; 0]);
    }
    assert_eq!(
        policies::read(&[root().join("policies/examples")])?.len(),
        1
    );
    assert_eq!(
        policies::load(&Config::load(Some(
            &root().join("config/landbot.example.toml")
        ))?)?,
        shipped
    );
    Ok(())
}

/// The facts are from the builders' definitions in llvm-zorg.
#[test]
fn llvms_policy_agrees_with_its_lab() -> Result<()> {
    let policy = &policies::compiled_in()[&"llvm/llvm-project".parse()?];
    let group = |builder| policy.group_of(builder).expect(builder);
    let uses = |builder| {
        let all = group(builder).uses.iter();
        Vec::from_iter(all.map(|it| (it.repo.as_str(), it.step.as_deref())))
    };
    for pool in [
        "premerge-monolithic-linux",
        "premerge-monolithic-windows",
        "release-noassertions-warnings",
    ] {
        assert!(group(pool).identical_workers, "{pool}");
    }
    let suite = "llvm/llvm-test-suite";
    assert_eq!(uses("amdgpu-hip-tpl"), [(suite, None)]);
    for builder in [
        "clang-ppc64le-linux-test-suite",
        "clang-ppc64le-rhel",
        "flang-arm64-windows-msvc-testsuite",
        "clang-x86_64-linux-abi-test",
    ] {
        assert_eq!(uses(builder), [(suite, Some("Checkout test-suite"))]);
    }
    Ok(())
}

#[test]
fn the_reference_has_every_key_and_its_examples_are_valid() -> Result<()> {
    let page = std::fs::read_to_string(root().join("docs/policies.md"))?;
    let examples: Vec<&str> = page
        .split("```toml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    assert!(examples.len() > 4);
    for example in examples {
        match example.lines().next() {
            Some("# .github/landbot.toml") => {
                Policy::plain(&"example/project".parse()?).with_own(example)
            }
            Some(line) if line.starts_with("repo =") => Policy::parse(example),
            _ => Policy::parse(&format!("repo = 'example/project'\n{example}")),
        }
        .map_err(|error| anyhow::anyhow!("{error} in\n{example}"))?;
    }
    let schema = serde_json::to_value(schema_for!(Policy))?;
    let tables = schema["$defs"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema]);
    for key in tables
        .filter_map(|table| table["properties"].as_object())
        .flat_map(|keys| keys.keys())
    {
        assert!(
            page.contains(&format!("`{key}`")) || page.contains(&format!("[{key}]")),
            "docs/policies.md does not explain `{key}`"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_policy_reads_the_same_however_it_was_saved() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let text = "repo = \"Example/Project\"\n\n[[window]]\nopens = \"0 9 * * 1\"\nlasts = \"8h\"\nzone = \"Asia/Tokyo\"\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        text.into(),
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf16,
    ] {
        std::fs::write(dir.path().join("policy.TOML"), bytes)?;
        let shown = run(landbot(dir.path()).args(["policy", "check", "."]))
            .await
            .ok();
        assert_has(
            &shown,
            &[
                "example/project is valid",
                "mode = \"observe\"",
                "next opens: Mon ",
                " 09:00 JST, Mon ",
            ],
        );
        assert_eq!(
            Policy::parse(&shown)?,
            Policy::parse(text)?,
            "what is printed is itself a policy"
        );
    }
    let json = run(landbot(dir.path()).args(["policy", "check", "policy.TOML", "--json"]))
        .await
        .json();
    assert_eq!(
        (
            json["policies"][0]["repo"].as_str(),
            json["openings"]["example/project"][0]
                .as_array()
                .map(Vec::len)
        ),
        (Some("example/project"), Some(3))
    );

    std::fs::write(dir.path().join("twin.toml"), text)?;
    run(landbot(dir.path()).args(["policy", "check", "."]))
        .await
        .fails(2, &["twin.toml", "keep one"]);
    std::fs::write(dir.path().join("twin.toml"), "#".repeat(2 << 20))?;
    run(landbot(dir.path()).args(["policy", "check", "twin.toml"]))
        .await
        .fails(2, &["larger than 1 MiB"]);
    run(landbot(dir.path()).args(["policy", "check", "absent.toml"]))
        .await
        .fails(2, &["cannot read absent.toml"]);

    std::fs::create_dir(dir.path().join(".github"))?;
    std::fs::write(
        dir.path().join(".github/landbot.toml"),
        "\nmaintainers = ['me']",
    )?;
    run(landbot(dir.path()).args(["policy", "check", ".github/landbot.toml"]))
        .await
        .fails(2, &["landbot.toml:2", "only the operator's"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn online_it_warns_of_names_that_match_no_builder() -> Result<()> {
    let mut scene = Scene::new("", "[[soak]]\nbuilders = ['logged', 'logged-gone']").await?;
    scene.build("logged").await?;
    let ran = run(&mut scene.cli(&["policy", "check", "--online"])).await;
    assert_eq!(
        ran.err,
        "warning: acme/compiler: `silent*` matches no builder\nwarning: acme/tests: `logged-gone` matches no builder\n"
    );
    ran.ok();
    Ok(())
}

#[test]
fn the_manual_lists_the_commands_as_help_does() -> Result<()> {
    assert_has(
        &std::fs::read_to_string(root().join("docs/commands.md"))?,
        &[&landbot_core::command::help()],
    );
    Ok(())
}

//! The man pages and the completions.

use anyhow::Result;

use crate::support::{
    process::{landbot, run},
    scene::assert_has,
};

#[tokio::test]
async fn each_command_has_a_man_page_and_completes() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let cli = async |arguments: &[&str]| run(landbot(dir.path()).args(arguments)).await.ok();
    let help = cli(&["--help"]).await;
    let listed = help.lines().take_while(|line| *line != "Options:");
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<&str> = commands.collect();
    assert!(commands.contains(&"doctor"), "{help}");

    cli(&["manual", "man1"]).await;
    let page = |name: &str| std::fs::read_to_string(dir.path().join(format!("man1/{name}.1")));
    assert_eq!(cli(&["manual"]).await, page("landbot")?);
    for command in &commands {
        assert_has(
            &page(&format!("landbot-{command}"))?,
            &[".TH", r"\-\-config"],
        );
    }
    for shell in ["zsh", "fish"] {
        assert_has(&cli(&["completions", shell]).await, &commands);
    }

    std::fs::write(
        dir.path().join("script"),
        cli(&["completions", "bash"]).await,
    )?;
    let tab = ". ./script; COMP_WORDS=(landbot doctor --j); COMP_CWORD=2; _landbot landbot --j doctor; echo $COMPREPLY";
    let mut bash = tokio::process::Command::new("bash");
    assert_eq!(
        run(bash.args(["-c", tab]).current_dir(&dir)).await.ok(),
        "--json\n"
    );
    Ok(())
}

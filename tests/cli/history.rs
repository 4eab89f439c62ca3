//! `series` and `bisect`.

use crate::sandbox::Sandbox;
use crate::tiny::numbered;

#[test]
fn a_series_has_each_commit_and_the_whole() {
    let sandbox = Sandbox::project(["a", "b"]);
    sandbox.commit_settings("Instructions=90", "Improve");
    sandbox.commit("Do nothing");
    sandbox.commit_settings("Instructions=95", "Give some back");
    let ran = sandbox.run("series HEAD~3..HEAD --html ../page.html").exits(0);
    let mut rest = ran.stdout.as_str();
    for part in [
        "(Improve)",
        "200 -> 180",
        "(Do nothing)",
        "No changes",
        "(Give some back)",
        "180 -> 190",
        "The whole range",
        "200 -> 190",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in {rest}")).1;
    }
    assert!(sandbox.read("../page.html").contains("Give some back"));
    let gated = |format| sandbox.run(&format!("series HEAD~3.. --gate --format {format}")).exits(1);
    gated("markdown")
        .prints("shaderdiff: failed")
        .prints("(Give some back): Gate: FAILED (Instrs)");
    gated("commit").says("(Give some back): Gate: FAILED").says("The whole range: Gate: passed");
    let json: serde_json::Value = serde_json::from_str(&gated("json").stdout).unwrap();
    assert_eq!([&json["outcome"], &json["range"]["outcome"]], ["fail", "pass"]);

    sandbox.write(
        "shaderdiff.toml",
        "commit-heading = 'ours ({target}):'\n".to_owned() + &sandbox.read("shaderdiff.toml"),
    );
    let blocks = sandbox.run("series HEAD~3.. --format commit").exits(0).omits("Totals:").stdout;
    assert!(blocks.matches("ours (GFX10.3):").count() >= 2, "{blocks}");
    sandbox.run("series HEAD..HEAD").exits(2).says("holds no commit");
}

#[test]
fn a_series_steps_over_a_commit_that_does_not_build() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.commit_settings("broken", "Break");
    sandbox.commit_settings("Instructions=90", "Mend");
    sandbox.run("series HEAD~2..").exits(2).prints("settings:1: error: broken").prints("100 -> 90");
}

#[test]
fn bisection_compiles_only_the_affected_shaders() {
    let sandbox = Sandbox::project(numbered(10));
    let harm = "s3:Instructions=150";
    for (number, settings) in ["", "", "broken", "", harm, "broken", harm, harm].iter().enumerate()
    {
        sandbox.commit_settings(&format!("{settings} step={number}"), &format!("Step {number}"));
    }
    let (ran, compiled) = sandbox.run_counting(&mut sandbox.command("bisect HEAD~8..HEAD"));
    let culprit = sandbox.git("rev-parse --short=12 HEAD~3");
    ran.exits(1)
        .prints(&format!("The first commit that fails the gate is {culprit} (Step 4).\n"))
        .prints("100 -> 150")
        .says("is stepped over");
    assert_eq!(compiled.iter().filter(|name| *name != "s3").count(), 2 * 9);
    sandbox.run("bisect HEAD~8..HEAD~4").exits(0).prints("does not fail the gate");
    sandbox.write("shaders/junk.foz", "not an archive");
    sandbox.run("bisect HEAD~8..HEAD").exits(2).prints("cannot be judged");
}

#[test]
fn bisection_says_when_it_cannot_be_sure() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.commit_settings("broken", "Break");
    sandbox.commit_settings("VGPRs=200", "Mend");
    sandbox.commit("Go on");
    sandbox
        .run("bisect HEAD~3..")
        .exits(1)
        .prints("(Mend). The cause may lie just before it")
        .prints("(Break).");
}

#[test]
fn bisection_passes_over_an_accepted_trade() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.commit_settings("VGPRs=200", "Trade\n\nShaderdiff-Accept: VGPRs");
    sandbox.commit_settings("VGPRs=200 Instructions=110", "Harm");
    sandbox.run("bisect HEAD~2..").exits(1).prints("(Harm).\n");
}

#[test]
fn bisection_finds_a_compiler_that_only_crashes() {
    let sandbox = Sandbox::project(numbered(60));
    sandbox.commit("Do nothing");
    sandbox.commit_settings("do=abort", "Crash");
    sandbox.commit("Go on");
    sandbox.run("bisect HEAD~3..").exits(1).prints("(Crash). Its compiler crashes");
}

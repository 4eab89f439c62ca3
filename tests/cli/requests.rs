//! Merge requests: the base, its policy and corpus, trailers and shards.

use std::fs;

use crate::sandbox::{Ran, Sandbox, quote};
use crate::tiny::{numbered, tiny};

pub const HARM: &str = "VGPRs=102";
pub const TRADE: &str = "Trade\n\nShaderdiff-Accept: VGPRs=3%";

/// A project on a new branch, and the commit that the branch starts from.
fn request(configuration: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::project(["a", "b"]);
    sandbox.append("shaderdiff.toml", configuration);
    let base = sandbox.commit("Configure");
    sandbox.git("checkout -q -b topic");
    (sandbox, base)
}

fn on_gitlab(sandbox: &Sandbox, base: &str, line: &str) -> Ran {
    Ran::of(
        sandbox.command(line).env("GITLAB_CI", "true").env("CI_MERGE_REQUEST_DIFF_BASE_SHA", base),
    )
}

fn shallow_clone(origin: &Sandbox, branch: &str) -> Sandbox {
    let clone = Sandbox::new();
    clone.git(&format!("clone -q --depth 1 -b {branch} file://{} .", quote(origin.path(""))));
    clone
}

#[test]
fn a_trailer_accepts_a_trade_up_to_its_ceiling() {
    let (sandbox, _) = request("");
    sandbox.commit_settings(HARM, "Harm");
    sandbox.run("compare --gate").exits(1).prints("Gate: FAILED (VGPRs)");
    sandbox.run("compare --gate --accept VGPRs").exits(0).prints("--accept VGPRs");
    let trade = sandbox.commit(TRADE);
    sandbox.run("compare --gate").exits(0).prints(&format!("trailer of commit {}", &trade[..12]));
    sandbox.write("settings", "VGPRs=104");
    sandbox.run("compare --gate").exits(1);
    // The trailer is not in this range.
    sandbox.run("compare HEAD --gate").exits(1).omits("trailer of");
}

#[test]
fn the_policy_can_forbid_trailers() {
    let (sandbox, _) = request("[gate]\ntrailers = false\n");
    sandbox.commit_settings(HARM, TRADE);
    sandbox.run("compare --gate").exits(1).prints("trailer");
}

#[test]
fn a_request_cannot_loosen_its_own_gate() {
    let (sandbox, base) = request("");
    sandbox.append("shaderdiff.toml", "[[gate.limit]]\nstatistic = 'VGPRs'\ntotal = '50%'\n");
    sandbox.commit_settings(HARM, "Harm, and allow it");
    sandbox.run("compare --gate --out ../out").exits(0);
    for line in ["compare --gate", "compare main HEAD --gate", "report ../out --gate"] {
        on_gitlab(&sandbox, &base, line)
            .exits(1)
            .prints("This change edits the gate in shaderdiff.toml");
    }
    sandbox.run("compare --gate --base main").exits(1).prints("This change edits the gate");
}

#[test]
fn deleting_or_editing_the_broken_shader_does_not_help() {
    let (sandbox, base) = request("");
    fs::remove_file(sandbox.path("shaders/a.comp.spv")).unwrap();
    sandbox.commit_settings("a:do=fail", "Break a shader, and delete it");
    sandbox.run("compare --gate").exits(0);
    on_gitlab(&sandbox, &base, "compare --gate").exits(1).prints("LOST: 1");

    sandbox.write("shaders/a.comp.spv", crate::spirv::Module::trivial("<<harmless>>"));
    sandbox.shader("shaders", "added");
    sandbox.commit("Put another in its place");
    on_gitlab(&sandbox, &base, "compare --gate --out ../out").exits(1).prints("LOST: 1");
    for file in ["../out/before.csv", "../out/after.csv"] {
        assert!(sandbox.column(file, "Status").keys().eq(["a", "a (edited)", "added", "b"]));
    }
}

#[test]
fn the_verdicts_command_shows_the_worst_shader() {
    let (sandbox, base) = request("");
    fs::remove_file(sandbox.path("shaders/a.comp.spv")).unwrap();
    sandbox.commit_settings("a:Instructions=150", "Harm");
    let ran = on_gitlab(&sandbox, &base, "compare --gate").exits(1);
    let command = ran.stdout.split_once(": shaderdiff ").unwrap().1.lines().next().unwrap();
    sandbox.run(command).exits(0).prints("Instructions: 100 -> 150");
}

#[test]
fn gitlab_deepens_a_shallow_clone_to_find_trailers() {
    let (origin, base) = request("");
    origin.commit_settings(HARM, TRADE);
    origin.commit("Go on");
    origin.commit("And on");
    let clone = shallow_clone(&origin, "topic");
    on_gitlab(&clone, &base, "compare --gate")
        .exits(0)
        .says("Deepening")
        .prints("trailer of commit");
}

#[test]
fn gitlab_fetches_the_base_that_a_fork_lacks() {
    let (fork, _) = request("");
    fork.commit_settings(HARM, "Harm");
    let upstream = shallow_clone(&fork, "main");
    upstream.git("fetch -q --unshallow");
    let base = upstream.commit_settings("VGPRs=101", "Only upstream");
    let clone = shallow_clone(&fork, "topic");
    let mut command = clone.command("compare");
    command
        .env("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", base)
        .env("CI_MERGE_REQUEST_PROJECT_URL", upstream.path(""));
    Ran::of(&mut command).exits(0).says("(Only upstream)").prints("VGPRs: 202 -> 204");
}

#[test]
fn github_finds_the_base_in_a_depth_1_clone_of_the_merge() {
    let (origin, _) = request("");
    origin.commit_settings(HARM, TRADE);
    origin.commit("Go on");
    origin.git("checkout -q main");
    origin.commit("Meanwhile on main");
    origin.git("checkout -q -b merge");
    origin.git("merge -q --no-ff topic -m Synthetic");
    let clone = shallow_clone(&origin, "merge");
    assert_eq!(clone.git("rev-list --count HEAD"), "1");
    let mut command = clone.command("compare --gate");
    command.envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", "pull_request"),
        ("GITHUB_BASE_REF", "main"),
    ]);
    let ran = Ran::of(command.env("GITHUB_SHA", clone.git("rev-parse HEAD"))).exits(0);
    ran.says("(Meanwhile on main)").prints("VGPRs: 200 -> 204").prints("trailer of commit");
}

#[test]
fn a_baseline_speaks_only_for_unedited_shaders() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    sandbox.run(&format!("run {} -o baseline.csv", tiny(""))).exits(0);
    sandbox.shader("shaders", "b+500");
    let compare =
        |settings| sandbox.run(&format!("compare baseline.csv {} --gate", tiny(settings)));
    compare("").exits(0).omits("Instrs").prints("b.comp:compute (edited since the baseline)");
    compare(HARM).exits(1).prints("VGPRs: 100 -> 102");
    sandbox.run("compare baseline.csv builtin --before-set wave=32").exits(2).says("saved results");
}

#[test]
fn shards_add_up_to_the_whole_and_are_not_gated_alone() {
    let sandbox = Sandbox::with_shaders(numbered(5));
    let compare = format!("compare {} {}", tiny(""), tiny(HARM));
    // More shards than shaders, so that some are empty.
    for index in 0..7 {
        let mut command = sandbox.command(&format!("{compare} --shard auto --out shards/{index}"));
        command.envs([("SLURM_ARRAY_TASK_MIN", "0"), ("SLURM_ARRAY_TASK_COUNT", "7")]);
        Ran::of(command.env("SLURM_ARRAY_TASK_ID", index.to_string())).exits(0);
    }
    let whole = sandbox.run(&format!("{compare} --format csv --gate")).exits(1).stdout;
    assert_eq!(sandbox.run("report shards shards --format csv --gate").exits(1).stdout, whole);
    sandbox.run(&format!("{compare} --shard 1/2 --gate")).exits(2).says("cannot be gated alone");
    sandbox.run(&format!("{compare} --shard 0/2")).exits(2).says("they count from 1");
    fs::remove_dir_all(sandbox.path("shards/3")).unwrap();
    sandbox.run("report shards --gate").exits(2).says("missing");
}

//! Commits and working trees as compilers, and as corpora.

use std::fs;

use crate::sandbox::{Ran, Sandbox, quote};
use crate::tiny::{COMPILER, SOURCE, tiny};

/// A repository that is built in the default way, with cargo.
fn tiny_crate() -> Sandbox {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    let package = "name = 'shaderdiff'\nversion = '0.0.0'\n";
    let profile = "[profile.worker]\ninherits = 'dev'\ndebug = false\n";
    sandbox.write(
        "Cargo.toml",
        format!("[package]\n{package}edition = '2021'\n[workspace]\n{profile}"),
    );
    sandbox.write("Cargo.lock", format!("version = 3\n[[package]]\n{package}"));
    sandbox.write("src/main.rs", SOURCE);
    sandbox.write("src/settings.txt", "Instructions=100");
    sandbox.git("init -q -b main");
    sandbox.commit("Start");
    sandbox
}

#[test]
fn a_change_a_comment_and_a_mistake() {
    let sandbox = tiny_crate();
    sandbox.write("src/settings.txt", "Instructions=090");
    sandbox.commit("Save instructions");
    let ran = sandbox.run("compare HEAD~1 HEAD").exits(0).prints("Instrs: 200 -> 180 (-10.00%)");
    assert!(ran.stderr.starts_with(&format!(
        "BEFORE: {} (Start)\nAFTER: ",
        sandbox.git("rev-parse --short=12 HEAD~1")
    )));

    sandbox.append("src/main.rs", "// A comment.\n");
    sandbox.commit("Explain");
    sandbox.run("compare HEAD~1 HEAD").exits(0).prints("No changes in 2 shaders.");

    sandbox.append("src/main.rs", "const MISTAKE: u8 = \"one\";\n");
    sandbox.commit("Slip");
    sandbox
        .run("compare HEAD~1 HEAD")
        .exits(2)
        .says("(Slip) does not build")
        .says("error[E0308]: mismatched types");
}

#[test]
fn one_build_folder_never_gives_another_revisions_binary() {
    let sandbox = tiny_crate();
    let a = sandbox.git("rev-parse HEAD");
    sandbox.write("src/settings.txt", "Instructions=200");
    let b = sandbox.commit("B");
    for (revision, instructions) in [(&a, "100"), (&b, "200"), (&a, "100")] {
        sandbox.run(&format!("run {revision} -o ../a.csv")).exits(0).says("Building");
        assert_eq!(sandbox.column("../a.csv", "Instructions")["a"], instructions);
        // Only the folder that cargo works in is left.
        for kind in ["workers", "results"] {
            fs::remove_dir_all(sandbox.path("../cache").join(kind)).unwrap();
        }
    }
}

#[test]
fn the_working_tree_counts_and_is_left_alone() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.git("checkout -q -b topic");
    sandbox.commit_settings("Instructions=110", "Committed");
    sandbox.write("settings", "Instructions=120");
    sandbox.git("add settings");
    sandbox.write("settings", "Instructions=130");
    sandbox.write("untracked", "VGPRs=50");
    sandbox.write(
        "build.sh",
        "echo \" $(cat untracked)\" >> settings\n".to_owned() + &sandbox.read("build.sh"),
    );
    let state = || {
        let files = walkdir::WalkDir::new(sandbox.path(".git")).sort_by_file_name().into_iter();
        let files = files.map(|file| file.unwrap().into_path());
        let contents: Vec<_> = files.map(|path| (fs::read(&path).ok(), path)).collect();
        (contents, sandbox.git("--no-optional-locks status --short"), sandbox.read("settings"))
    };
    let before = state();
    sandbox
        .run("compare")
        .exits(0)
        .says("(Start)")
        .says("the working tree")
        .prints("Instrs: 100 -> 130")
        .prints("VGPRs: 100 -> 50");
    assert!(before == state(), "the repository changed");
    for file in ["before", "after", "diff"] {
        let folder = format!("reports/0001-{}-worktree", sandbox.git("rev-parse --short=12 main"));
        assert!(sandbox.read(&format!("{folder}/{file}.csv")).contains("a.comp"));
    }
}

#[test]
fn a_reworded_commit_costs_nothing() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.run("run HEAD").exits(0);
    sandbox.git("commit -q --amend -m Reworded");
    let (ran, compiled) = sandbox.run_counting(&mut sandbox.command("compare HEAD ."));
    ran.exits(0).prints("No changes in 1 shader.");
    assert_eq!((sandbox.builds(), compiled.len()), (1, 0));
}

#[test]
fn ranges_mean_what_they_do_to_git_diff() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.git("branch radv");
    sandbox.commit_settings("Instructions=50", "On main");
    sandbox.git("checkout -q radv");
    sandbox.commit_settings("Instructions=80", "On the branch");
    sandbox.run("compare main..radv").exits(0).prints("Instrs: 50 -> 80");
    sandbox.run("compare main...radv").exits(0).prints("Instrs: 100 -> 80");
    sandbox.run("compare main..").exits(0).prints("Instrs: 50 -> 80");
    sandbox.run("compare git:radv main").exits(0).prints("Instrs: 80 -> 50");
    sandbox.run("show a main..radv").exits(0).prints("Instructions: 50 -> 80");
    sandbox.run("compare main..radv main").exits(2).says("already names both sides");
    sandbox.run("compare mian").exits(2).says("no revision `mian`");
}

#[test]
fn another_repository_by_path_or_url() {
    let (project, elsewhere) = (Sandbox::project(["a"]), Sandbox::new());
    project.commit_settings("Instructions=90", "Improve");
    elsewhere.run("compare HEAD~1 HEAD").exits(2).says("no git repository").says("--repo");
    let path = quote(project.path(""));
    elsewhere
        .run(&format!("compare HEAD~1 HEAD --repo {path}"))
        .exits(0)
        .prints("Instrs: 100 -> 90");
    assert_eq!(project.git("status --short --ignored"), "");

    elsewhere.shader("mine", "b+10");
    let by_url = format!("compare HEAD~1 HEAD --repo file://{path} --corpus mine");
    elsewhere.run(&by_url).exits(0).prints("Instrs: 110 -> 100");
    project.commit_settings("Instructions=70", "Improve again");
    elsewhere.run(&by_url).exits(0).prints("Instrs: 100 -> 80");
    elsewhere.run(&format!("compare HEAD --repo file://{path}")).exits(2).says("name a revision");
}

#[test]
fn a_foreign_build_is_incremental_and_its_failure_is_shown() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.write("library.c", "unchanged");
    let rule = "[ library.o -nt library.c ] || { sleep 0.05; touch library.o; echo rebuilt >> \"$TMPDIR/../builds\"; }\n";
    sandbox.append("build.sh", rule);
    sandbox.commit("Add a library");
    sandbox.commit_settings("VGPRs=90", "Improve");
    sandbox.run("compare HEAD~1 HEAD").exits(0).prints("VGPRs: 100 -> 90");
    assert_eq!(sandbox.read("../builds"), "built\nrebuilt\nbuilt\n");
    sandbox.write("settings", "broken");
    sandbox
        .run("compare HEAD")
        .exits(2)
        .says("`sh build.sh` failed")
        .says("settings:1: error: broken");
}

#[test]
fn a_revision_never_runs_on_the_files_of_another() {
    let sandbox = Sandbox::project(["a"]);
    let configure = |build: &str| {
        sandbox.write("shaderdiff.toml", format!("corpus = 'shaders'\n[build]\n{build}"));
    };
    sandbox.write("cc.sh", format!(". ./lib/more.sh; exec {} $more", quote(&*COMPILER)));
    for instructions in [100, 90] {
        sandbox.write("lib/more.sh", format!("more=Instructions={instructions}"));
        sandbox.commit("Set the instructions");
    }
    let compare = || sandbox.run("compare HEAD~1 HEAD");
    configure("command = 'true'\ncompiler = 'exec:sh cc.sh'");
    compare().exits(2).says("does not start").says("build.keep");
    sandbox.append("shaderdiff.toml", "\nkeep = ['lib']");
    compare().exits(0).prints("Instrs: 100 -> 90");

    let wrap = r##"printf "#!/bin/sh\ncd $PWD; sh cc.sh" > cc; chmod +x cc"##;
    configure(&format!("command = '{wrap}'\ncompiler = 'exec:./cc'"));
    compare().exits(2).says("the folder that all revisions are built in");
    configure("");
    compare().exits(2).says("has no Cargo.toml").says("[build]");
}

#[test]
fn a_git_hook_does_not_lend_its_index() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.write("settings", "VGPRs=90");
    let index = fs::read(sandbox.path(".git/index")).unwrap();
    let mut command = sandbox.command("compare HEAD");
    command.env("GIT_DIR", ".git").env("GIT_INDEX_FILE", sandbox.path(".git/index"));
    Ran::of(&mut command).exits(0).prints("VGPRs: 100 -> 90");
    assert_eq!(fs::read(sandbox.path(".git/index")).unwrap(), index);
}

#[test]
fn two_corpora_under_one_compiler() {
    let sandbox = Sandbox::project(["same", "edited", "deleted"]);
    for marker in ["same", "edited+30", "added"] {
        sandbox.shader("new", marker);
    }
    let compare = format!("compare {}", tiny(""));
    let check = |corpora: &str| {
        let ran = sandbox.run(&format!("{compare} {corpora}")).exits(0);
        ran.prints("Instrs: 100 -> 130")
            .prints("(50.00% of 2)")
            .prints("LOST: 1")
            .prints("GAINED: 1");
    };
    check("--before-corpus shaders --after-corpus new");
    fs::remove_dir_all(sandbox.path("shaders")).unwrap();
    fs::rename(sandbox.path("new"), sandbox.path("shaders")).unwrap();
    check("--before-corpus HEAD");
    sandbox.commit("Edit shaders");
    check("--before-corpus HEAD~1:shaders --after-corpus HEAD");
    sandbox
        .run(&format!("{compare} --before-corpus nowhere"))
        .exits(2)
        .says("neither a path nor a revision");
}

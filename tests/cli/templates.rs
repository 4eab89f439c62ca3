//! The CI templates, under tools that Debian does not package.

use std::fs;
use std::path::{Path, PathBuf};

use crate::requests::{HARM, TRADE};
use crate::sandbox::{PROGRAM, Ran, Sandbox, quote};
use crate::tiny::numbered;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
#[ignore = "run by scripts/acceptance ci-templates"]
fn the_github_workflow_passes_actionlint() {
    Ran::of(
        Sandbox::new().program("actionlint").arg(in_project(".github/workflows/shaderdiff.yml")),
    )
    .exits(0);
}

#[test]
#[ignore = "run by scripts/acceptance ci-templates"]
fn the_gitlab_template_gates_four_shards() {
    let sandbox = Sandbox::project(numbered(20));
    sandbox.write("ci/gitlab.yml", fs::read(in_project("ci/gitlab.yml")).unwrap());
    sandbox.write(".gitlab-ci.yml", "include:\n  - local: ci/gitlab.yml\n");
    sandbox.write(".gitignore", "/.gitlab-ci-local\n/.shaderdiff\n/shaderdiff\n");
    let base = sandbox.commit("Adopt the template");
    let pipeline = || {
        let mut command = sandbox.program("gitlab-ci-local");
        command
            .args(["--force-shell-executor", "--shell-isolation", "--no-color"])
            .env("HOME", sandbox.path("../tmp"));
        let variables = [
            "CI_PIPELINE_SOURCE=merge_request_event".into(),
            format!("CI_MERGE_REQUEST_DIFF_BASE_SHA={base}"),
            format!("SHADERDIFF_PROGRAM={PROGRAM}"),
        ];
        Ran::of(command.args(variables.iter().flat_map(|variable| ["--variable", variable])))
    };
    sandbox.commit_settings(HARM, "Harm");
    pipeline().exits(1).prints("Gate: FAILED (VGPRs)").prints("[4/4]");
    assert!(sandbox.read("shaderdiff/junit.xml").contains("<failure"));
    sandbox.git(&format!("commit -q --amend -m {}", quote(TRADE)));
    pipeline().exits(0).prints("trailer of commit");

    let single = sandbox.run("compare HEAD~1 --format csv").exits(0).stdout;
    assert_eq!(single.lines().count(), 21);
    assert_eq!(sandbox.run("report .shaderdiff/shards --format csv").exits(0).stdout, single);
}

//! Finding the commit that a change is based on, also in the shallow clone of a CI job.

use std::fs;

use anyhow::{Context, Result};

use super::console;
use super::git::{Commit, Repository, text};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_running() -> bool {
    let is_set = |name| variable(name).is_some_and(|value| value != "false" && value != "0");
    ["CI", "GITLAB_CI", "GITHUB_ACTIONS"].into_iter().any(is_set) || is_for_request()
}

pub fn is_for_request() -> bool {
    gitlab_base().is_some() || is_pull_request()
}

fn gitlab_base() -> Option<String> {
    // The first is set only where HEAD is the request merged into that commit.
    variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
        .or_else(|| variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"))
}

fn is_pull_request() -> bool {
    variable("GITHUB_BASE_REF").is_some()
        || variable("GITHUB_EVENT_NAME").is_some_and(|event| event == "pull_request")
}

/// The merge request's base in CI, else the merge base with the default branch.
pub fn base(repository: &Repository, default_branch: Option<&str>) -> Result<Commit> {
    let head = repository.commit("HEAD")?;
    let named = match gitlab_base() {
        Some(id) => Some(id),
        None if is_pull_request() => first_parent_of_merge(repository, &head)?,
        None => None,
    };
    let Some(id) = named else { return merge_base(repository, &head, default_branch) };
    // Trailers are read from all of the request's commits, so the base alone is not enough.
    deepen_until(repository, &[&head.id], || has_range(repository, &id, &head));
    repository
        .commit(&id)
        .or_else(|_| fetch(repository, &id))
        .with_context(|| format!("cannot get the base of the request, {id}"))
}

/// Read from the commit itself, since git hides the parents at the edge of a shallow clone.
fn first_parent_of_merge(repository: &Repository, head: &Commit) -> Result<Option<String>> {
    // Otherwise the job checked out the request's own tip, which may be a merge of its own.
    let is_synthetic = variable("GITHUB_SHA").is_none_or(|id| id == head.id);
    let object = repository.ask(&["cat-file", "commit", &head.id])?;
    let header = object.lines().take_while(|line| !line.is_empty());
    let parents: Vec<&str> = header.filter_map(|line| line.strip_prefix("parent ")).collect();
    Ok((is_synthetic && parents.len() == 2).then(|| parents[0].into()))
}

fn merge_base(repository: &Repository, head: &Commit, configured: Option<&str>) -> Result<Commit> {
    let local = |branch: &str| {
        repository.commit(&format!("origin/{branch}")).or_else(|_| repository.commit(branch))
    };
    let branch = variable("GITHUB_BASE_REF")
        .or(configured.map(String::from))
        .or_else(|| variable("CI_DEFAULT_BRANCH"));
    let tip = match branch {
        Some(branch) if is_running() => local(&branch).or_else(|_| fetch(repository, &branch))?,
        Some(branch) => local(&branch)?,
        None => match repository.default_branch() {
            Err(_) if is_running() => fetch(repository, "HEAD")?,
            branch => repository.commit(&branch?)?,
        },
    };
    if is_running() {
        deepen_until(repository, &[&head.id, &tip.id], || has_range(repository, &tip.id, head));
    }
    repository.merge_base(&tip, head)
}

/// `origin` may be a fork, which lacks the target's newest commits.
fn fetch(repository: &Repository, revision: &str) -> Result<Commit> {
    repository.fetch("origin", revision).or_else(|error| {
        repository.fetch(&variable("CI_MERGE_REQUEST_PROJECT_URL").ok_or(error)?, revision)
    })
}

/// Whether the clone has `base`, and every commit of `base..head` with its parents.
fn has_range(repository: &Repository, base: &str, head: &Commit) -> bool {
    let edge = fs::read_to_string(repository.common_dir.join("shallow")).unwrap_or_default();
    let range = repository.ask(&["rev-list", &format!("^{base}"), &head.id, "--"]);
    range.is_ok_and(|range| !range.lines().any(|id| edge.contains(id)))
}

fn deepen_until(repository: &Repository, tips: &[&str], is_enough: impl Fn() -> bool) {
    for step in ["--deepen=50", "--deepen=1000", "--unshallow"] {
        if !repository.is_shallow() || is_enough() {
            return;
        }
        console::note(format!("Deepening the shallow clone ({step})"));
        let deepen =
            |wanted: &[&str]| text(repository.fetching().args([step, "origin"]).args(wanted));
        // Not every server hands out a commit by its hash.
        if let Err(error) = deepen(tips).or_else(|_| deepen(&[])) {
            return console::warn(format!("cannot deepen the clone: {error}"));
        }
    }
}

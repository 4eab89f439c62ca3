//! The verdict as JUnit, which GitLab shows in a merge request: a suite for each target and a case
//! for each rule. Its size does not depend on the corpus.

use std::io::{self, Write};

use maud::{Markup, html};

use super::summary::{self, level_name};
use super::{Block, Outcome, Report};
use crate::compare::{Finding, Level};

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub failure: Option<String>,
    pub error: Option<String>,
    pub output: String,
}

impl Case {
    pub fn new(name: &str, output: String) -> Self {
        Self { name: name.into(), failure: None, error: None, output }
    }
}

pub fn suites(report: &Report, prefix: &str) -> Vec<Suite> {
    let suite = |block: &Block| {
        let name = format!("{prefix} {}", block.title()).trim_end().into();
        Suite { name, cases: cases(report, block) }
    };
    report.blocks.iter().map(suite).collect()
}

fn cases(report: &Report, block: &Block) -> Vec<Case> {
    let notes = report.notes_on(block).join("\n");
    let mut summary =
        Case::new("the comparison", summary::affected(block, &summary::plain) + &notes);
    match block.outcome() {
        Outcome::NoAnswer(why) => summary.error = Some(why),
        Outcome::Fail if block.verdict.is_none() => {
            summary.failure = Some("AFTER made code wrong".into())
        }
        _ => {}
    }
    let Some(verdict) = &block.verdict else { return vec![summary] };
    let rules = verdict.rules.iter().map(|rule| {
        let findings = || verdict.findings.iter().filter(|finding| finding.rule == *rule);
        let mut output: String = findings().map(describe).collect();
        let failure = findings()
            .find(|finding| finding.level == Level::Fail)
            .map(|finding| finding.message.clone());
        if let Some(command) = findings().find_map(|finding| report.command_for_finding(finding)) {
            output += &format!("To see the first of these: {command}\n");
        }
        Case { failure, ..Case::new(rule, output) }
    });
    std::iter::once(summary).chain(rules).collect()
}

fn describe(finding: &Finding) -> String {
    let shaders = finding.shaders.iter().map(|culprit| {
        format!("  {}: {}\n", culprit.shader, summary::shortened(&culprit.detail, 2000))
    });
    format!("{}: {}\n{}", level_name(finding.level), finding.message, shaders.collect::<String>())
}

/// XML and HTML escape the same characters, and text has lost its control codes before it gets here.
pub fn write(suites: &[Suite], out: &mut dyn Write) -> io::Result<()> {
    fn counts<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> [usize; 3] {
        let failures = cases.clone().filter(|case| case.failure.is_some()).count();
        [cases.clone().count(), failures, cases.filter(|case| case.error.is_some()).count()]
    }
    let [tests, failures, errors] = counts(suites.iter().flat_map(|suite| &suite.cases));
    let document: Markup = html! {
        testsuites name="shaderdiff" tests=(tests) failures=(failures) errors=(errors) {
            @for suite in suites {
                @let [tests, failures, errors] = counts(suite.cases.iter());
                "\n" testsuite name=(suite.name) tests=(tests) failures=(failures) errors=(errors) {
                    @for case in &suite.cases {
                        "\n" testcase classname=(suite.name) name=(case.name) {
                            @if let Some(message) = &case.failure { failure message=(message) { (case.output) } }
                            @else if let Some(message) = &case.error { error message=(message) { (case.output) } }
                            @else if !case.output.is_empty() { system-out { (case.output) } }
                        }
                    }
                }
            }
        }
    };
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", document.into_string())
}

//! One self-contained page. The verdict and the summary are plain markup; the script draws the
//! scatter plot, the table and the assembly from data in the page, a screenful at a time.

mod data;
mod plots;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::summary::{self, Group};
use super::{Block, Outcome, Report, Series};
use crate::compare::{Measure, count, number, percent};

/// How many shaders or reasons a list names.
const LISTED: usize = 200;

/// The page may load nothing, whatever a name in it says.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn render(report: &Report, series: Option<&Series>) -> String {
    let [before, after] = report.labels();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "shaderdiff: " (before) " → " (after) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header.masthead {
                    h1 { "shader" span { "diff" } }
                    p.sides { code { (before) } span aria-label="to" { "→" } code { (after) } }
                }
                main {
                    @if let Some(series) = series { (commits(series)) }
                    @for (index, block) in report.blocks.iter().enumerate() { (target(report, index, block)) }
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn commits(series: &Series) -> Markup {
    html! {
        section.panel.series {
            h2 { "Over " (count(series.commits.len(), "commit")) }
            p.hint { "The change since the start of the range, over all shaders." }
            div.cards { @for curve in series.curves() { (plots::curve(&curve, series)) } }
            @for (number, commit) in (1..).zip(&series.commits) {
                details {
                    summary { (number) ". " (commit.label) @if commit.outcome != "ok" { " " span.badge.fail { (commit.outcome) } } }
                    pre { (commit.block) (commit.verdict) }
                }
            }
        }
    }
}

fn target(report: &Report, index: usize, block: &Block) -> Markup {
    let diff = &block.diff;
    html! {
        article.target {
            (verdict(report, block))
            @if block.moved().next().is_some() {
                section.overview {
                    div.cards role="group" aria-label="Statistics: choose one to plot and sort by" {
                        @for measure in block.moved() { (card(block, measure)) }
                    }
                    figure.panel.scatter {
                        figcaption { b {} span.hint { "each affected shader, on logarithmic axes" } }
                        canvas role="img" aria-label="Scatter plot of before against after; the table has the same figures" {}
                        output.hint {}
                    }
                }
            }
            @if !diff.affected.is_empty() {
                (assembly(report, index))
                (explorer(block))
            }
            section.panel {
                h2 { "For the commit message" }
                div.blocks {
                    pre { (summary::affected(block, &summary::plain)) }
                    @if block.moved().next().is_some() { pre { (summary::totals(block, &summary::plain)) } }
                }
            }
            script type="application/json" { (PreEscaped(data::json(report, index, block))) }
        }
    }
}

fn verdict(report: &Report, block: &Block) -> Markup {
    let diff = &block.diff;
    let (tone, fallback) = match block.outcome() {
        Outcome::Pass if block.verdict.is_some() => ("pass", String::new()),
        Outcome::Pass if diff.affected.is_empty() => {
            ("plain", summary::affected(block, &summary::plain))
        }
        Outcome::Pass => ("plain", format!("{} changed", count(diff.affected.len(), "shader"))),
        Outcome::Fail => ("fail", "AFTER makes code wrong".into()),
        Outcome::NoAnswer(why) => ("warn", format!("No answer: {why}")),
    };
    let group = |group: &Group, open: bool| {
        let items = group
            .events
            .iter()
            .map(|event| html! { code { (diff.shader_of(event)) } " " (diff.reason(event)) });
        list(&format!("{}: {}", group.title, group.events.len()), items, open)
    };
    html! {
        section.panel.verdict.(tone) {
            div.headline {
                h2 { (summary::verdict(block).unwrap_or(fallback)) }
                dl {
                    @if let Some(file) = &block.file { div { dt { "File" } dd { (file) } } }
                    @if !diff.target.is_empty() { div { dt { "Target" } dd { (diff.target) } } }
                    div { dt { "Compared" } dd { (diff.pairs.len()) } }
                    div { dt { "Affected" } dd { (diff.affected.len()) } }
                    div { dt { "Applications" } dd { (diff.applications.len()) } }
                }
            }
            @for wrong in &summary::wrong(block) { (group(wrong, true)) }
            @if let Some(verdict) = &block.verdict {
                @for finding in &verdict.findings {
                    @let level = summary::level_name(finding.level);
                    details.finding {
                        summary { span.badge.(level) { (level) } " " b { (finding.rule) } ": " (finding.message) }
                        ul {
                            @for culprit in &finding.shaders { li { code { (culprit.shader) } " " (culprit.detail) } }
                            @if finding.more_shaders > 0 { li { "and " (finding.more_shaders) " more" } }
                        }
                        @if let Some(command) = report.command_for_finding(finding) { pre { (command) } }
                    }
                }
            }
            @if let Some(remedy) = block.verdict.as_ref().and_then(|verdict| verdict.remedy.as_ref()) {
                p.hint { (remedy) }
            }
            @for unmatched in &summary::unmatched(block) { (group(unmatched, false)) }
            @for (title, reasons) in summary::failures(block) {
                (list(&title, reasons.iter().map(|reason| html! { (reason) }), false))
            }
            @for note in report.notes_on(block) { p.hint { (note) } }
        }
    }
}

fn list(title: &str, items: impl ExactSizeIterator<Item = Markup>, open: bool) -> Markup {
    let left_out = items.len().saturating_sub(LISTED);
    html! {
        details open[open] {
            summary { b { (title) } }
            ul {
                @for item in items.take(LISTED) { li { (item) } }
                @if left_out > 0 { li { (left_out) " more are left out here; the JSON report has all." } }
            }
        }
    }
}

fn tone(is_good: bool, change: f64) -> &'static str {
    match is_good {
        _ if change == 0.0 => "even",
        true => "good",
        false => "bad",
    }
}

fn card(block: &Block, measure: &Measure) -> Markup {
    let totals = &measure.affected;
    html! {
        button.card type="button" aria-pressed="false" {
            span.name { (measure.statistic.name) }
            span.change.(tone(measure.statistic.is_improved_by(totals.change()), totals.change())) { (percent(totals.percent())) }
            span.sums { (number(totals.before)) " → " (number(totals.after)) }
            (plots::histogram(measure, &block.diff.affected))
            span.counts { span.good { (totals.helped) " helped" } span.bad { (totals.hurt) " hurt" } }
        }
    }
}

fn assembly(report: &Report, index: usize) -> Markup {
    let listings = report.listings.keys().filter(|id| id.block == index).count();
    html! {
        @if listings == 0 {
            p.hint.left-out { "Assembly is left out: it was turned off, or a side has none to give." }
        } @else {
            section.panel.assembly {
                div.bar {
                    h2 { "Assembly" }
                    span.hint { "of " (count(listings, "shader")) "; " code { "shaderdiff show" } " gives any other" }
                    label { input.renumbered type="checkbox"; " Mark renumbering" }
                    label { input.whole type="checkbox"; " Whole shader" }
                }
                div.split {
                    nav aria-label="Shaders with assembly" {}
                    div.listing { h3 {} p.hint {} div.code tabindex="0" role="region" aria-label="Assembly, side by side" {} }
                }
            }
        }
    }
}

fn explorer(block: &Block) -> Markup {
    let left_out = block.diff.affected.len().saturating_sub(data::MOST_SHADERS);
    html! {
        section.panel.explorer {
            div.bar {
                h2 { "Affected shaders" }
                input.search type="search" placeholder="Filter (press /)" aria-label="Filter by name";
                select.application aria-label="Application" { option value="" { "All applications" } }
                select.stage aria-label="Stage" { option value="" { "All stages" } }
                select.direction aria-label="Kind of change" {
                    option value="" { "Any change" }
                    option value="helped" { "Helped" }
                    option value="hurt" { "Hurt" }
                    option value="equal" { "Equal statistics" }
                }
                select.grouping aria-label="Rows" {
                    option value="" { "By shader" }
                    option value="application" { "By application" }
                    option value="stage" { "By stage" }
                }
            }
            noscript { p.hint { "The table needs JavaScript; diff.csv has the same rows." } }
            div.scroll { table { thead {} tbody {} } }
            div.bar { output.hint {} button.more type="button" { "Show more" } }
            @if left_out > 0 { p.hint { "The last " (left_out) " affected shaders are left out of this page; diff.csv has all." } }
        }
    }
}

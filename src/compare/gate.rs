//! Judges a diff by a policy. Only AFTER can fail: what was broken before warns.

use anyhow::{Context, Result};

use super::patterns::Patterns;
use super::policy::{Action, Amount, Excess, Limit, Subject, default_limits};
use super::verdict::{Finding, Level, Verdict, culprit, finding};
use super::{Accept, Diff, Event, Fate, Measure, Origin, Pair, Policy};
use super::{count, find_statistic, movement, number, stage};
use crate::results::{Statistic, Verification, printable};

/// How many shaders a finding names.
const WORST: usize = 5;

pub struct Gate {
    policy: Policy,
    ignored: Patterns,
    /// The policy's limits, then the default ones.
    limits: Vec<(Limit, Option<Patterns>)>,
    accepts: Vec<Accept>,
    /// Trailers that the policy forbids.
    refused: Vec<Accept>,
}

impl Gate {
    pub fn new(policy: &Policy, accepts: Vec<Accept>) -> Result<Self> {
        let (accepts, refused) = accepts
            .into_iter()
            .partition(|accept| policy.trailers || accept.origin == Origin::CommandLine);
        let limits = policy.limits.iter().cloned().chain(default_limits()).map(|limit| {
            let applications =
                limit.application.clone().map(|pattern| Patterns::new(&[pattern])).transpose()?;
            Ok((limit, applications))
        });
        let limits = limits.collect::<Result<_>>()?;
        Ok(Self {
            policy: policy.clone(),
            ignored: Patterns::new(&policy.ignore)?,
            limits,
            accepts,
            refused,
        })
    }

    pub fn judge(&self, diff: &Diff) -> Result<Verdict> {
        let sides = [diff.before, diff.after];
        for limit in &self.policy.limits {
            find_statistic(&limit.statistic, &sides).context("bad limit in the policy")?;
        }
        for accept in self
            .accepts
            .iter()
            .filter(|accept| !accept.is_for("lost") && !accept.is_for("unverified"))
        {
            find_statistic(&accept.rule, &sides).with_context(|| format!("cannot use {accept}"))?;
        }
        let is_judged = |&pair: &Pair| {
            self.policy.ignore.is_empty() || !self.ignored.matches_shader(diff.shader(pair))
        };
        let affected: Vec<Pair> = diff.affected.iter().copied().filter(is_judged).collect();
        let mut trial = Trial { gate: self, diff, affected, verdict: Verdict::default() };
        trial.wrong();
        trial.lost();
        trial.gaps();
        trial.unverified();
        trial.limits();
        trial.explain();
        trial.verdict.findings.sort_by_key(|finding| finding.level);
        trial.verdict.remedy = self.remedy(&trial.verdict);
        Ok(trial.verdict)
    }

    fn remedy(&self, verdict: &Verdict) -> Option<String> {
        let rules = verdict.rules_at(Level::Fail);
        let rule = rules.first().filter(|_| !rules.contains(&"wrong"))?;
        let mut remedy =
            format!("If this is a known trade: --accept {}", shlex::try_quote(rule).ok()?);
        if self.policy.trailers {
            remedy += &format!(", or the commit trailer \"Shaderdiff-Accept: {rule}\"");
        }
        Some(remedy)
    }

    /// The policy's limits take the shaders that they cover out of the default limits of their kind.
    fn covers(&self, index: usize, diff: &Diff, pairs: &[Pair]) -> Vec<Pair> {
        let in_scope = |(limit, applications): &(Limit, Option<Patterns>), pair: Pair| {
            applications
                .as_ref()
                .is_none_or(|patterns| patterns.matches_application(diff.shader(pair)))
                && limit
                    .stage
                    .as_ref()
                    .is_none_or(|wanted| stage::includes(diff.shader(pair).row.executable, wanted))
        };
        let (own, limit) = (self.policy.limits.len(), &self.limits[index].0);
        let key = Statistic::named(&limit.statistic).key;
        let overrides: Vec<_> = self.limits[..own]
            .iter()
            .filter(|(other, _)| {
                index >= own
                    && other.subject == limit.subject
                    && Statistic::named(&other.statistic).key == key
            })
            .collect();
        let is_covered = |&pair: &Pair| {
            in_scope(&self.limits[index], pair)
                && !overrides.iter().any(|other| in_scope(other, pair))
        };
        pairs.iter().copied().filter(is_covered).collect()
    }
}

struct Trial<'a> {
    gate: &'a Gate,
    diff: &'a Diff<'a>,
    /// Without the ignored shaders.
    affected: Vec<Pair>,
    verdict: Verdict,
}

impl Trial<'_> {
    fn wrong(&mut self) {
        self.verdict.rules.push("wrong".into());
        for (fates, level, what) in [
            (&[Fate::Wrong], Level::Fail, "became wrong"),
            (&[Fate::StillWrong], Level::Warn, "was wrong already"),
        ] {
            let events: Vec<&Event> = self.diff.events_of(fates).collect();
            if !events.is_empty() {
                let message = format!("the code of {} {what}", count(events.len(), "shader"));
                let finding = self.about_events("wrong", level, message, &events);
                self.verdict.findings.push(finding);
            }
        }
    }

    fn lost(&mut self) {
        self.verdict.rules.push("lost".into());
        let (diff, action) = (self.diff, self.gate.policy.lost);
        let was_failing = |event: &&Event| {
            event.cause.is_some_and(|row| diff.after.row(row as usize).status.is_failure())
        };
        let cases: [(&'static [Fate], Action, &str); 4] = [
            (&[Fate::Lost, Fate::NewlyFailing], action, "lost or newly failing"),
            (&[Fate::Dropped], Action::Warn, "dropped from pipelines that still compile"),
            (&[Fate::Uncompiled], Action::Warn, "failing on both sides"),
            (&[Fate::Edited, Fate::OnlyInBaseline], Action::Warn, "not compared with the baseline"),
        ];
        for (fates, action, what) in cases {
            let events = diff
                .events_of(fates)
                .filter(|event| event.fate != Fate::Uncompiled || was_failing(event));
            let events: Vec<_> = events
                .filter(|event| !self.gate.ignored.matches_shader(diff.shader_of(event)))
                .collect();
            if !events.is_empty() {
                let finding = self.about_events(
                    "lost",
                    Level::Warn,
                    format!("{} {what}", count(events.len(), "shader")),
                    &events,
                );
                let excess = Excess {
                    by: events.len() as f64,
                    of: (diff.pairs.len() + events.len()) as f64,
                };
                self.report(finding, action, &[excess]);
            }
        }
    }

    /// A gated statistic that is gone counts as lost.
    fn gaps(&mut self) {
        let (diff, action) = (self.diff, self.gate.policy.lost);
        let gated = self.gate.limits.iter().filter(|(limit, _)| limit.action != Action::Allow);
        let gated: Vec<String> =
            gated.map(|(limit, _)| Statistic::named(&limit.statistic).key).collect();
        for gap in diff.gaps.iter().filter(|gap| gated.contains(&gap.statistic.key)) {
            let cases = [
                (gap.only_before, action, "is gone from"),
                (gap.only_after, Action::Warn, "is new, and not judged, in"),
            ];
            for (shaders, action, what) in cases.into_iter().filter(|case| case.0 > 0) {
                let message = format!(
                    "the gated statistic {} {what} {}",
                    gap.statistic.name,
                    count(shaders, "shader")
                );
                let excess = Excess { by: shaders as f64, of: diff.pairs.len() as f64 };
                self.report(finding("lost", message, Vec::new(), 0), action, &[excess]);
            }
        }
    }

    fn unverified(&mut self) {
        self.verdict.rules.push("unverified".into());
        let diff = self.diff;
        let now = |pair: Pair| diff.after.stored_rows()[pair.after as usize].verification;
        let was_verified = |pair: Pair| {
            diff.before.stored_rows()[pair.before as usize].verification == Verification::Verified
        };
        let pairs: Vec<Pair> = self
            .affected
            .iter()
            .copied()
            .filter(|&pair| was_verified(pair) && now(pair).is_undecided())
            .collect();
        let excess = Excess { by: pairs.len() as f64, of: self.affected.len() as f64 };
        let limit = self.gate.policy.unverified;
        if limit.is_exceeded(excess) {
            let message = format!(
                "{} of {} can no longer be verified; the limit is {limit}",
                pairs.len(),
                count(self.affected.len(), "changed shader")
            );
            let culprits = pairs
                .iter()
                .take(WORST)
                .map(|&pair| culprit(diff.shader(pair), now(pair).name().into()));
            self.report(
                finding("unverified", message, culprits.collect(), pairs.len()),
                Action::Fail,
                &[excess],
            );
        }
    }

    fn limits(&mut self) {
        let (gate, diff) = (self.gate, self.diff);
        let instrs = diff.measure("Instrs");
        let instrs_fell = instrs
            .is_some_and(|instrs| instrs.totals(self.affected.iter().copied()).change() < 0.0);
        let mut failed_totals = Vec::new();
        for (index, (limit, _)) in gate.limits.iter().enumerate() {
            let is_default = index >= gate.policy.limits.len();
            let Some(measure) = diff.measure(&limit.statistic) else {
                if !is_default && !diff.pairs.is_empty() {
                    self.note(format!(
                        "The policy limits {}, which the two sides do not both report.",
                        limit.statistic
                    ));
                }
                continue;
            };
            let rule = &measure.statistic.name;
            if !self.verdict.rules.contains(rule) {
                self.verdict.rules.push(rule.clone());
            }
            // The default gate has a high and a low limit on some totals, and one finding is enough.
            let is_default_total = is_default && limit.subject == Subject::Total;
            if is_default_total && failed_totals.contains(&rule) {
                continue;
            }
            let pairs = gate.covers(index, diff, &self.affected);
            let Some((mut finding, excesses)) = self.exceeding(limit, measure, &pairs) else {
                continue;
            };
            if limit.if_instrs_fall != limit.action {
                finding.message += if instrs_fell {
                    " unless Instrs fall, and they fell"
                } else {
                    " unless Instrs fall"
                };
            }
            failed_totals.extend(is_default_total.then_some(rule));
            self.report(
                finding,
                if instrs_fell { limit.if_instrs_fall } else { limit.action },
                &excesses,
            );
        }
    }

    fn exceeding(
        &self,
        limit: &Limit,
        measure: &Measure,
        pairs: &[Pair],
    ) -> Option<(Finding, Vec<Excess>)> {
        let excess = |(old, new): (f64, f64)| {
            let size = (new - old).abs();
            Excess {
                by: if measure.statistic.is_improved_by(new - old) { -size } else { size },
                of: old,
            }
        };
        let is_over = |excess: Excess| excess.by > limit.floor && limit.amount.is_exceeded(excess);
        let mut hurt: Vec<_> =
            pairs.iter().filter_map(|&pair| Some((pair, measure.values(pair)?))).collect();
        hurt.retain(|&(_, values)| {
            if limit.subject == Subject::Total {
                excess(values).by > 0.0
            } else {
                is_over(excess(values))
            }
        });

        let scope = [
            limit.application.as_ref().map(|name| format!(" in {name}")),
            limit.stage.as_ref().map(|name| format!(" in {name} shaders")),
        ];
        let scope = printable(&scope.into_iter().flatten().collect::<String>()).into_owned();
        let bound = match (limit.amount, limit.floor) {
            (Amount::Absolute(0.0), 0.0) => "it may not get worse".into(),
            (amount, 0.0) => format!("the limit is {amount}"),
            (amount, floor) => format!("the limit is {amount} and {}", number(floor)),
        };
        let (message, excesses) = match limit.subject {
            Subject::Total => {
                let totals = measure.totals(pairs.iter().copied());
                let values = Some((totals.before, totals.after))
                    .filter(|&values| is_over(excess(values)))?;
                (
                    format!("the total{scope} went {}; {bound}", movement(values)),
                    vec![excess(values)],
                )
            }
            Subject::Shader if hurt.is_empty() => return None,
            Subject::Shader => {
                let excesses = hurt.iter().map(|&(_, values)| excess(values)).collect();
                (
                    format!(
                        "{}{scope} got too much worse; in one shader {bound}",
                        count(hurt.len(), "shader")
                    ),
                    excesses,
                )
            }
        };
        hurt.sort_by(|one, other| excess(other.1).by.total_cmp(&excess(one.1).by));
        let culprits = hurt
            .iter()
            .take(WORST)
            .map(|&(pair, values)| culprit(self.diff.shader(pair), movement(values)));
        Some((finding(&measure.statistic.name, message, culprits.collect(), hurt.len()), excesses))
    }

    fn about_events(
        &self,
        rule: &str,
        level: Level,
        message: String,
        events: &[&Event],
    ) -> Finding {
        let culprits = events
            .iter()
            .take(WORST)
            .map(|event| culprit(self.diff.shader_of(event), self.diff.reason(event)));
        Finding { level, ..finding(rule, message, culprits.collect(), events.len()) }
    }

    /// An accept lets a failure through if its ceiling covers all of `excesses`.
    fn report(&mut self, mut finding: Finding, action: Action, excesses: &[Excess]) {
        let offered = || self.gate.accepts.iter().filter(|accept| accept.is_for(&finding.rule));
        let covering =
            offered().find(|accept| excesses.iter().all(|&excess| accept.covers(excess)));
        let (level, remark) = match (action, covering, offered().next()) {
            (Action::Allow, ..) => return,
            (Action::Warn, ..) => (Level::Warn, String::new()),
            (Action::Fail, Some(accept), _) => (Level::Accepted, format!("; accepted by {accept}")),
            (Action::Fail, None, Some(accept)) => {
                (Level::Fail, format!("; that is over the ceiling of {accept}"))
            }
            (Action::Fail, None, None) => (Level::Fail, String::new()),
        };
        finding.level = level;
        finding.message += &remark;
        self.verdict.findings.push(finding);
    }

    /// Says what the gate did not look at.
    fn explain(&mut self) {
        let (gate, diff) = (self.gate, self.diff);
        for accept in &gate.refused {
            self.note(format!("The policy forbids trailers, so {accept} does not count."));
        }
        let ignored_events = diff.events.iter().filter(|event| {
            !matches!(event.fate, Fate::Wrong | Fate::StillWrong | Fate::Uncompiled)
                && gate.ignored.matches_shader(diff.shader_of(event))
        });
        let ignored = diff.affected.len() - self.affected.len() + ignored_events.count();
        if ignored > 0 {
            self.note(format!("The policy ignores {}.", count(ignored, "changed shader")));
        }
        for (limit, applications) in &gate.limits {
            if let (Some(pattern), Some(patterns)) = (&limit.application, applications)
                && !diff.pairs.iter().any(|&pair| patterns.matches_application(diff.shader(pair)))
            {
                let hint = super::suggest(pattern, diff.applications.iter().map(String::as_str));
                self.note(format!(
                    "The policy has a limit for `{pattern}`, which matches no application{hint}."
                ));
            }
        }
        for spills in ["Spills", "Fills"].into_iter().filter_map(|name| diff.measure(name)) {
            let name = &spills.statistic.name;
            if spills.affected.change() > 0.0 && !self.verdict.rules.contains(name) {
                self.note(format!("{name} rose, and the policy has no limit for them."));
            }
        }
        if !diff.pairs.is_empty()
            && gate.limits.iter().all(|(limit, _)| diff.measure(&limit.statistic).is_none())
        {
            self.note(
                "No limit applies to the statistics of these files: set some in shaderdiff.toml."
                    .into(),
            );
        }
    }

    fn note(&mut self, note: String) {
        let note = printable(&note).into_owned();
        if !self.verdict.notes.contains(&note) {
            self.verdict.notes.push(note);
        }
    }
}

//! Two sets of results to a report, under the policy and with the trades that were accepted.

use anyhow::Result;
use serde::Deserialize;

use crate::compare::{self, Accept, Gate, Origin, Policy};
use crate::harness::side::Source;
use crate::harness::{Commit, Revision, Session};
use crate::report::{Report, View};
use crate::results::Results;

#[derive(Clone, Default)]
pub struct Judge {
    pub options: compare::Options,
    pub view: View,
    pub is_gated: bool,
    pub accepts: Vec<Accept>,
}

pub fn policy(session: &Session) -> Result<Policy> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        gate: Policy,
    }
    Ok(session.config.part::<File>()?.gate)
}

impl Judge {
    /// The judge of two sides. It knows the trailers of the commits between them.
    pub fn between(&self, session: &Session, before: &Source, after: &Source) -> Result<Self> {
        let is_saved = |source: &Source| matches!(source, Source::Saved(_));
        let mut judge = self.clone();
        judge.options.baseline |= is_saved(before) && !is_saved(after);
        let base = match (before.commit(), after) {
            (Some(commit), Source::Revision(_)) => Some(commit),
            _ => session.base(),
        };
        if let Some(base) = base.filter(|_| self.is_gated) {
            let tip = match after {
                Source::Revision(Revision::Commit(commit)) => commit.clone(),
                _ => session.repository()?.commit("HEAD")?,
            };
            judge.accept_trailers(session, base, &tip)?;
        }
        Ok(judge)
    }

    pub fn accept_trailers(
        &mut self,
        session: &Session,
        base: &Commit,
        tip: &Commit,
    ) -> Result<()> {
        for (rule, commit) in session.repository()?.accept_trailers(base, tip)? {
            let accept = Accept::parse(&rule, Origin::Commit(commit.to_string()))?;
            if !self.accepts.contains(&accept) {
                self.accepts.push(accept);
            }
        }
        Ok(())
    }

    pub fn report<'a>(
        &self,
        session: &Session,
        before: &'a Results,
        afters: &'a [Results],
    ) -> Result<Report<'a>> {
        let config = &session.config;
        let options = compare::Options { better: config.better.clone(), ..self.options.clone() };
        let mut view = self.view.clone();
        view.heading = view.heading.or_else(|| config.commit_heading.clone());
        let gate = self.is_gated.then(|| Gate::new(&policy(session)?, self.accepts.clone()));
        let mut diffs = Vec::new();
        for after in afters {
            diffs.extend(compare::diff(before, after, &options)?);
        }
        let mut report = Report::new(diffs, gate.transpose()?.as_ref(), view)?;
        report.notes.clone_from(&session.notes);
        Ok(report)
    }
}

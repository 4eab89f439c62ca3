//! The jobs that take the harness, the comparison and the reports together.

pub mod history;
mod judge;
pub mod listings;
mod sides;

pub use judge::{Judge, policy};
pub use sides::{Sides, obey_request_base};

use anyhow::Result;

use crate::harness::measure::{Measurement, Plan};
use crate::harness::side::Side;
use crate::report::Report;

/// How pairs of compilers are measured and judged.
pub struct Comparison<'a> {
    pub plan: Plan<'a>,
    pub judge: &'a Judge,
    /// Whether the report gets the assembly of the shaders that stand out.
    pub with_assembly: bool,
}

impl Comparison<'_> {
    pub fn report<'m>(
        &self,
        [before, after]: [&Side; 2],
        measurement: &'m Measurement,
    ) -> Result<Report<'m>> {
        let Plan { session, workload, .. } = self.plan;
        let judge = self.judge.between(session, &before.source, &after.source)?;
        let mut report =
            judge.report(session, &measurement.before, std::slice::from_ref(&measurement.after))?;
        if before.saved.is_none() && after.saved.is_none() {
            report.reproduce = Some(format!(
                "shaderdiff show {{}} {} {}{}{}{}{}",
                before.source.quoted(),
                after.source.quoted(),
                before.tuning.flags("before-"),
                after.tuning.flags("after-"),
                session.flags(),
                workload.flags(),
            ));
            if self.with_assembly {
                listings::attach(&mut report, workload, [before, after])?;
            }
        }
        Ok(report)
    }
}

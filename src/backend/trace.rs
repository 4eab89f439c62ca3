//! What happens between passes: validating the program and listing it, each on request.

use std::fmt::Display;

use super::{Error, Result, ir, mir};
use crate::pipeline::StageKind;

pub struct Trace {
    validates: bool,
    /// Each pass, the stage that it ran on and the program after it.
    listings: Option<Vec<(StageKind, &'static str, String)>>,
}

impl Trace {
    pub fn new(validates: bool, lists: bool) -> Self {
        Self { validates, listings: lists.then(Vec::new) }
    }

    pub fn list(&mut self, stage: StageKind, pass: &'static str, program: &dyn Display) {
        if let Some(listings) = &mut self.listings {
            listings.push((stage, pass, program.to_string()));
        }
    }

    pub fn check(
        &self,
        pass: &'static str,
        check: impl FnOnce() -> std::result::Result<(), String>,
    ) -> Result<()> {
        if self.validates {
            check().map_err(|problem| Error::Internal { pass, problem })
        } else {
            Ok(())
        }
    }

    pub fn ir(
        &mut self,
        stage: StageKind,
        pass: &'static str,
        function: &ir::Function,
    ) -> Result<()> {
        self.check(pass, || ir::validate(function))?;
        self.list(stage, pass, function);
        Ok(())
    }

    /// With `legal`, the operands must be where the hardware can read them.
    pub fn mir(
        &mut self,
        stage: StageKind,
        pass: &'static str,
        program: &mir::Program,
        legal: bool,
    ) -> Result<()> {
        self.check(pass, || mir::validate(program, legal))?;
        self.list(stage, pass, program);
        Ok(())
    }

    pub fn take_listings(&mut self, stages: &[StageKind]) -> Vec<(&'static str, String)> {
        let Some(listings) = &mut self.listings else { return Vec::new() };
        listings
            .extract_if(.., |(stage, ..)| stages.contains(stage))
            .map(|(_, pass, text)| (pass, text))
            .collect()
    }
}

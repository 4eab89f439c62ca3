//! Compares values, and weighs what all the trials of one executable have shown.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::interpreter::cell::{Cell, ERROR_MARGIN, Kind, Trust, mask, signed, to_real};
use super::interpreter::float::Precision;
use super::interpreter::program::{Class, Scalar};
use super::launch::Output;
use super::verdict::{Mismatch, Verdict};

/// Floats that differ by more than this confirm nothing, however large their bound is.
const CLOSE_RELATIVE: f64 = 1.0 / 64.0;
const CLOSE_ABSOLUTE: f64 = 1.0 / 2048.0;
/// Right code is seldom more units in the last place away than this.
const USUAL_UNITS: f64 = 1024.0;
/// What a difference in an unsure value counts for, against one at the bound of a sure value.
const UNSURE_WEIGHT: f64 = 1.0 / 16.0;

/// What the machine gave for one scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actual {
    Missing,
    Garbage,
    Bits(u64),
}

impl From<Output> for Actual {
    fn from(output: Output) -> Self {
        match output {
            Output::Missing => Self::Missing,
            Output::Garbage => Self::Garbage,
            Output::Value(bits) => Self::Bits(bits.into()),
        }
    }
}

impl Actual {
    pub fn map(self, function: impl FnOnce(u64) -> u64) -> Self {
        if let Self::Bits(bits) = self { Self::Bits(function(bits)) } else { self }
    }

    /// With another word above it.
    pub fn join(self, high: Actual) -> Self {
        if let Self::Bits(high) = high { self.map(|low| high << 32 | low) } else { high }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// Within the bound on the error, which is too wide to mean much.
    Allowed,
    Different,
}

/// `slack` is what the output's format adds to the error.
pub fn likeness(expected: Cell, scalar: Scalar, actual: u64, slack: f64) -> Likeness {
    let floats = |width: u8, shift: u8| {
        let [a, b] =
            [expected.bits, actual].map(|bits| to_real(bits >> shift & mask(width), width));
        let (distance, limits) = ((a - b).abs(), Precision::of(width));
        let is_flushed = b == 0.0
            && a.abs() < limits.smallest_normal
            && width == 32
            && expected.kind == Kind::Bits;
        if a == b || is_flushed || a.is_nan() && b.is_nan() {
            Likeness::Same
        } else if distance.is_nan() || distance > ERROR_MARGIN * f64::from(expected.error) + slack {
            Likeness::Different
        } else if distance <= CLOSE_RELATIVE * a.abs() + CLOSE_ABSOLUTE + slack {
            Likeness::Same
        } else {
            Likeness::Allowed
        }
    };
    match (expected.kind, scalar.class, scalar.width) {
        _ if expected.bits == actual => Likeness::Same,
        (Kind::Pair, _, 32) => floats(16, 0).max(floats(16, 16)),
        (Kind::F16, _, 16)
        | (Kind::F32, _, 32)
        | (Kind::F64, _, 64)
        | (Kind::Bits, Class::Float, _) => floats(scalar.width, 0),
        (Kind::Bits, ..) => Likeness::Different,
        _ if expected.bit_trust() == Trust::Sure => Likeness::Different,
        _ => Likeness::Allowed,
    }
}

/// The share of its bound that a difference takes up, unless rounding often goes that far.
fn suspicion(
    expected: Cell,
    scalar: Scalar,
    actual: Actual,
    likeness: Likeness,
    slack: f64,
) -> f64 {
    let weight = if expected.trust == Trust::Sure { 1.0 } else { UNSURE_WEIGHT };
    match (likeness, actual) {
        (Likeness::Different, _) => weight,
        (_, Actual::Bits(bits)) if expected.kind == Kind::of_float(scalar.width) => {
            let [a, b] = [expected.bits, bits].map(|bits| to_real(bits, scalar.width));
            let excess = (a - b).abs() - slack;
            let usual = USUAL_UNITS * Precision::of(scalar.width).unit * (a.abs() + 1.0 / 16.0);
            let share = excess / (ERROR_MARGIN * f64::from(expected.error));
            if excess > usual { weight * share.min(1.0) } else { 0.0 }
        }
        _ => 0.0,
    }
}

fn show(bits: u64, scalar: Scalar, kind: Kind) -> String {
    match (scalar.class, kind) {
        (Class::Bool, _) => (bits != 0).to_string(),
        (Class::Float, _) | (_, Kind::F32) if scalar.width == 32 => {
            format!("{:?} ({bits:#x})", f32::from_bits(bits as u32))
        }
        (Class::Float, _) => format!("{:?} ({bits:#x})", to_real(bits, scalar.width)),
        (Class::Signed, _) => format!("{} ({bits:#x})", signed(bits, scalar.width)),
        _ => format!("{bits} ({bits:#x})"),
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    /// Agreements where a difference would have been wrong, and the other agreements.
    confirmed: u32,
    agreed: u32,
    /// Differences that rounding or a race could explain.
    explained: u32,
    undefined: u32,
}

/// The record of one output over all lanes.
#[derive(Default)]
struct Record {
    total: Counts,
    trial: Counts,
    /// In some trial it agreed in every lane in which it is defined.
    had_clean_trial: bool,
    name: String,
}

impl Record {
    fn doubt(&self) -> Option<String> {
        let Counts { confirmed, agreed, explained, undefined } = self.total;
        if explained > 0
            && confirmed <= explained
            && !(self.had_clean_trial && confirmed + agreed > explained)
        {
            Some(format!("rounding or a race could explain the differences in {}", self.name))
        } else {
            (undefined > 0 && confirmed + agreed == 0)
                .then(|| format!("no input gave {} a defined value", self.name))
        }
    }
}

/// An output, as a key that is the same in every lane and trial, and as a name.
pub struct Name<'a>(pub u64, pub &'a dyn Display);

#[derive(Default)]
pub struct Evidence {
    seed: u64,
    records: BTreeMap<u64, Record>,
    /// Trials in which the machine ran to its end.
    trials: u32,
    /// Why a trial came to nothing.
    obstacle: Option<String>,
    /// `Wrong` or `Skipped`, which no further trial changes.
    pub conclusion: Option<Verdict>,
    /// In this trial a lane's path was undefined, so its garbage may have reached the others.
    pub excuses_garbage: bool,
    /// A value of this trial is far off, where a decision may have tipped.
    is_suspect: bool,
    suspect_trials: u32,
    /// How near the last trials came to showing it wrong, from 0 to 1.
    pub suspicion: f64,
}

impl Evidence {
    pub fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub fn wrong(
        &mut self,
        output: impl Display,
        lane: Option<u32>,
        expected: impl Display,
        actual: impl Display,
    ) {
        let (output, expected, actual) =
            (output.to_string(), expected.to_string(), actual.to_string());
        let mismatch = Mismatch { output, lane, expected, actual, seed: self.seed };
        self.conclusion.get_or_insert(Verdict::Wrong(mismatch));
    }

    pub fn skip(&mut self, what: impl Display) {
        self.conclusion.get_or_insert(Verdict::Skipped(what.to_string()));
    }

    pub fn obstruct(&mut self, why: impl Display) {
        self.obstacle = Some(why.to_string());
    }

    pub fn compare(
        &mut self,
        name: Name,
        lane: Option<usize>,
        expected: Cell,
        scalar: Scalar,
        actual: Actual,
    ) {
        self.compare_within(name, lane, expected, scalar, actual, 0.0);
    }

    pub fn compare_within(
        &mut self,
        name: Name,
        lane: Option<usize>,
        expected: Cell,
        scalar: Scalar,
        actual: Actual,
        slack: f64,
    ) {
        let Name(key, name) = name;
        let likeness = match actual {
            _ if expected.trust == Trust::Unset => return,
            Actual::Bits(bits) => likeness(expected, scalar, bits, slack),
            Actual::Garbage if self.excuses_garbage => Likeness::Allowed,
            _ => Likeness::Different,
        };
        let is_nan = expected.kind == Kind::of_float(scalar.width)
            && to_real(expected.bits, scalar.width).is_nan();
        if expected.trust <= Trust::Unsure && actual != Actual::Bits(expected.bits) {
            self.suspicion =
                self.suspicion.max(suspicion(expected, scalar, actual, likeness, slack));
        }
        let record = self.records.entry(key).or_default();
        let count = match (likeness, expected.trust) {
            (Likeness::Same, Trust::Sure) => &mut record.trial.confirmed,
            (Likeness::Same, _) if !is_nan => &mut record.trial.agreed,
            (_, Trust::Undefined) => &mut record.trial.undefined,
            (Likeness::Different, Trust::Sure) => {
                let mut wanted = show(expected.bits, scalar, expected.kind);
                if expected.error != 0.0 || slack != 0.0 {
                    wanted +=
                        &format!(" ± {:.1e}", ERROR_MARGIN * f64::from(expected.error) + slack);
                }
                let got = match actual {
                    Actual::Missing => "nothing".to_owned(),
                    Actual::Garbage => "a value that was never computed".to_owned(),
                    Actual::Bits(bits) => show(bits, scalar, expected.kind),
                };
                return self.wrong(name, lane.map(|lane| lane as u32), wanted, got);
            }
            _ => {
                self.is_suspect |= likeness == Likeness::Different;
                &mut record.trial.explained
            }
        };
        *count += 1;
        if record.name.is_empty() && record.trial.explained + record.trial.undefined > 0 {
            record.name = name.to_string();
        }
    }

    pub fn end_trial(&mut self) {
        self.trials += 1;
        self.suspect_trials += u32::from(std::mem::take(&mut self.is_suspect));
        for Record { total, trial, had_clean_trial, .. } in self.records.values_mut() {
            let Counts { confirmed, agreed, explained, undefined } = std::mem::take(trial);
            *had_clean_trial |= explained == 0 && confirmed + agreed > 0;
            total.confirmed += confirmed;
            total.agreed += agreed;
            total.explained += explained;
            total.undefined += undefined;
        }
    }

    pub fn verdict(&self) -> Verdict {
        if let Some(conclusion) = &self.conclusion {
            return conclusion.clone();
        }
        let doubt = match self.trials {
            0 => Some(self.obstacle.as_deref().unwrap_or("no input reached it").to_owned()),
            // Decisions do not tip that often by chance.
            trials => self.records.values().find_map(Record::doubt).or_else(|| {
                (2 * self.suspect_trials > trials).then(|| {
                    "most inputs gave differences that rounding or a race could explain".to_owned()
                })
            }),
        };
        doubt.map_or(Verdict::Verified, Verdict::Inconclusive)
    }
}

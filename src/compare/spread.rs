//! How a statistic's changes are spread over the shaders that it moved in.

use serde::Serialize;

use super::{Measure, Pair};

/// With fewer changes, an interval says nothing.
const FEWEST_FOR_INTERVAL: usize = 4;

#[derive(Serialize)]
pub struct Spread {
    pub helped: Option<Group>,
    pub hurt: Option<Group>,
    /// The 95% confidence interval of the mean change, in the statistic's unit.
    pub interval: Option<[f64; 2]>,
    pub interval_percent: Option<[f64; 2]>,
    pub conclusion: Conclusion,
}

/// The sizes of the changes in one direction.
#[derive(Serialize)]
pub struct Group {
    pub absolute: Sizes,
    pub percent: Sizes,
}

#[derive(Clone, Copy, Serialize)]
pub struct Sizes {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub median: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Helped,
    Hurt,
    /// An interval includes zero, or the two disagree.
    Inconclusive,
    TooFew,
}

impl Conclusion {
    pub fn name(self) -> &'static str {
        match self {
            Self::Helped => "helped",
            Self::Hurt => "hurt",
            Self::Inconclusive => "inconclusive",
            Self::TooFew => "too few",
        }
    }
}

impl Spread {
    pub fn new(measure: &Measure, pairs: impl IntoIterator<Item = Pair>) -> Self {
        // A rise from 0 has no finite percentage. It counts as 0%, as in shader-db.
        let changes: Vec<[f64; 2]> = pairs
            .into_iter()
            .filter_map(|pair| measure.changed_values(pair))
            .map(|(old, new)| {
                [new - old, if old == 0.0 { 0.0 } else { (new - old) / old.abs() * 100.0 }]
            })
            .collect();
        let group = |helped: bool| {
            let members = changes
                .iter()
                .filter(|change| measure.statistic.is_improved_by(change[0]) == helped);
            let sizes =
                |unit: usize| Sizes::of(members.clone().map(|change| change[unit].abs()).collect());
            Some(Group { absolute: sizes(0)?, percent: sizes(1)? })
        };
        let [interval, interval_percent] =
            [0, 1].map(|unit| interval_of_mean(changes.iter().map(|change| change[unit])));
        let conclusion = match interval.zip(interval_percent) {
            None => Conclusion::TooFew,
            Some(([low, high], [low_percent, high_percent])) => {
                let is_one_sided =
                    (low > 0.0 && low_percent >= 0.0) || (high < 0.0 && high_percent <= 0.0);
                match (is_one_sided, measure.statistic.is_improved_by(low)) {
                    (false, _) => Conclusion::Inconclusive,
                    (true, true) => Conclusion::Helped,
                    (true, false) => Conclusion::Hurt,
                }
            }
        };
        Self { helped: group(true), hurt: group(false), interval, interval_percent, conclusion }
    }
}

impl Sizes {
    fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_unstable_by(f64::total_cmp);
        let (&min, &max, count) = (values.first()?, values.last()?, values.len());
        let median = (values[(count - 1) / 2] + values[count / 2]) / 2.0;
        Some(Self { min, max, mean: values.iter().sum::<f64>() / count as f64, median })
    }
}

fn interval_of_mean(values: impl ExactSizeIterator<Item = f64> + Clone) -> Option<[f64; 2]> {
    let count = Some(values.len()).filter(|&count| count >= FEWEST_FOR_INTERVAL)?;
    let mean = values.clone().sum::<f64>() / count as f64;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1) as f64;
    let margin = student_t(count - 1) * (variance / count as f64).sqrt();
    Some([mean - margin, mean + margin])
}

/// The 97.5% quantile of Student's t: tabulated, then by its expansion around the normal quantile
/// (Abramowitz and Stegun, 26.7.5), which is good to five digits from there on.
pub(super) fn student_t(degrees_of_freedom: usize) -> f64 {
    const SMALL: [f64; 10] = [
        12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157,
        2.228139,
    ];
    const NORMAL: f64 = 1.959_963_984_540_054;
    const TERMS: [(&[f64], f64); 4] = [
        (&[1.0, 1.0], 4.0),
        (&[5.0, 16.0, 3.0], 96.0),
        (&[3.0, 19.0, 17.0, -15.0], 384.0),
        (&[79.0, 776.0, 1482.0, -1920.0, -945.0], 92160.0),
    ];
    SMALL.get(degrees_of_freedom - 1).copied().unwrap_or_else(|| {
        let corrections = TERMS.iter().zip(1..).map(|((coefficients, divisor), power)| {
            let polynomial =
                coefficients.iter().fold(0.0, |sum, next| sum * NORMAL * NORMAL + next);
            NORMAL * polynomial / divisor / (degrees_of_freedom as f64).powi(power)
        });
        NORMAL + corrections.sum::<f64>()
    })
}

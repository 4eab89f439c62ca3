//! The `[gate]` table of `shaderdiff.toml`, and the default limits that it stands over.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::{self, Deserializer};

use super::{number, stage, suggest};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "PolicyTable")]
pub struct Policy {
    /// Whether a commit's `Shaderdiff-Accept` trailer counts.
    pub trailers: bool,
    /// Patterns of shaders that no rule but `wrong` looks at.
    pub ignore: Vec<String>,
    pub lost: Action,
    /// How many of the changed shaders may stop being verifiable.
    pub unverified: Amount,
    pub limits: Vec<Limit>,
}

impl Default for Policy {
    fn default() -> Self {
        let unverified = Amount::Percent(1.0);
        Self {
            trailers: true,
            ignore: Vec::new(),
            lost: Action::Fail,
            unverified,
            limits: Vec::new(),
        }
    }
}

/// How far a statistic may get worse.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub statistic: String,
    pub subject: Subject,
    pub amount: Amount,
    /// A change no larger than this passes, whatever its percentage.
    pub floor: f64,
    pub application: Option<String>,
    pub stage: Option<String>,
    pub action: Action,
    /// What is done in place of `action` when the change is a trade for fewer instructions.
    pub if_instrs_fall: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The sum over the affected shaders.
    Total,
    Shader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Action {
    Fail,
    Warn,
    Allow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Percent(f64),
    Absolute(f64),
}

pub fn default_limits() -> Vec<Limit> {
    use Action::{Allow, Fail, Warn};
    let total = |statistic: &str, amount, if_instrs_fall| Limit {
        statistic: statistic.into(),
        subject: Subject::Total,
        amount,
        floor: 0.0,
        application: None,
        stage: None,
        action: Fail,
        if_instrs_fall,
    };
    let mut limits = vec![
        total("Instrs", Amount::Percent(0.1), Fail),
        Limit {
            subject: Subject::Shader,
            floor: 100.0,
            ..total("Instrs", Amount::Percent(25.0), Fail)
        },
    ];
    for statistic in ["VGPRs", "CodeSize", "Copies", "Branches"] {
        limits.push(total(statistic, Amount::Percent(10.0), Fail));
        limits.push(total(statistic, Amount::Percent(1.0), Warn));
    }
    for (statistic, if_instrs_fall) in
        [("SpillVGPRs", Fail), ("Scratch", Fail), ("SpillSGPRs", Allow)]
    {
        limits.push(total(statistic, Amount::Absolute(0.0), if_instrs_fall));
    }
    limits
}

/// How much worse something got, and what it was before.
#[derive(Clone, Copy, Debug)]
pub struct Excess {
    pub by: f64,
    pub of: f64,
}

impl Amount {
    /// A change of exactly the amount is within it, whichever way the float arithmetic rounds.
    pub fn is_exceeded(self, excess: Excess) -> bool {
        let allowed = match self {
            Self::Percent(percent) => percent / 100.0 * excess.of.abs(),
            Self::Absolute(allowed) => allowed,
        };
        excess.by > allowed * (1.0 + 1e-12)
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().strip_suffix('%');
        match digits.unwrap_or(text).trim().parse::<f64>() {
            Ok(value) if value >= 0.0 && value.is_finite() => {
                Ok(if digits.is_some() { Self::Percent(value) } else { Self::Absolute(value) })
            }
            _ => Err(format!(
                "`{text}` is neither a percentage such as `2.5%` nor a number from 0 up"
            )),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Percent(percent) => write!(out, "{}%", number(percent)),
            Self::Absolute(amount) => out.write_str(&number(amount)),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

impl TryFrom<String> for Action {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        match word.trim().to_lowercase().as_str() {
            "fail" => Ok(Self::Fail),
            "warn" => Ok(Self::Warn),
            "allow" => Ok(Self::Allow),
            _ => Err(unknown("action", &word, &["fail", "warn", "allow"])),
        }
    }
}

fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    format!(
        "unknown {what} `{word}`{}; expected one of: {}",
        suggest(word, known.iter().copied()),
        known.join(", ")
    )
}

/// A table's remaining keys, which are all mistakes.
fn refuse_others(others: &toml::Table, known: &[&str]) -> Result<(), String> {
    others.keys().next().map_or(Ok(()), |key| Err(unknown("key", key, known)))
}

#[derive(Deserialize)]
struct PolicyTable {
    trailers: Option<bool>,
    #[serde(default)]
    ignore: Vec<String>,
    lost: Option<Action>,
    unverified: Option<Amount>,
    #[serde(default)]
    limit: Vec<Limits>,
    #[serde(flatten)]
    others: toml::Table,
}

impl TryFrom<PolicyTable> for Policy {
    type Error = String;

    fn try_from(table: PolicyTable) -> Result<Self, String> {
        refuse_others(&table.others, &["trailers", "ignore", "lost", "unverified", "limit"])?;
        let default = Self::default();
        Ok(Self {
            trailers: table.trailers.unwrap_or(default.trailers),
            ignore: table.ignore,
            lost: table.lost.unwrap_or(default.lost),
            unverified: table.unverified.unwrap_or(default.unverified),
            limits: table.limit.into_iter().flat_map(|limits| limits.0).collect(),
        })
    }
}

/// One `[[gate.limit]]`: a limit on the total, on single shaders, or both.
#[derive(Deserialize)]
#[serde(try_from = "LimitTable")]
struct Limits(Vec<Limit>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LimitTable {
    statistic: Option<String>,
    total: Option<Amount>,
    shader: Option<Amount>,
    floor: Option<Amount>,
    application: Option<String>,
    stage: Option<String>,
    action: Option<Action>,
    if_instrs_fall: Option<Action>,
    #[serde(flatten)]
    others: toml::Table,
}

impl TryFrom<LimitTable> for Limits {
    type Error = String;

    fn try_from(table: LimitTable) -> Result<Self, String> {
        const KEYS: [&str; 8] = [
            "statistic",
            "total",
            "shader",
            "floor",
            "application",
            "stage",
            "action",
            "if-instrs-fall",
        ];
        refuse_others(&table.others, &KEYS)?;
        let statistic = table.statistic.ok_or("a limit needs a `statistic`")?;
        if table.total.or(table.shader).is_none() {
            return Err(format!("the limit on {statistic} needs `total`, `shader` or both"));
        }
        if let Some(name) = table.stage.as_ref().filter(|name| !stage::is_known(name)) {
            return Err(unknown("stage", name, &stage::names().collect::<Vec<_>>()));
        }
        let Amount::Absolute(floor) = table.floor.unwrap_or(Amount::Absolute(0.0)) else {
            return Err("`floor` is a number, not a percentage".into());
        };
        let action = table.action.unwrap_or(Action::Fail);
        let limit = |(subject, amount): (Subject, Option<Amount>)| {
            Some(Limit {
                statistic: statistic.clone(),
                subject,
                amount: amount?,
                floor,
                application: table.application.clone(),
                stage: table.stage.clone(),
                action,
                if_instrs_fall: table.if_instrs_fall.unwrap_or(action),
            })
        };
        let amounts = [(Subject::Total, table.total), (Subject::Shader, table.shader)];
        Ok(Self(amounts.into_iter().filter_map(limit).collect()))
    }
}
